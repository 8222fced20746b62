// Sums and differences with as little rounding error and overflow as possible.
#ifndef WEIR_AGGREGATE_ARITHMETIC_H
#define WEIR_AGGREGATE_ARITHMETIC_H

#include "row/schema.h"

// A compensated sum: the rounded total, and its accumulated rounding error.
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

// A sum whose count is at least this has an unknown number of values, and so gives no average.
#define COUNT_UNKNOWN (UINT64_C(1) << 44)

// An integer of 128 bits in two's complement: a running sum may overflow 64 bits even if the final sum fits.
typedef struct WideSum {
  uint64_t low, high;
} WideSum;

// The high word that `low` has when it is read as a signed integer.
static inline uint64_t wide_sign(uint64_t low) { return 0 - (low >> 63); }

static inline WideSum wide_sum_from(int64_t integer) {
  return (WideSum){(uint64_t)integer, wide_sign((uint64_t)integer)};
}

static inline WideSum wide_sum_add(WideSum a, WideSum b) {
  uint64_t low = a.low + b.low;
  return (WideSum){low, a.high + b.high + (low < a.low)};
}

static inline WideSum wide_sum_subtract(WideSum a, WideSum b) {
  return (WideSum){a.low - b.low, a.high - b.high - (a.low < b.low)};
}

static inline bool wide_sum_fits_word(WideSum sum) { return sum.high == wide_sign(sum.low); }

static inline double wide_sum_value(WideSum sum) {
  return (double)(int64_t)(sum.high - wide_sign(sum.low)) * 0x1p64 + (double)(int64_t)sum.low;
}

// a - b, rounded only after subtracting, so that large values close together, such as two times, lose no precision.
static inline double integer_difference(int64_t a, int64_t b) {
  int64_t difference = 0;
  return __builtin_sub_overflow(a, b, &difference) ? (double)a - (double)b : (double)difference;
}

// The same for two values of a numeric field.
static inline double value_difference(const Field *field, Word a, Word b) {
  return field->type == TYPE_FLOAT ? a.real - b.real : integer_difference(a.integer, b.integer);
}

#endif
