#ifndef WEIR_BASE_UTF8_H
#define WEIR_BASE_UTF8_H

#include "base/bytes.h"
#include "base/cxx.h"

// Quick for short text, which is mostly ASCII.
static inline bool utf8_is_valid(Bytes text) {
  unsigned seen = 0;
  for (size_t i = 0; i < text.size; i++) seen |= (unsigned char)text.data[i];
  return seen < 0x80 || cxx_is_utf8(text.data, text.size);
}

// The size in bytes of the first character of `text`, or 0 if that character is not valid UTF-8.
static inline size_t utf8_first_size(Bytes text) {
  for (size_t size = 1; size <= min_size(text.size, 4); size++) {
    if (cxx_is_utf8(text.data, size)) return size;
  }
  return 0;
}

#endif
