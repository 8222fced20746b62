// A CSV file whose header is known: from the cells of a record to the values of fields.
#ifndef WEIR_CODEC_READ_CSV_TABLE_H
#define WEIR_CODEC_READ_CSV_TABLE_H

#include "codec/read/csv_cells.h"
#include "codec/read/csv_number.h"
#include "codec/read/reader.h"

typedef struct CsvTable {
  Reader reader;
  CsvCells cells;  // of the current record
  char delimiter;
  size_t width;  // the cells that a record may have
  NumberStyle numbers;
  Buffer header;  // as it is written; empty if there is none, or if it does not fit
  // Only where a field is an `any`, or a source unpivots.
  CsvCells names;  // the header's cells
  Buffer packed;
  uint64_t mentioned_columns[MAX_CELLS / 64];
  size_t mentions;
} CsvTable;

void csv_table_init(CsvTable *self);

// Keeps the header's text, by which the table knows all its columns' names.
void csv_table_keep_header(CsvTable *self, Bytes header);

// A fast path: stores the row of the only source, if the current record gives exactly one row and no reject. If it
// returns false, call `reader_emit`.
bool csv_table_store_quickly(CsvTable *self, Word *row);

// Whether the current record looks like a header or units rather than data: none of its number and time fields holds a
// number or a time, and it could not be stored as a row.
bool csv_table_has_only_words(CsvTable *self);

// Whether any cell of the current record, in whichever column, looks like a number or a time.
bool csv_table_has_data(const CsvTable *self);

#endif
