// The cases of `field_store` that need no conversion, for the loops that read most records. After false, the cell is
// undefined and `field_store` has the say.
#ifndef WEIR_CODEC_READ_QUICK_STORE_H
#define WEIR_CODEC_READ_QUICK_STORE_H

#include <math.h>

#include "row/text_cursor.h"
#include "row/value.h"

// Into an int, whose unit is 1, or a time.
ALWAYS_INLINE bool quick_store_integer(const Field *field, int64_t integer, Word *row) {
  field_set_present(field, row);
  return !__builtin_mul_overflow(integer, field->unit, &row[field->at].integer);
}

ALWAYS_INLINE bool quick_store_real(const Field *field, double real, Word *row) {
  field_set_present(field, row);
  row[field->at].real = real;
  return isfinite(real);
}

// Short text is copied by whole words under a mask, with no call and no branch on its size. 32 bytes must be readable.
ALWAYS_INLINE bool quick_store_string(const Field *field, Bytes text, Word *row) {
  enum { MASKED_WORDS = 4 };
  Word *cell = row + field->at;
  size_t last = field->value_words - 1;
  if (text.size > field->max_bytes) return false;
  if (last > 1 && text.size > MASKED_WORDS * sizeof(Word)) return field_set_text(field, row, text), true;
  const char *mask = first_bytes_mask(text.size);
  cell[last].bits = 0;
  for (size_t i = MASKED_WORDS; i < last; i++) cell[i].bits = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < MASKED_WORDS; i++) {
    cell[i].bits = load_word(text.data + i * sizeof(Word)) & load_word(mask + i * sizeof(Word));
    if (i == last) break;
  }
  cell[last].bits |= (uint64_t)text.size << 32;
  field_set_present(field, row);
  return true;
}

// `number` is what `number_scan` gave, and the field an int, a float or a time.
ALWAYS_INLINE bool quick_store_number(const Field *field, bool is_float, const Value *number, Word *row) {
  if (number->kind == VALUE_REAL) return is_float && quick_store_real(field, number->real, row);
  if (number->kind != VALUE_INTEGER) return false;
  return is_float ? quick_store_real(field, (double)number->integer, row)
                  : quick_store_integer(field, number->integer, row);
}

#endif
