// The small pieces of JSON text that are read without simdjson.
#ifndef WEIR_CODEC_READ_JSON_SCALAR_H
#define WEIR_CODEC_READ_JSON_SCALAR_H

#include <math.h>

#include "row/number_text.h"

// The two rare cases of `json_atom`.
const char *json_word(const char *at, const char *end, Value *value);
const char *json_large_number(const char *start, const char *end, Value *number);

// Reads a number, true, false or null, or a NaN or infinity in any letter case. Returns the end, or NULL.
static inline __attribute__((always_inline)) const char *json_atom(const char *at, const char *end, Value *value) {
  const char *after = number_scan(at, end, true, value);
  if (!after) return json_word(at, end, value);
  // Past 2^53 a float no longer holds every integer.
  return value->kind == VALUE_REAL && fabs(value->real) >= 0x1p53 ? json_large_number(at, after, value) : after;
}

static inline bool json_ends_atom(char c) { return c == ',' || c == '}' || c == ']' || is_space(c); }

// The bytes that cannot stand for themselves in a string. Of a word's marks only the first is sure.
static inline bool json_is_special(char c) { return c == '"' || c == '\\' || (unsigned char)c < ' '; }

static inline uint64_t json_special_bytes(uint64_t word) {
  return bytes_below(word ^ EACH_BYTE('"'), 1) | bytes_below(word ^ EACH_BYTE('\\'), 1) | bytes_below(word, ' ');
}

// Passes the string whose opening quote is at `at`. Returns the end, or NULL if it is bad or has a surrogate's escape.
const char *json_skip_string(const char *at, const char *end);

// The next key or scalar of sound JSON, as it is written.
Bytes json_next_scalar(Cursor *text);

// Reads the string whose opening quote is at `at`, unless it has an escape or is bad. Returns the end, or NULL.
// It may look 8 bytes past `end`.
static inline const char *json_plain_string(const char *at, const char *end, Bytes *text) {
  uint64_t seen = 0;
  for (const char *next = at + 1; next < end; next += sizeof(uint64_t)) {
    uint64_t word = load_text_word(next);
    uint64_t stops =
        bytes_below(word ^ EACH_BYTE('"'), 1) | bytes_below(word ^ EACH_BYTE('\\'), 1) | bytes_below(word, ' ');
    seen |= word;
    if (!stops) continue;
    next += first_marked(stops);
    *text = text_between(at + 1, next);
    if (next >= end || *next != '"') return NULL;
    return !(seen & EACH_BYTE(0x80)) || cxx_is_utf8(text->data, text->size) ? next + 1 : NULL;
  }
  return NULL;
}

// NULL unless there is a digit. It may look 8 bytes past `end`, and stop there.
static inline const char *json_skip_digits(const char *at, const char *end) {
  const char *start = at;
  for (size_t count = 8; count == 8 && at <= end; at += count) count = number_leading_digits(at);
  return at > start ? at : NULL;
}

// Passes a number that has no exponent, without working it out. Returns the end, which may be past `end`, or NULL.
static inline const char *json_skip_number(const char *at, const char *end) {
  at += *at == '-';
  at = *at == '0' ? at + 1 : json_skip_digits(at, end);
  if (at && *at == '.') at = json_skip_digits(at + 1, end);
  return at && *at != 'e' && *at != 'E' ? at : NULL;
}

// Passes the space and commas between records, and counts the lines that end there.
static inline void json_skip_between(Cursor *text, uint64_t *line) {
  for (; text->at < text->end && (is_space(*text->at) || *text->at == ','); text->at++) *line += *text->at == '\n';
}

#endif
