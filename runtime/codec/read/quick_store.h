// The cases of `field_store` that need no conversion, for the loops that read most records. They leave an optional
// field's flag to the caller. If one returns false, the cell is undefined and the caller must use `field_store`.
#ifndef WEIR_CODEC_READ_QUICK_STORE_H
#define WEIR_CODEC_READ_QUICK_STORE_H

#include <math.h>

#include "row/text_cursor.h"
#include "row/value.h"

// Stores a number in an int, a float, or a time with the given `unit`.
ALWAYS_INLINE bool quick_store_number(Type type, int64_t unit, const Value *number, Word *cell) {
  if (number->kind == VALUE_INTEGER) {
    if (type == TYPE_TIME) return !__builtin_mul_overflow(number->integer, unit, &cell->integer);
    *cell = type == TYPE_INT ? (Word){.integer = number->integer} : (Word){.real = (double)number->integer};
    return true;
  }
  if (number->kind != VALUE_REAL || type == TYPE_INT || !isfinite(number->real)) return false;
  if (type == TYPE_TIME) return time_of_real(number->real, unit, &cell->integer);
  cell->real = number->real;
  return true;
}

// Short text is copied by whole words under a mask, with no call and no branch on its size.

// Stores text in a cell of one or two words. 16 bytes must be readable at `text.data`.
ALWAYS_INLINE bool quick_store_code(const Field *field, Bytes text, Word *row) {
  if (text.size > field->max_bytes) return false;
  const char *mask = first_bytes_mask(text.size);
  Word *cell = row + field->at, *last = cell + field->value_words - 1;
  last->bits = load_word(text.data + 8) & load_word(mask + 8);
  cell->bits = load_word(text.data) & load_word(mask);
  uint32_t size = (uint32_t)text.size;
  memcpy((char *)last + sizeof size, &size, sizeof size);
  return true;
}

// Stores text in a string cell of any size. 32 bytes must be readable at `text.data`.
ALWAYS_INLINE bool quick_store_string(const Field *field, Bytes text, Word *row) {
  enum { MASKED_WORDS = 4 };
  Word *cell = row + field->at;
  size_t last = field->value_words - 1;
  if (last < 2) return quick_store_code(field, text, row);
  if (text.size > field->max_bytes) return false;
  if (text.size > MASKED_WORDS * sizeof(Word)) return field_set_text(field, row, text), true;
  const char *mask = first_bytes_mask(text.size);
  if (last >= MASKED_WORDS) memset(cell + MASKED_WORDS, 0, (last + 1 - MASKED_WORDS) * sizeof(Word));
#pragma GCC unroll 4
  for (size_t i = 0; i < MASKED_WORDS; i++) {
    if (i < 3 || last > 2) cell[i].bits = load_word(text.data + i * sizeof(Word)) & load_word(mask + i * sizeof(Word));
  }
  cell[last].bits |= (uint64_t)text.size << 32;
  return true;
}

#endif
