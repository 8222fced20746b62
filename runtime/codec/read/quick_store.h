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

// Short text is cut from two loads, with no call and no branch on its length, so 16 bytes must be readable.
ALWAYS_INLINE bool quick_store_string(const Field *field, Bytes text, Word *row) {
  if (text.size > field->max_bytes) return false;
  if (field->value_words > 2) {
    field_set_text(field, row, text);
    return true;
  }
  const char *mask = first_bytes_mask(text.size);
  Word *cell = row + field->at;
  uint64_t head = load_word(text.data) & load_word(mask), length = (uint64_t)text.size << 32;
  field_set_present(field, row);
  if (field->value_words == 2) {
    cell[1].bits = (load_word(text.data + 8) & load_word(mask + 8)) | length;
    cell[0].bits = head;
  } else {
    cell[0].bits = head | length;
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
