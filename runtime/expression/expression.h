// A lifted function: a list of typed terms without branches, which lua/weir/lift/ makes of a Lua function's bytecode.
//
// Each term is computed for a whole group of rows before the next, so the cost of a row does not depend on its data.
// Every operation is defined for all operands. Where Lua would raise, a condition says so, and the caller runs that row
// in Lua.
#ifndef WEIR_EXPRESSION_EXPRESSION_H
#define WEIR_EXPRESSION_EXPRESSION_H

#include "row/value.h"

// A condition holds one bit for each row of a group.
typedef uint64_t RowMask;
enum { GROUP_ROWS = 64, EXPRESSION_ARGUMENTS = 2 };

// One row's value of a term. A condition has one slot for all rows.
typedef union Slot {
  int64_t integer;
  uint64_t bits;
  double real;
  const Bytes *text;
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

typedef struct Expression {
  struct Term *terms;  // all, in the plan's order
  struct Term *steps;  // those that are computed for each row
  size_t step_count;
  size_t group_rows;
  bool orders_text;  // by bytes, which is Lua's order only in the C locale
  const Slot *fails, *passes;
  const Case *result;
  const Change *changes;
  size_t change_count;
} Expression;

// Reads a weir.Program. It takes groups of one row if it has two arguments, else of up to GROUP_ROWS.
void expression_init(Expression *expression, Arena *arena, const Plan *program, const Schema *const *schemas,
                     size_t argument_count);

// Gives a value to a parameter, by its term's position from 1. Text is not copied.
void expression_set(Expression *expression, size_t position, const Value *value);

// Both return the rows that have to be run in Lua. The outputs are valid for the others, while those rows last.
RowMask expression_run(const Expression *expression, const Word *const *rows, size_t count);
RowMask expression_run_one(const Expression *expression, const Word *const *arguments);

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
