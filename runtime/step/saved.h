// Saves rows, and loads them by the names of their fields, so that they outlive an edit to the script.
//
// A field that is gone is dropped. A string may have become wider, an int a float, and any field optional. A field for
// which the saved row has no value that fits is missing; if it cannot be missing, it is zero or empty.
#ifndef WEIR_STEP_SAVED_H
#define WEIR_STEP_SAVED_H

#include "row/schema.h"

// Saves a schema, or reads the one that was saved in its place, for the calls below. The engine does this for a step's
// input and output schemas. Format 1 has no schemas, and only loads into the same fields.
void saved_schema_persist(const Schema *schema, Archive *archive);

// Reads a schema that `saved_schema_persist` wrote, into the archive's scratch memory.
Schema saved_schema_read(Archive *archive);

// Tells a loading archive that its rows for `schema` were saved with the schema `saved`, which must outlive the
// archive.
void saved_schema_bind(const Schema *schema, const Schema *saved, Archive *archive);

// The field of that name as it was saved, or NULL.
const Field *saved_field_find(const Archive *archive, const Schema *schema, const char *name);

// Whether every value of a saved field fits the present field. False if `saved` is NULL.
bool saved_field_serves(const Field *saved, const Field *field);

// Writes a saved cell as a cell of `to`. Returns false, and writes nothing, if its value does not fit.
bool saved_cell_convert(const Field *from, const Word *from_cell, const Field *to, Word *to_cell);

// Saves or loads one row. Loading fails the archive on a row that breaks the rules of row/schema.h.
void saved_row_persist(const Schema *schema, Word *row, Archive *archive);

// The same, but a field that gets no saved value keeps its current value in `row`.
void saved_row_persist_over(const Schema *schema, Word *row, Archive *archive);

#endif
