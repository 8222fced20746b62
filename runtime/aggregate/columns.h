// The values that a window's aggregates read. Each is stored once, however many aggregates read it.
//
// They form a "row of values": the time, some of the input's fields, and one bool for each `where` function. The
// aggregates see only these, never input rows. The columns that the window must keep come first, so that it can store
// just that run of words. For a custom aggregate the row of values starts with the whole input row.
#ifndef WEIR_AGGREGATE_COLUMNS_H
#define WEIR_AGGREGATE_COLUMNS_H

#include "row/function.h"

// The names of the columns that are not input fields. They are not UTF-8, so no field can have them.
#define TIME_COLUMN "\377time"
#define POSITION_COLUMN "\377position"

// A `where` function.
typedef struct Condition {
  Function *function;
  const Plan *plan;  // has the column's name, and the code that identifies the function after an edit
  Field column;      // true for the rows that the function filters out
} Condition;

typedef struct Columns {
  const Schema *input;
  Schema schema;  // of a row of values, in which the time is a column too
  Field *fields;  // those of `schema`
  Condition *conditions;
  size_t condition_count;
  size_t position_at;  // the word that has the row's position in the input; 0 unless a custom aggregate needs it
  size_t *copied_from, *copied_to, copied_count;  // the words that come straight from the input row
  Word *batch;                                    // the rows of values that `columns_read` wrote last
} Columns;

// Legal order: init, add columns, reserve, read. Adding a column twice returns the same column.
void columns_init(Columns *columns, Arena *arena, const Schema *input, size_t max_conditions);

// Adds all the input's fields, and the position. If used, it must come before any other column is added.
void columns_add_whole_row(Columns *columns);

// Both return the column. It is all zeros if `name` is NULL.
Field columns_add_field(Columns *columns, const char *name);
Field columns_add_condition(Columns *columns, Function *function, const Plan *plan);

void columns_reserve(Columns *columns, Arena *arena, size_t batch_rows);

// Writes each row's values to `batch`, except its position. Stops at a row for which a `where` function fails. Returns
// how many rows came before the failed row, or `count`.
size_t columns_read(const Columns *columns, const Word *const *rows, size_t count, Fault *fault);

#endif
