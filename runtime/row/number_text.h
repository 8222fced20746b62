// Numbers as text.
#ifndef WEIR_ROW_NUMBER_TEXT_H
#define WEIR_ROW_NUMBER_TEXT_H

#include <float.h>

#include "base/cxx.h"
#include "row/text_cursor.h"
#include "row/value.h"

enum { NUMBER_TEXT_BYTES = CXX_NUMBER_BYTES };

// Writes a finite float so that it reads back as the same float, never as an integer. Returns the end.
char *number_write_real(char *to, double real);

// Whether the text, spaces aside, spells a number: an integer where it has that form and fits, else a float.
// "NaN", "inf" and "Infinity" do.
bool number_from_text(Bytes text, Value *number);

// Converts a VALUE_LITERAL where its text cannot be kept: to the nearest float, or to missing if that is not finite.
Value value_of_literal(Bytes literal);

// Tells a VALUE_LITERAL that is a number from a NaN or an infinity.
static inline bool literal_has_digits(Bytes literal) {
  return literal.size && is_digit(literal.data[literal.size - 1]);
}

// The slow path of `number_scan`, for a number with an exponent or more than 15 digits (18 for an integer). The integer
// part ends at `point`, and the fraction at `at`. `digits` is the value of all the digits without the point, if that
// fits 64 bits. If `end` is NULL, the number must be followed by a byte that cannot be part of it.
const char *number_scan_long(const char *start, const char *point, const char *at, const char *end, uint64_t digits,
                             Value *number);

static inline bool number_has_eight_digits(const char *at) {
  uint64_t values = load_text_word(at) ^ EACH_BYTE('0');
  return !((values | (values + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80));
}

// Combines neighbouring digits into numbers of two digits, then four, then eight.
static inline uint64_t number_of_eight_digits(const char *at) {
  uint64_t values = load_text_word(at) & EACH_BYTE(0x0f);
  values = (values * (1 + (10 << 8)) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
  values = (values * (1 + (100 << 16)) >> 16) & UINT64_C(0x0000ffff0000ffff);
  return values * (1 + (UINT64_C(10000) << 32)) >> 32;
}

// If `end` is NULL, the digits must be followed by a non-digit, and then by 8 readable bytes.
ALWAYS_INLINE const char *number_scan_digits(const char *at, const char *end, uint64_t *digits) {
  uint64_t value = *digits;
  for (; (!end || end - at >= 8) && number_has_eight_digits(at); at += 8)
    value = value * 100000000 + number_of_eight_digits(at);
  for (unsigned digit = 0; (!end || at < end) && (digit = (uint8_t)*at - (unsigned)'0') <= 9; at++)
    value = value * 10 + digit;
  *digits = value;
  return at;
}

ALWAYS_INLINE const char *number_scan_within(const char *start, const char *end, bool is_json, Value *number) {
  static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  enum { INTEGER_DIGITS = 18 };
  bool is_negative = (!end || start < end) && *start == '-';
  uint64_t digits = 0;
  const char *first = start + is_negative, *point = number_scan_digits(first, end, &digits);
  bool has_point = (!end || point < end) && *point == '.';
  const char *at = has_point ? number_scan_digits(point + 1, end, &digits) : point;
  ptrdiff_t count = at - first - has_point;
  if (count == 0) return NULL;
  if (is_json && (point == first || at == point + 1 || (*first == '0' && point > first + 1))) return NULL;
  if (count > (has_point ? DBL_DIG : INTEGER_DIGITS) || ((!end || at < end) && (*at | ' ') == 'e')) {
    Value exact;  // a separate variable, so that `number` can stay in registers
    at = number_scan_long(start, point, at, end, digits, &exact);
    if (at) number->kind = exact.kind, number->integer = exact.integer;
    return at;
  }
  if (has_point) {
    // Both operands are exact, so the quotient is correctly rounded.
    double real = (double)(int64_t)digits / powers[(size_t)(at - point - 1) % COUNT_OF(powers)];
    number->kind = VALUE_REAL;
    number->real = is_negative ? -real : real;
  } else {
    number->kind = VALUE_INTEGER;
    number->integer = is_negative ? -(int64_t)digits : (int64_t)digits;
  }
  return at;
}

// Reads the decimal number that starts at `start`. Returns its end, or NULL if there is none.
// JSON wants digits on both sides of a point, and no leading zero.
ALWAYS_INLINE const char *number_scan(const char *start, const char *end, bool is_json, Value *number) {
  return end ? number_scan_within(start, end, is_json, number) : NULL;
}

// `number_scan` without bounds checks: the number must be followed by a byte that ends it, then by 8 readable bytes.
ALWAYS_INLINE const char *number_scan_padded(const char *start, bool is_json, Value *number) {
  return number_scan_within(start, NULL, is_json, number);
}

#endif
