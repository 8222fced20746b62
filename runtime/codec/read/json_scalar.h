// The small pieces of JSON text, for the parser and the fast way alike.
#ifndef WEIR_CODEC_READ_JSON_SCALAR_H
#define WEIR_CODEC_READ_JSON_SCALAR_H

#include <math.h>

#include "row/byte_masks.h"
#include "row/number_text.h"

// The two rare cases of `json_atom`.
const char *json_word(const char *at, const char *end, Value *value);
Value json_large_number(Bytes text, double real);

// Reads a number, true, false or null, or a NaN or infinity in any letter case. Returns the end, or NULL.
static inline __attribute__((always_inline)) const char *json_atom(const char *at, const char *end, Value *value) {
  const char *after = number_scan(at, end, true, value);
  Value rare;  // a separate variable, so that `value` can stay in registers
  if (!after) return after = json_word(at, end, &rare), *value = rare, after;
  // Past 2^53 a float no longer holds every integer.
  if (value->kind != VALUE_REAL || fabs(value->real) < 0x1p53) return after;
  *value = json_large_number(text_between(at, after), value->real);
  return after;
}

static inline bool json_ends_atom(char c) { return c == ',' || c == '}' || c == ']' || is_space(c); }

// The bytes that must be escaped in a string. In the result of `json_special_bytes`, marks after the first may be
// false.
static inline bool json_is_special(char c) { return c == '"' || c == '\\' || (unsigned char)c < ' '; }

static inline uint64_t json_special_bytes(uint64_t word) {
  return bytes_below(word ^ EACH_BYTE('"'), 1) | bytes_below(word ^ EACH_BYTE('\\'), 1) | bytes_below(word, ' ');
}

// Copies 16 or 32 bytes, and returns the length of their prefix of ASCII that needs no escape.
ALWAYS_INLINE size_t json_copy_plain(char *to, const char *from) {
#pragma GCC unroll 2
  for (size_t at = 0; at < 2 * sizeof(Bytes16); at += sizeof(Bytes16)) {
    Bytes16 bytes = load_16(from + at);
    uint64_t others = mask_of_16((bytes == '"') | (bytes == '\\') | (bytes < ' '));
    memcpy(to + at, &bytes, sizeof bytes);
    if (others) return at + (size_t)__builtin_ctzll(others);
  }
  return 2 * sizeof(Bytes16);
}

// Reads the string whose opening quote is at `at`; its closing quote must exist. Returns its end, or NULL if it has an
// escape. It may read 16 bytes past the end.
ALWAYS_INLINE const char *json_plain_string(const char *at, Bytes *text) {
  const char *next = at + 1;
  uint64_t stops = 0;
  while (!(stops = mask_of_16((load_16(next) == '"') | (load_16(next) == '\\')))) next += sizeof(Bytes16);
  next += __builtin_ctzll(stops);
  *text = text_between(at + 1, next);
  return *next == '"' ? next + 1 : NULL;
}

// Passes the space and commas between records, and counts the lines that end there.
static inline void json_skip_between(Cursor *text, uint64_t *line) {
  if (cursor_left(text) > 1 && text->at[0] == '\n' && text->at[1] == '{') {
    text->at++, ++*line;
    return;
  }
  for (; text->at < text->end && (uint8_t)*text->at <= ',' && (is_space(*text->at) || *text->at == ','); text->at++)
    *line += *text->at == '\n';
}

#endif
