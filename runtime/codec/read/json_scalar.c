#include "codec/read/json_scalar.h"

#include <math.h>

Value json_large_number(Bytes text, double real) {
  bool has_exponent = memchr(text.data, 'e', text.size) || memchr(text.data, 'E', text.size);
  return has_exponent && isfinite(real) ? (Value){VALUE_REAL, .real = real} : (Value){VALUE_LITERAL, .text = text};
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
