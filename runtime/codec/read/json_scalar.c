#include "codec/read/json_scalar.h"

#include <math.h>

static bool is_all_digits(Cursor text) {
  cursor_take(&text, '-');
  while (is_digit(cursor_peek(&text))) text.at++;
  return text.at == text.end;
}

const char *json_atom(const char *at, const char *end, Value *value) {
  static const struct {
    const char *word;
    Value value;
  } words[] = {{"true", {VALUE_BOOL, .integer = 1}},
               {"false", {VALUE_BOOL, .integer = 0}},
               {"null", {.kind = VALUE_MISSING}},
               {"NaN", {VALUE_REAL, .real = NAN}},
               {"Infinity", {VALUE_REAL, .real = INFINITY}},
               {"-Infinity", {VALUE_REAL, .real = -INFINITY}}};
  const char *after = number_scan(at, end, true, value);
  if (after && value->kind == VALUE_REAL && fabs(value->real) >= 0x1p63 && is_all_digits((Cursor){at, after})) {
    *value = (Value){VALUE_TEXT, .text = text_between(at, after)};
  }
  for (size_t i = 0; !after && at < end && i < COUNT_OF(words); i++) {
    if (*at == words[i].word[0] && bytes_start_with(text_between(at, end), bytes_of(words[i].word))) {
      *value = words[i].value;
      after = at + strlen(words[i].word);
    }
  }
  return after;
}

static bool is_punctuation(char c) { return is_space(c) || strchr("{}[]:,", c); }

Bytes json_next_scalar(Cursor *text) {
  while (is_punctuation(*text->at)) text->at++;
  const char *start = text->at;
  if (cursor_take(text, '"')) {
    while (!cursor_take(text, '"')) text->at += *text->at == '\\' ? 2 : 1;
  } else {
    while (!is_punctuation(*text->at)) text->at++;
  }
  return text_between(start, text->at);
}
