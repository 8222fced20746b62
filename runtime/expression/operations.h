// The operations that are computed for every row, with Lua 5.4's exact results. `a` and `b` are one row's operands.
#ifndef WEIR_EXPRESSION_OPERATIONS_H
#define WEIR_EXPRESSION_OPERATIONS_H

#include <math.h>

#include "expression/expression.h"

// X(name, the member of Slot that it sets, its value)
#define VALUE_OPERATIONS(X)                                                          \
  X(add_integer, bits, (a.bits + b.bits))                                            \
  X(subtract_integer, bits, (a.bits - b.bits))                                       \
  X(multiply_integer, bits, (a.bits * b.bits))                                       \
  X(floor_divide_integer, integer, floor_quotient(a.integer, b.integer))             \
  X(modulo_integer, integer, floor_remainder(a.integer, b.integer))                  \
  X(abs_integer, bits, (a.integer < 0 ? 0 - a.bits : a.bits))                        \
  X(bit_and, bits, (a.bits & b.bits))                                                \
  X(bit_or, bits, (a.bits | b.bits))                                                 \
  X(bit_xor, bits, (a.bits ^ b.bits))                                                \
  X(shift_left, bits, shifted_left(a.bits, b.bits))                                  \
  X(shift_right, bits, shifted_left(a.bits, 0 - b.bits))                             \
  X(add_real, real, (a.real + b.real))                                               \
  X(subtract_real, real, (a.real - b.real))                                          \
  X(multiply_real, real, (a.real * b.real))                                          \
  X(divide_real, real, (a.real / b.real))                                            \
  X(floor_divide_real, real, floor(a.real / b.real))                                 \
  X(modulo_real, real, real_remainder(a.real, b.real))                               \
  X(power_real, real, (b.real == 2 ? a.real * a.real : pow(a.real, b.real)))         \
  X(abs_real, real, fabs(a.real))                                                    \
  X(floor, real, floor(a.real))                                                      \
  X(ceil, real, ceil(a.real))                                                        \
  X(sqrt, real, sqrt(a.real))                                                        \
  X(exp, real, exp(a.real))                                                          \
  X(log, real, log(a.real))                                                          \
  X(log_base, real, logarithm(a.real, b.real))                                       \
  X(sin, real, sin(a.real))                                                          \
  X(cos, real, cos(a.real))                                                          \
  X(tan, real, tan(a.real))                                                          \
  X(asin, real, asin(a.real))                                                        \
  X(acos, real, acos(a.real))                                                        \
  X(atan, real, atan2(a.real, b.real))                                               \
  X(to_real, real, ((double)a.integer))                                              \
  X(to_integer, integer, (fits_integer(a.real) ? (int64_t)a.real : 0))               \
  X(time_real, real, time_with_fraction(a.integer, b.integer))                       \
  X(order_mixed, real, exact_difference(a.integer, b.real))                          \
  X(order_text, integer, bytes_compare(*a.text, *b.text))                            \
  X(offset, integer, ((int64_t)((uintptr_t)a.text->data - (uintptr_t)b.text->data))) \
  X(byte, integer, byte_at(*a.text, b.integer))                                      \
  X(length, integer, ((int64_t)a.text->size))

// X(name, whether it holds)
#define TEST_OPERATIONS(X)                     \
  X(equal_integer, (a.integer == b.integer))   \
  X(less_integer, (a.integer < b.integer))     \
  X(at_most_integer, (a.integer <= b.integer)) \
  X(equal_real, (a.real == b.real))            \
  X(less_real, (a.real < b.real))              \
  X(at_most_real, (a.real <= b.real))          \
  X(equal_text, bytes_equal(*a.text, *b.text))

// The operations that evaluate.c implements by hand. `choose` picks between two conditions by a condition, and `select`
// between two values.
#define OTHER_OPERATIONS(X) \
  X(load, ) X(load_bool, ) X(load_missing, ) X(load_text, ) X(choose, ) X(select, ) X(routine, )

#define ALL_OPERATIONS(X) VALUE_OPERATIONS(X) TEST_OPERATIONS(X) OTHER_OPERATIONS(X)

#define AS_ENUMERATOR(name, ...) OPERATION_##name,
typedef enum Operation { ALL_OPERATIONS(AS_ENUMERATOR) OPERATION_NONE } Operation;

typedef struct Term {
  Operation operation;  // none for a constant, a parameter or a routine's output
  Slot *out;
  const Slot *operands[3];
  size_t argument, at, words;  // where a load finds its cell
  Bytes *texts;                // what the slots of a text point to
  size_t likely_bytes;         // the most that its text is expected to have
  struct Routine *routine;
} Term;

static inline int64_t floor_remainder(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  int64_t rest = a % b;
  return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

static inline int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return (int64_t)(0 - (uint64_t)a);
  return a / b - (a % b != 0 && (a ^ b) < 0);
}

static inline double real_remainder(double a, double b) {
  double rest = fmod(a, b);
  return (rest > 0 && b < 0) || (rest < 0 && b > 0) ? rest + b : rest;
}

// A negative count shifts right.
static inline uint64_t shifted_left(uint64_t bits, uint64_t count) {
  if (count < 64) return bits << count;
  return 0 - count < 64 ? bits >> (0 - count) : 0;
}

static inline double logarithm(double x, double base) {
  if (base == 2) return log2(x);
  return base == 10 ? log10(x) : log(x) / log(base);
}

static inline bool fits_integer(double real) { return real >= -0x1p63 && real < 0x1p63; }

// Has the sign of `integer - real` in exact arithmetic, or is NaN. Rounding keeps order, so only a tie needs care.
static inline double exact_difference(int64_t integer, double real) {
  if ((double)integer != real) return (double)integer - real;
  return fits_integer(real) ? (double)(integer - (int64_t)real) : -1;
}

// The position counts from 1, or if negative from the end. -1 if it is outside the text.
static inline int64_t byte_at(Bytes text, int64_t position) {
  uint64_t offset = position < 0 ? text.size + (uint64_t)position : (uint64_t)position - 1;
  return offset < text.size ? (unsigned char)text.data[offset] : -1;
}

static inline double time_with_fraction(int64_t time, int64_t unit) {
  Value value = value_of_time(time, unit);
  return value.kind == VALUE_REAL ? value.real : 0;
}

#endif
