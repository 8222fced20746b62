// What an aggregate reads of a row of values (see columns.h), and which rows it leaves out.
#ifndef WEIR_AGGREGATE_OPERANDS_H
#define WEIR_AGGREGATE_OPERANDS_H

#include "row/schema.h"

// Which operands must be present: a row in which one of them is missing is skipped.
typedef enum Needs { NEEDS_X_AND_Y, NEEDS_X, NEEDS_NEITHER } Needs;

typedef struct Operands {
  Field x, y;       // each is all zeros if it is not read
  Field condition;  // a bool that is true for rows that `where` filters out; all zeros without `where`
  bool reads_time;
  bool may_skip;
  size_t skip_at[3];  // the row is left out if any of these words is not 0
} Operands;

// Works out `may_skip` and `skip_at` from the fields.
static inline void operands_settle(Operands *operands, Needs needs) {
  const Field *x = &operands->x, *y = &operands->y;
  size_t count = 0;
  if (x->optional && needs != NEEDS_NEITHER) operands->skip_at[count++] = x->at + x->value_words;
  if (y->optional && needs == NEEDS_X_AND_Y) operands->skip_at[count++] = y->at + y->value_words;
  if (operands->condition.at) operands->skip_at[count++] = operands->condition.at;
  operands->may_skip = count > 0;
  while (count && count < COUNT_OF(operands->skip_at)) operands->skip_at[count++] = operands->skip_at[0];
}

static inline bool operands_equal(const Operands *a, const Operands *b) {
  return a->x.at == b->x.at && a->y.at == b->y.at && a->condition.at == b->condition.at;
}

static inline bool operands_skip(const Operands *operands, const Word *values) {
  const size_t *at = operands->skip_at;
  return operands->may_skip && (values[at[0]].bits | values[at[1]].bits | values[at[2]].bits);
}

// A value of a numeric field, as a float.
static inline double field_real(const Field *field, Word value) {
  return field->type == TYPE_FLOAT ? value.real : (double)value.integer;
}

#endif
