#include "row/number_text.h"

#include <math.h>

// Most measurements have few decimals. If that many read back as the same float, no shorter text does.
static char *write_few_decimals(char *to, double real) {
  enum { SCALE = 10000 };
  double size = fabs(real);
  if (size >= 1e11) return NULL;
  int64_t scaled = (int64_t)(size * SCALE + 0.5);  // NOLINT(bugprone-incorrect-roundings): checked on the next line
  if ((double)scaled / SCALE != size) return NULL;
  if (signbit(real)) *to++ = '-';
  to = cxx_write_integer(to, scaled / SCALE);
  *to++ = '.';
  unsigned rest = (unsigned)(scaled % SCALE);
  do {
    *to++ = (char)('0' + rest / (SCALE / 10));
    rest = rest % (SCALE / 10) * 10;
  } while (rest);
  return to;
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

const char *number_scan_long(const char *start, const char *at, const char *end, Value *number) {
  Cursor cursor = {at, end};
  int64_t exponent = 0;
  if (cursor_take_word(&cursor, "e")) {
    bool is_negative = cursor_take(&cursor, '-');
    if (!is_negative) cursor_take(&cursor, '+');
    if (!is_digit(cursor_peek(&cursor))) return NULL;
    while (is_digit(cursor_peek(&cursor))) exponent = min_i64(exponent * 10 + (*cursor.at++ - '0'), INT32_MAX);
    if (is_negative) exponent = -exponent;
  } else if (read_integer((Cursor){start, at}, number)) {
    return at;
  }
  number->kind = VALUE_REAL;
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
