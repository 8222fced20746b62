#include "codec/read/json_scalar.h"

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
