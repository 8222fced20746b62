// Numbers in as few bytes as they need: seven bits in each, lowest first, with the top bit set on all but the last.
#ifndef WEIR_BASE_VARINT_H
#define WEIR_BASE_VARINT_H

#include "base/bytes.h"

enum { VARINT_MAX_BYTES = 10 };

// Writes `value`, and returns the end of what it wrote.
static inline char *varint_put(char *to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *to++ = (char)(value | 0x80);
  *to++ = (char)value;
  return to;
}

// Reads a varint from the front of `rest`, and advances `rest`. A truncated varint leaves `rest` empty.
static inline uint64_t varint_take(Bytes *rest) {
  uint64_t value = 0;
  for (unsigned shift = 0; rest->size && shift < 64; shift += 7) {
    unsigned char byte = (unsigned char)*rest->data++;
    rest->size--;
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

// Takes `size` bytes from the front of `rest`, or all of it if it is shorter.
static inline Bytes bytes_take(Bytes *rest, uint64_t size) {
  Bytes taken = {rest->data, size < rest->size ? (size_t)size : rest->size};
  *rest = (Bytes){rest->data + taken.size, rest->size - taken.size};
  return taken;
}

#endif
