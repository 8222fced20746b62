// A row to start from, for steps that fill only some fields of their output.
#ifndef WEIR_STEP_ROW_BLANK_H
#define WEIR_STEP_ROW_BLANK_H

#include "row/schema.h"

// Every optional field is missing, and the others are zero.
static inline Word *row_blank(const Schema *schema, Arena *arena) {
  Word *row = ARENA_ARRAY(arena, Word, schema->words);
  for (const Field *field = schema->fields; field < schema->fields + schema->count; field++) {
    if (field->optional) field_set_missing(field, row);
  }
  return row;
}

#endif
