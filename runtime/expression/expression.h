// A native program: a list of typed terms without branches, which lua/weir/lift/ makes of a Lua function's bytecode.
//
// Each term is computed for a whole group of rows before the next. The cheap operations (operations.h) are computed for
// every row and are defined for all operands; the costly ones (routine.h) only for the rows that need them. Where Lua
// would raise an error, a condition says so, and the caller runs that row in Lua.
#ifndef WEIR_EXPRESSION_EXPRESSION_H
#define WEIR_EXPRESSION_EXPRESSION_H

#include "row/value.h"

// A condition holds one bit for each row of a group.
typedef uint64_t RowMask;
enum { GROUP_ROWS = 64, EXPRESSION_ARGUMENTS = 2 };

// One row's value of a term. A condition has one slot for all rows.
typedef union Slot {
  int64_t integer;  // also a table, as its number in `Tables`
  uint64_t bits;
  double real;
  const Bytes *text;  // never NULL, and neither is its data
} Slot;

// One kind that an output may have. The first case whose condition holds applies; the last has none.
typedef struct Case {
  const Slot *when;
  const Slot *values;  // of a number or a text
  ValueKind kind;
  bool is_true;
} Case;

// What is written to a field of a scan's state, or of `out`.
typedef struct Change {
  const Field *field;
  const Case *cases;
} Change;

// How a program looks into Lua's tables. A table is a VALUE_OTHER whose `integer` is its number.
typedef struct Tables {
  // False if only Lua can say what `table[key]` is. In a row that has already failed, `table` may be an invalid number.
  bool (*get)(void *context, int64_t table, const Value *key, Value *found);
  void *context;
} Tables;

typedef struct Expression {
  struct Term *terms;     // all, in the plan's order
  struct Term *computed;  // copies of the terms that each run computes: not constants, parameters or outputs
  size_t computed_count;
  size_t group_rows;
  Buffer scratch;       // for the text that is made for one group
  bool needs_c_locale;  // Lua's results match this program's only in the C locale
  bool looks_up;        // the program reads Lua tables, so the caller must set `tables` before each run
  Tables tables;
  const Slot *fails, *passes;
  const Case *result;
  const Change *changes;
  size_t change_count;
} Expression;

// Reads a weir.Program. A program with two arguments runs on one row at a time, and any other on up to GROUP_ROWS.
void expression_init(Expression *expression, Arena *arena, const Plan *program, const Schema *const *schemas,
                     size_t argument_count);

// Gives a value to a parameter, by its term's position from 1. Text is not copied.
void expression_set(Expression *expression, size_t position, const Value *value);

// Runs on a group of `count` rows, or with a `count` of 1 on one row for each argument. Returns the rows that have to
// be run in Lua. The outputs for the other rows are valid until the next run, as long as the input rows stay in place.
RowMask expression_run(Expression *expression, const Word *const *rows, size_t count);

// The Case for the name of a weir.Kind, with no condition or values yet.
Case case_of_kind(const char *name);

static inline const Case *case_for_row(const Case *cases, size_t row) {
  while (cases->when && !(cases->when->bits >> row & 1)) cases++;
  return cases;
}

// A number's bits, or 1 for true.
static inline int64_t case_word(const Case *found, size_t row) {
  return found->values ? found->values[row].integer : found->is_true;
}

static inline void case_value(const Case *found, size_t row, Value *value) {
  value->kind = found->kind;
  if (found->kind == VALUE_TEXT) {
    value->text = *found->values[row].text;
  } else {
    value->integer = case_word(found, row);
  }
}

#endif
