// Arithmetic that loses as little as it can.
#ifndef WEIR_AGGREGATE_ARITHMETIC_H
#define WEIR_AGGREGATE_ARITHMETIC_H

#include "row/schema.h"

// A sum, and what rounding has taken from it.
typedef struct RealSum {
  double rounded, error;
} RealSum;

// Knuth's two-sum finds the rounding error of one addition exactly.
static inline RealSum real_sum_add(RealSum a, RealSum b) {
  double rounded = a.rounded + b.rounded, from_b = rounded - a.rounded;
  double error = (a.rounded - (rounded - from_b)) + (b.rounded - from_b);
  return (RealSum){rounded, (a.error + error) + b.error};
}

static inline double real_sum_value(RealSum sum) { return sum.rounded + sum.error; }

// a - b, rounded once, so that large neighbours such as two times keep their distance.
static inline double integer_difference(int64_t a, int64_t b) {
  int64_t difference = 0;
  return __builtin_sub_overflow(a, b, &difference) ? (double)a - (double)b : (double)difference;
}

// The same for two values of a numeric field.
static inline double value_difference(const Field *field, Word a, Word b) {
  return field->type == TYPE_FLOAT ? a.real - b.real : integer_difference(a.integer, b.integer);
}

#endif
