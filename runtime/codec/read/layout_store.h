// How a step's value gets into a row, whether the tree or the stencil has found it.
#ifndef WEIR_CODEC_READ_LAYOUT_STORE_H
#define WEIR_CODEC_READ_LAYOUT_STORE_H

#include "codec/read/layout_step.h"
#include "codec/read/quick_store.h"

// `first` is the byte at `at`. After false, `step_take_msgpack` has the say.
ALWAYS_INLINE bool quick_store_msgpack(Action action, const Field *field, uint8_t first, const char *at, Word *row) {
  int64_t integer = 0;
  Bytes text = {at + 1, (size_t)first - TAG_SHORT_TEXT};
  if (action == ACTION_INTEGER) return packed_integer(first, at, &integer) && quick_store_integer(field, integer, row);
  if (action == ACTION_REAL) return first == TAG_DOUBLE && quick_store_real(field, packed_double(at), row);
  return action == ACTION_STRING && text.size < SHORT_TEXT_SIZES && quick_store_string(field, text, row);
}

static inline bool step_store(const LayoutStep *step, const Value *value, Word *row) {
  Fault unused;
  return binding_store(step->binding, row, value, &unused);
}

// Any scalar. Returns its end, or NULL.
__attribute__((noinline)) static const char *step_take_msgpack(const LayoutStep *step, Cursor value, Word *row) {
  Token token;
  if (value.at > value.end || packed_next(&value, &token) != SCAN_OK || token.kind != TOKEN_SCALAR) return NULL;
  return !step->binding || step_store(step, &token.value, row) ? value.at : NULL;
}

static inline bool step_supply(const LayoutStep *step, const Reader *reader, const Input *input, Word *row) {
  Value value = reader_meta(reader, step->binding->meta, input);
  return step_store(step, &value, row);
}

#endif
