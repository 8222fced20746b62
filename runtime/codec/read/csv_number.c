#include "codec/read/csv_number.h"

#include "row/number_text.h"

enum { LONGEST_NUMBER = 64 };

static bool take_group_mark(Cursor *cursor, char mark) {
  return cursor_take(cursor, mark) || cursor_take(cursor, ' ') || cursor_take(cursor, '\'') ||
         cursor_take_word(cursor, "\u00A0") || cursor_take_word(cursor, "\u202F") || cursor_take_word(cursor, "\u2019");
}

// Reads the text with that decimal mark. The other mark, a space or an apostrophe may set apart groups of three.
static bool read_with_mark(Bytes text, char decimal, Value *number) {
  char room[LONGEST_NUMBER], *to = room, group = decimal == '.' ? ',' : '.';
  if (text.size > sizeof room) return false;
  Cursor cursor = cursor_of(text);
  if (cursor_take(&cursor, '-') || cursor_take_word(&cursor, "\u2212")) {
    *to++ = '-';
  } else {
    cursor_take(&cursor, '+');
  }
  const char *first = to;
  while (is_digit(cursor_peek(&cursor))) *to++ = *cursor.at++;
  bool may_group = to > first && to - first <= 3 && *first != '0';
  while (may_group && take_group_mark(&cursor, group)) {
    const char *start = to;
    while (is_digit(cursor_peek(&cursor))) *to++ = *cursor.at++;
    if (to - start != 3) return false;
  }
  if (cursor_peek(&cursor) == group) return false;
  if (cursor_take(&cursor, decimal)) *to++ = '.';
  while (cursor.at < cursor.end) *to++ = *cursor.at++;
  return number_scan(room, to, false, number) == to;
}

// For ambiguous text such as 1,234: the file's decimal mark, or 0 if the file so far leaves a doubt. A mark seen
// earlier is not always proof, as columns of floats may differ in their marks, and integers may be written 1.000.
static char settled_decimal(const NumberStyle *style, const Field *field, char mark) {
  bool is_int = field->type == TYPE_INT;
  if (!style->decimal) {
    bool is_decimal = style->prefers_comma ? !is_int : mark == '.';
    return (char)(is_decimal ? mark : 0);
  }
  bool is_sure = style->decimal == mark || is_int || (mark == ',' && !style->prefers_comma && !style->has_shown_comma);
  return (char)(is_sure ? style->decimal : 0);
}

static bool read_unusual(NumberStyle *style, const Field *field, Value *cell, Fault *fault) {
  Bytes text = text_trim(cell->text);
  Value by_point, by_comma;
  bool fits_point = read_with_mark(text, '.', &by_point), fits_comma = read_with_mark(text, ',', &by_comma);
  bool has_point = memchr(text.data, '.', text.size), is_marked = has_point || memchr(text.data, ',', text.size);
  if (!fits_point && !fits_comma) return true;
  char decimal = fits_point ? '.' : ',', mark = has_point ? '.' : ',';
  if (style->is_named) {
    decimal = style->decimal;
  } else if (is_marked && fits_point && fits_comma) {
    decimal = settled_decimal(style, field, mark);
    if (decimal && !style->decimal) style->assumed = decimal;
  } else if (is_marked) {
    style->decimal = decimal;
    style->has_shown_comma |= decimal == ',';
  }
  if (!decimal) {
    return fault_set(fault, REASON_TYPE,
                     "`%s` is \"%.*s\", in which `%c` may mark decimals or thousands; say `decimal = \",\"` or \".\"",
                     field->name, EXCERPT(text), mark);
  }
  if (!(decimal == '.' ? fits_point : fits_comma)) {
    return fault_set(fault, REASON_TYPE, "`%s` is \"%.*s\", but `decimal` is \"%c\"", field->name, EXCERPT(text),
                     decimal);
  }
  *cell = decimal == '.' ? by_point : by_comma;
  return true;
}

bool csv_may_mean_missing(Bytes text) {
  static const char *const marks[] = {"NA", "N/A", "#N/A", "null", "nil", "None", "-", "--", "?", "\\N"};
  bool is_mark = false;
  for (size_t i = 0; i < COUNT_OF(marks); i++) is_mark |= text_is_like(text, bytes_of(marks[i]));
  return is_mark;
}

bool csv_number_read(NumberStyle *style, const Field *field, Value *cell, Fault *fault) {
  Cursor text = cursor_of(cell->text);
  Value number = {0};
  bool is_plain = number_scan(text.at, text.end, false, &number) == text.end;
  bool is_whole = is_plain && number.kind == VALUE_INTEGER;
  bool may_be_grouped = style->decimal ? style->decimal == ',' : style->prefers_comma;
  // For an int field, a number such as 12.0 stays text, so that `field_store` can read it without rounding to a float.
  if (is_plain && !is_whole && field->type == TYPE_INT && !may_be_grouped) return true;
  if (!is_whole && !(is_plain && style->decimal == '.')) return read_unusual(style, field, cell, fault);
  *cell = number;
  return true;
}
