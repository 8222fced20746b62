// Borrowed bytes, and a fixed buffer to write them into.
#ifndef WEIR_BASE_BYTES_H
#define WEIR_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

// The unit of rows and of all state. It is the same on every machine, so state is saved word by word.
typedef union Word {
  int64_t integer;
  uint64_t bits;
  double real;
} Word;

// Not owned and not terminated.
typedef struct Bytes {
  const char *data;
  size_t size;
} Bytes;

// Never grows. A write that does not fit writes nothing and sets `overflowed`.
typedef struct Buffer {
  char *data;
  size_t size, capacity;
  bool overflowed;
} Buffer;

static inline int64_t min_i64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_i64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline uint64_t min_u64(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t max_u64(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }

static inline size_t words_for(size_t bytes) { return (bytes + sizeof(Word) - 1) / sizeof(Word); }

static inline void words_copy(Word *to, const Word *from, size_t count) { memcpy(to, from, count * sizeof(Word)); }

// `words_copy` for hot loops. Most rows are short, and two overlapping moves cost less than a call to memcpy.
static inline void words_copy_inline(Word *to, const Word *from, size_t count) {
  enum { MOVE = 4 };
  if (count >= MOVE && count <= 2 * MOVE) {
    words_copy(to, from, MOVE);
    words_copy(to + count - MOVE, from + count - MOVE, MOVE);
  } else {
    words_copy(to, from, count);
  }
}

static inline bool words_equal(const Word *a, const Word *b, size_t count) {
  uint64_t difference = 0;
  for (size_t i = 0; i < count; i++) difference |= a[i].bits ^ b[i].bits;
  return difference == 0;
}

static inline Bytes bytes_of(const char *text) { return (Bytes){text, strlen(text)}; }

static inline bool bytes_start_with(Bytes text, Bytes prefix) {
  return text.size >= prefix.size && (prefix.size == 0 || memcmp(text.data, prefix.data, prefix.size) == 0);
}

static inline bool bytes_equal(Bytes a, Bytes b) { return a.size == b.size && bytes_start_with(a, b); }

// Negative, zero or positive, by unsigned bytes.
static inline int bytes_compare(Bytes a, Bytes b) {
  int order = a.size && b.size ? memcmp(a.data, b.data, min_size(a.size, b.size)) : 0;
  return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline Bytes buffer_bytes(const Buffer *buffer) { return (Bytes){buffer->data, buffer->size}; }

static inline void buffer_truncate(Buffer *buffer, size_t size) {
  buffer->size = size;
  buffer->overflowed = false;
}

static inline void buffer_append(Buffer *buffer, Bytes bytes) {
  if (bytes.size > buffer->capacity - buffer->size) {
    buffer->overflowed = true;
  } else if (bytes.size) {
    memcpy(buffer->data + buffer->size, bytes.data, bytes.size);
    buffer->size += bytes.size;
  }
}

void buffer_print(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
