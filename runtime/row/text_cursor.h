// Reading short text from left to right.
#ifndef WEIR_ROW_TEXT_CURSOR_H
#define WEIR_ROW_TEXT_CURSOR_H

#include <endian.h>

#include "base/bytes.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef struct Cursor {
  const char *at, *end;
} Cursor;

static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
static inline char lower_case(char c) { return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }
static inline bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

static inline Bytes text_between(const char *start, const char *end) { return (Bytes){start, (size_t)(end - start)}; }

static inline Bytes text_trim(Bytes text) {
  while (text.size && is_space(text.data[text.size - 1])) text.size--;
  while (text.size && is_space(text.data[0])) text = (Bytes){text.data + 1, text.size - 1};
  return text;
}

// Firmware in C often sends a string together with its terminator, or with the rest of its buffer.
static inline Bytes text_without_nuls(Bytes text) {
  while (text.size && text.data[text.size - 1] == '\0') text.size--;
  return text;
}

// Whether the two are equal but for the case of ASCII letters.
static inline bool text_is_like(Bytes a, Bytes b) {
  size_t same = 0;
  while (a.size == b.size && same < a.size && lower_case(a.data[same]) == lower_case(b.data[same])) same++;
  return a.size == b.size && same == a.size;
}

static inline size_t text_line_ends(Bytes text) {
  size_t count = 0;
  for (const char *at = text.data, *end = at + text.size; (at = memchr(at, '\n', (size_t)(end - at))); at++) count++;
  return count;
}

// Helpers that work on eight bytes in one word. They mark a byte by setting its high bit.
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static inline uint64_t load_word(const char *at) {
  uint64_t word = 0;
  memcpy(&word, at, sizeof word);
  return word;
}

// 32 bytes, of which the first `count` have all their bits set.
static inline const char *first_bytes_mask(size_t count) {
  static const uint64_t ones[8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
  return (const char *)ones + 32 - count;
}

// Loads eight bytes with the first in the lowest bits.
static inline uint64_t load_text_word(const char *at) { return le64toh(load_word(at)); }

// Marks the bytes under `limit`, which is at most 128. Marks after the first may be false.
static inline uint64_t bytes_below(uint64_t word, unsigned limit) {
  return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

static inline size_t first_marked(uint64_t marks) { return (size_t)__builtin_ctzll(marks) / 8; }

// For "%.*s": the start of a user's text, short enough for a message.
#define EXCERPT(bytes) (int)min_size((bytes).size, 60), (bytes).data

static inline Cursor cursor_of(Bytes text) { return (Cursor){text.data, text.data + text.size}; }
static inline size_t cursor_left(const Cursor *cursor) { return (size_t)(cursor->end - cursor->at); }

// The next byte, or zero at the end.
static inline char cursor_peek(const Cursor *cursor) { return (char)(cursor->at < cursor->end ? *cursor->at : 0); }

static inline bool cursor_take(Cursor *cursor, char c) {
  bool is_next = cursor->at < cursor->end && *cursor->at == c;
  cursor->at += is_next;
  return is_next;
}

// Takes `word` if it comes next, in any letter case.
static inline bool cursor_take_word(Cursor *cursor, const char *word) {
  const char *at = cursor->at;
  for (; *word; word++, at++) {
    if (at == cursor->end || lower_case(*at) != lower_case(*word)) return false;
  }
  cursor->at = at;
  return true;
}

// Reads up to `most` digits, at most 9. False if there are fewer than `least`.
static inline bool cursor_take_digits(Cursor *cursor, int least, int most, int *number) {
  int count = 0, value = 0;
  for (; count < most && is_digit(cursor_peek(cursor)); count++) value = value * 10 + (*cursor->at++ - '0');
  *number = value;
  return count >= least;
}

#endif
