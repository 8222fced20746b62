#include "codec/read/json_scalar.h"

#include <ctype.h>
#include <math.h>

const char *json_large_number(const char *start, const char *end, Value *number) {
  size_t size = (size_t)(end - start);
  bool has_exponent = memchr(start, 'e', size) || memchr(start, 'E', size);
  if (!has_exponent || !isfinite(number->real)) *number = (Value){VALUE_LITERAL, .text = {start, size}};
  return end;
}

const char *json_word(const char *at, const char *end, Value *value) {
  static const struct {
    Bytes word;
    Value value;
  } words[] = {{{"true", 4}, {VALUE_BOOL, .integer = 1}},
               {{"false", 5}, {VALUE_BOOL, .integer = 0}},
               {{"null", 4}, {.kind = VALUE_MISSING}}};
  for (size_t i = 0; i < COUNT_OF(words); i++) {
    *value = words[i].value;
    if (bytes_start_with(text_between(at, end), words[i].word)) return at + words[i].word.size;
  }
  Cursor text = {at, end};
  if (!cursor_take(&text, '-')) cursor_take(&text, '+');
  if (!cursor_take_word(&text, "nan") && !cursor_take_word(&text, "infinity") && !cursor_take_word(&text, "inf")) {
    return NULL;
  }
  *value = (Value){VALUE_LITERAL, .text = text_between(at, text.at)};
  return text.at;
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
