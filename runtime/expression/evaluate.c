// The one interpreter is inlined twice: for a group, and for a single row, where its loops fall away.
#include "expression/operations.h"
#include "expression/routine.h"

#define INLINED static inline __attribute__((always_inline))

// Rows are walked from the last, so that each adds its bit to a condition as `2 * mask + bit`.
#define EACH_ROW _Pragma("GCC unroll 4") for (size_t i = count; i-- > 0;)

#define AS_VALUE_CASE(name, member, formula) \
  case OPERATION_##name:                     \
    EACH_ROW {                               \
      Slot a = first[i], b = second[i];      \
      (void)b;                               \
      out[i].member = formula;               \
    }                                        \
    return;

#define AS_TEST_CASE(name, formula)     \
  case OPERATION_##name:                \
    EACH_ROW {                          \
      Slot a = first[i], b = second[i]; \
      mask = 2 * mask + (formula);      \
    }                                   \
    break;

INLINED uint64_t blend(uint64_t mask, uint64_t yes, uint64_t no) { return no ^ ((yes ^ no) & mask); }

INLINED RowMask first_rows(size_t count) { return ~(RowMask)0 >> (GROUP_ROWS - count); }

// Runs a routine on the rows whose condition holds. Returns the rows that it gave up on, which must run in Lua.
static RowMask run_routine(Routine *routine, size_t count) {
  RowMask wanted = routine->when->bits & first_rows(count);
  for (size_t number = 0; number < routine->output_count; number++) {
    Bytes *texts = routine->outputs[number].texts;
    for (size_t i = 0; texts && i < count; i++) texts[i] = bytes_of("");
  }
  RowMask given_up = 0;
  for (RowMask rows = wanted; rows; rows &= rows - 1) {
    size_t row = (size_t)__builtin_ctzll(rows);
    if (!routine->body(routine, row)) given_up |= (RowMask)1 << row;
  }
  return given_up;
}

INLINED void compute(const Term *term, const Word *const *arguments, size_t count, RowMask *given_up) {
  const Word *const *rows = arguments + term->argument;
  const Slot *first = term->operands[0], *second = term->operands[1];
  Slot *restrict out = term->out;
  size_t at = term->at;
  RowMask mask = 0;
  switch (term->operation) {
    VALUE_OPERATIONS(AS_VALUE_CASE)
    TEST_OPERATIONS(AS_TEST_CASE)
    case OPERATION_load:
      EACH_ROW out[i].bits = rows[i][at].bits;
      return;
    case OPERATION_load_bool:
    case OPERATION_load_missing:
      EACH_ROW mask = 2 * mask + rows[i][at].bits;
      break;
    case OPERATION_load_text:
      EACH_ROW term->texts[i] = cell_text(rows[i] + at, term->words);
      return;
    case OPERATION_choose:
      mask = blend(first->bits, second->bits, term->operands[2]->bits);
      break;
    case OPERATION_select:
      EACH_ROW out[i].bits = blend(0 - (first->bits >> i & 1), second[i].bits, term->operands[2][i].bits);
      return;
    case OPERATION_routine:
      *given_up |= run_routine(term->routine, count);
      return;
    default:
      __builtin_unreachable();
  }
  out->bits = mask;
}

INLINED RowMask run(Expression *expression, const Word *const *arguments, size_t count) {
  const Term *end = expression->computed + expression->computed_count;
  RowMask given_up = 0;
  buffer_truncate(&expression->scratch, 0);
  for (const Term *term = expression->computed; term < end; term++) compute(term, arguments, count, &given_up);
  return (expression->fails->bits | given_up) & first_rows(count);
}

RowMask expression_run(Expression *expression, const Word *const *rows, size_t count) {
  return count == 1 ? run(expression, rows, 1) : run(expression, rows, count);
}
