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
  to = mempcpy(to, cursor.at, cursor_left(&cursor));
  return number_scan(room, to, false, number) == to;
}

static bool read_unusual(NumberStyle *style, const Field *field, Value *cell, Fault *fault) {
  Bytes text = text_trim(cell->text);
  Value by_point, by_comma;
  bool has_point = memchr(text.data, '.', text.size), has_comma = memchr(text.data, ',', text.size);
  bool fits_point = !(style->is_named && style->decimal == ',') && read_with_mark(text, '.', &by_point);
  bool fits_comma = !(style->is_named && style->decimal == '.') && read_with_mark(text, ',', &by_comma);
  bool is_marked = has_point || has_comma;
  if (fits_point && fits_comma && is_marked) {
    // Such as 1,234. The mark is taken as decimal only where all that is known of the file says so.
    char mark = has_point ? '.' : ',', usual = style->prefers_comma ? ',' : '.';
    bool is_decimal = style->decimal ? style->decimal == mark : mark == usual || has_point;
    if (!is_decimal || (field->type == TYPE_INT && (has_comma || style->prefers_comma))) {
      return fault_set(fault, REASON_TYPE,
                       "`%s` is \"%.*s\", in which `%c` may mark decimals or thousands; say `decimal = \",\"` or \".\"",
                       field->name, EXCERPT(text), mark);
    }
    *cell = has_point ? by_point : by_comma;
  } else if (fits_point || fits_comma) {
    if (is_marked) style->decimal = fits_point ? '.' : ',';
    *cell = fits_point ? by_point : by_comma;
  } else if (style->is_named && style->decimal == ',' && read_with_mark(text, '.', &by_point)) {
    return fault_set(fault, REASON_TYPE, "`%s` is \"%.*s\", but `decimal` is \",\"", field->name, EXCERPT(text));
  }
  return true;
}

bool csv_number_read(NumberStyle *style, const Field *field, Value *cell, Fault *fault) {
  Cursor text = cursor_of(cell->text);
  Value number = {0};
  bool is_plain = number_scan(text.at, text.end, false, &number) == text.end;
  if (is_plain && number.kind == VALUE_INTEGER) {
    *cell = number;
    return true;
  }
  if (is_plain && field->type != TYPE_FLOAT && !style->prefers_comma && style->decimal != ',') return true;
  if (is_plain && style->decimal == '.') {
    if (field->type == TYPE_FLOAT) *cell = number;
    return true;
  }
  return read_unusual(style, field, cell, fault);
}
