#include "codec/read/json_scalar.h"

#include <ctype.h>
#include <math.h>

// Past 2^53 a float no longer holds every integer.
static bool may_lose_digits(const Value *number, Bytes text) {
  return number->kind == VALUE_REAL && fabs(number->real) >= 0x1p53 && !memchr(text.data, 'e', text.size) &&
         !memchr(text.data, 'E', text.size);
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
  if (after && may_lose_digits(value, text_between(at, after))) {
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

// What follows a backslash.
static bool take_escape(Cursor *text) {
  if (!cursor_take(text, 'u')) return cursor_peek(text) && strchr("\"\\/bfnrt", *text->at++);
  if (cursor_left(text) < 4 || (lower_case(text->at[0]) == 'd' && text->at[1] >= '8')) return false;
  for (int i = 0; i < 4; i++) {
    if (!isxdigit((unsigned char)*text->at++)) return false;
  }
  return true;
}

const char *json_skip_string(const char *at, const char *end) {
  for (Cursor text = {at + 1, end}; text.at < end;) {
    char c = *text.at++;
    if (c == '"') return cxx_is_utf8(at, (size_t)(text.at - at)) ? text.at : NULL;
    if ((unsigned char)c < ' ' || (c == '\\' && !take_escape(&text))) break;
  }
  return NULL;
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
