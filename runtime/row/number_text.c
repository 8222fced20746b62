#include "row/number_text.h"

#include <math.h>

// The digits of a number under 10000 as four bytes from 0 to 9, the first digit lowest.
static inline uint32_t four_digits(uint32_t number) {
  uint32_t pairs = number / 100 | number % 100 << 16, tens = (pairs * 103 >> 10) & 0x000f000f;
  return tens | (pairs - tens * 10) << 8;
}

static inline void put_digits(char *to, uint64_t digits) {
  uint32_t text = htole32((uint32_t)digits | 0x30303030);
  memcpy(to, &text, sizeof text);
}

// Most measurements have at most four decimals. If four read back as the same float, then without trailing zeros they
// are its shortest text. Returns NULL for any other float.
static char *write_few_decimals(char *to, double real) {
  enum { SCALE = 10000 };
  double size = fabs(real);
  if (size >= 1e11) return NULL;
  int64_t scaled = (int64_t)(size * SCALE + 0.5);  // NOLINT(bugprone-incorrect-roundings): checked on the next line
  if ((double)scaled / SCALE != size) return NULL;
  if (signbit(real)) *to++ = '-';
  if (scaled < (int64_t)SCALE * SCALE) {
    uint64_t whole = four_digits((uint32_t)scaled / SCALE);
    unsigned zeros = (unsigned)__builtin_ctzll(whole | UINT64_C(1) << 24) / 8;
    put_digits(to, whole >> 8 * zeros);
    to += 4 - zeros;
  } else {
    to = cxx_write_integer(to, scaled / SCALE);
  }
  *to++ = '.';
  uint32_t decimals = four_digits((uint32_t)(scaled % SCALE));
  put_digits(to, decimals);
  return to + 4 - __builtin_clz(decimals | 1) / 8;
}

char *number_write_real(char *to, double real) {
  char *end = write_few_decimals(to, real);
  if (end) return end;
  end = cxx_write_real(to, real);
  for (const char *at = to; at < end; at++) {
    if (*at == '.' || *at == 'e') return end;
  }
  *end++ = '.';
  *end++ = '0';
  return end;
}

// False unless the text is all digits and fits 64 bits.
static bool read_integer(Cursor digits, Value *number) {
  bool is_negative = cursor_take(&digits, '-');
  uint64_t size = 0;
  for (; digits.at < digits.end; digits.at++) {
    if (!is_digit(*digits.at) || __builtin_mul_overflow(size, 10, &size) ||
        __builtin_add_overflow(size, *digits.at - '0', &size)) {
      return false;
    }
  }
  if (is_negative && size > (uint64_t)INT64_MAX + 1) return false;
  ValueKind kind = is_negative || size <= INT64_MAX ? VALUE_INTEGER : VALUE_UNSIGNED;
  *number = (Value){kind, .integer = (int64_t)(is_negative ? 0 - size : size)};
  return true;
}

// Whether the first digit that is not zero stands after the point, once the exponent has moved it.
static bool is_below_one(Cursor digits, int64_t exponent) {
  cursor_take(&digits, '-');
  while (cursor_take(&digits, '0')) continue;
  int64_t places = 0;
  for (; is_digit(cursor_peek(&digits)); digits.at++) places++;
  if (places == 0 && cursor_take(&digits, '.')) {
    while (cursor_take(&digits, '0')) places--;
  }
  return places + exponent <= 0;
}

// An upper bound on the significant digits of a number that has a point and at least 8 bytes: its length without the
// point, or without the first few bytes of a prefix like 0.00.
static size_t count_significant(Bytes text) {
  uint64_t unlike = load_text_word(text.data) ^ load_text_word("0.000000");
  return text.size - max_size(first_marked(unlike | UINT64_C(1) << 63), 1);
}

