// The cases of `field_store` that need no conversion, for the loops that read most records. After false, the cell is
// undefined and `field_store` has the say.
#ifndef WEIR_CODEC_READ_QUICK_STORE_H
#define WEIR_CODEC_READ_QUICK_STORE_H

#include <math.h>

#include "row/text_cursor.h"
#include "row/value.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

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

// How text of one size becomes a cell of one or two words: by two loads, with no call and no branch on its size.
typedef struct TextCut {
  uint64_t head_mask, tail_mask, head_size, tail_size;
  size_t tail_at;
} TextCut;

ALWAYS_INLINE TextCut text_cut(const Field *field, size_t size) {
  const char *mask = first_bytes_mask(size);
  uint64_t stored_size = (uint64_t)size << 32;
  size_t tail_at = field->value_words - 1;
  return (TextCut){load_word(mask), load_word(mask + 8), tail_at ? 0 : stored_size, stored_size, tail_at};
}

// 16 bytes must be readable.
ALWAYS_INLINE void text_cut_store(TextCut cut, const char *text, Word *cell) {
  cell[cut.tail_at].bits = (load_word(text + 8) & cut.tail_mask) | cut.tail_size;
  cell[0].bits = (load_word(text) & cut.head_mask) | cut.head_size;
}

ALWAYS_INLINE bool quick_store_string(const Field *field, Bytes text, Word *row) {
  if (text.size > field->max_bytes) return false;
  if (field->value_words > 2) {
    field_set_text(field, row, text);
  } else {
    field_set_present(field, row);
    text_cut_store(text_cut(field, text.size), text.data, row + field->at);
  }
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