// A float that a program has printed in full has 16 or 17 digits. Such digits are divided by their power of ten in 128
// bits: the quotient, with a last bit that says whether it was exact, then rounds as the true value does.
static bool divide_exactly(Cursor text, size_t decimals, uint64_t digits, double *real) {
#ifdef __SIZEOF_INT128__
  // clang-format off
  static const uint64_t fives[] = {
      1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125, 9765625, 48828125, 244140625, 1220703125, 6103515625,
      30517578125, 152587890625, 762939453125, 3814697265625, 19073486328125, 95367431640625, 476837158203125,
      2384185791015625};
  // clang-format on
  enum { MOST_DIGITS = 19, QUOTIENT_BITS = 62, EXPONENT_BIAS = 1023, FRACTION_BITS = 52 };
  bool is_negative = cursor_take(&text, '-');
  if (decimals >= COUNT_OF(fives) || count_significant(text_between(text.at, text.end)) > MOST_DIGITS || digits == 0)
    return false;
  int shift = QUOTIENT_BITS + __builtin_clzll(digits) - __builtin_clzll(fives[decimals]);
  if (shift < 0) return false;
  unsigned __int128 dividend = (unsigned __int128)digits << shift;
  uint64_t quotient = (uint64_t)(dividend / fives[decimals]);
  quotient |= quotient * fives[decimals] != (uint64_t)dividend;
  Word scale = {.bits = (uint64_t)is_negative << 63 | (uint64_t)(EXPONENT_BIAS - shift - (int)decimals)
                                                          << FRACTION_BITS};
  *real = (double)(int64_t)quotient * scale.real;
  return true;
#else
  return false;
#endif
}

static const char *end_of_exponent(const char *at) {
  if (lower_case(*at) != 'e') return at;
  for (at += at[1] == '+' || at[1] == '-' ? 2 : 1; is_digit(*at);) at++;
  return at;
}

const char *number_scan_long(const char *start, const char *point, const char *at, const char *end, uint64_t digits,
                             Value *number) {
  Cursor cursor = {at, end ? end : end_of_exponent(at)};
  number->kind = VALUE_REAL;
  int64_t exponent = 0;
  if (cursor_take(&cursor, 'e') || cursor_take(&cursor, 'E')) {
    bool is_negative = cursor_take(&cursor, '-');
    if (!is_negative) cursor_take(&cursor, '+');
    if (!is_digit(cursor_peek(&cursor))) return NULL;
    while (is_digit(cursor_peek(&cursor))) exponent = min_i64(exponent * 10 + (*cursor.at++ - '0'), INT32_MAX);
    if (is_negative) exponent = -exponent;
  } else if (point < at ? divide_exactly((Cursor){start, at}, (size_t)(at - point) - 1, digits, &number->real)
                        : read_integer((Cursor){start, at}, number)) {
    return at;
  }
  if (!cxx_read_real(start, cursor.at, &number->real)) {
    number->real = copysign(is_below_one((Cursor){start, at}, exponent) ? 0 : INFINITY, *start == '-' ? -1 : 1);
  }
  return cursor.at;
}

bool number_from_text(Bytes text, Value *number) {
  if (text.size == 0) return false;
  Cursor cursor = cursor_of(text_trim(text));
  if (cursor_take(&cursor, '+') && cursor_peek(&cursor) == '-') return false;
  const char *end = number_scan(cursor.at, cursor.end, false, number);
  if (end) return end == cursor.end;
  double sign = cursor_take(&cursor, '-') ? -1 : 1;
  bool is_nan = cursor_take_word(&cursor, "nan");
  *number = (Value){VALUE_REAL, .real = is_nan ? NAN : sign * INFINITY};
  return (is_nan || cursor_take_word(&cursor, "infinity") || cursor_take_word(&cursor, "inf")) &&
         cursor.at == cursor.end;
}

Value value_of_literal(Bytes literal) {
  Value number = {0};
  bool is_finite = number_from_text(literal, &number) && number.kind == VALUE_REAL && isfinite(number.real);
  return is_finite ? number : (Value){.kind = VALUE_MISSING};
}
