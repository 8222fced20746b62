// msgpack, one token at a time, without allocating. An `any` holds this form, and the JSON parser writes it, so that
// the same code walks all nested values.
#ifndef WEIR_ROW_PACKED_H
#define WEIR_ROW_PACKED_H

#include <endian.h>
#include <msgpack.h>

#include "row/number_text.h"

// Reading ------------------------------------------------------------------------------------------------------------

typedef enum TokenKind { TOKEN_SCALAR, TOKEN_LIST, TOKEN_MAP } TokenKind;

// A scalar, or the head of a list or map, whose `value` is then a VALUE_OTHER.
typedef struct Token {
  TokenKind kind;
  uint32_t count;  // items or pairs that follow; after SCAN_SHORT, the bytes that the token needs from the cursor on
  Value value;
} Token;

static inline Token token_of_head(TokenKind kind, uint32_t count) {
  return (Token){kind, count, {VALUE_OTHER, .text = kind == TOKEN_MAP ? bytes_of("a map") : bytes_of("a list")}};
}

typedef enum Scan { SCAN_OK, SCAN_SHORT, SCAN_BAD, SCAN_DEEP } Scan;

enum { PACKED_HEAD_BYTES = 5, PACKED_NUMBER_BYTES = 9 };

// Greater than any `depth` that weir.limits accepts, yet small enough for recursion on the C stack.
enum { PACKED_MAX_DEPTH = 1024 };

// The extension that holds a VALUE_LITERAL. Its type number is in msgpack's reserved range, and it never leaves weir:
// see `packed_export`.
enum { EXTENSION_LITERAL = -100 };

enum {
  TAG_SHORT_MAP = 0x80,
  TAG_SHORT_LIST = 0x90,
  SHORT_COUNTS = 16,  // of a list or map whose head is one byte
  TAG_SHORT_TEXT = 0xa0,
  SHORT_TEXT_SIZES = 32,
  TAG_DOUBLE = 0xcb,
  TAG_TRUE = 0xc3,  // false is one less
  TAG_TEXT_8 = 0xd9,
};

// Two tables indexed by a value's first byte, so that values of varying width cause no branch mispredictions.
// `packed_sizes` has the size of the whole scalar, or 0 if the first byte does not determine it. It is a table of its
// own because finding the next record has to wait for this load.
extern const uint8_t packed_sizes[256] __attribute__((visibility("hidden")));

// How to get an integer from the eight bytes at `offset`.
typedef struct PackedInteger {
  uint64_t mask;  // of the bits that stay after a signed shift
  uint8_t offset, shift;
  uint8_t kind;  // 0 for what is no integer, 1 for an unsigned one, 2 for a signed one
} PackedInteger;

extern const PackedInteger packed_integers[256] __attribute__((visibility("hidden")));

// Both need PACKED_NUMBER_BYTES readable bytes. `packed_integer` is false unless the value is an integer that fits
// int64.
static inline bool packed_integer(uint8_t first, const char *at, int64_t *integer) {
  const PackedInteger *tag = &packed_integers[first];
  int64_t bits = (int64_t)be64toh(load_word(at + tag->offset));
  *integer = (int64_t)((uint64_t)(bits >> tag->shift) & tag->mask);
  return tag->kind > (*integer < 0);
}

static inline double packed_double(const char *at) { return (Word){.bits = be64toh(load_word(at + 1))}.real; }

// Reads any token, through msgpack-c.
Scan packed_parse(Cursor *cursor, Token *token);

// The same, and quicker for the few kinds that make up most of a record.
static inline __attribute__((always_inline)) Scan packed_next(Cursor *cursor, Token *token) {
  const char *at = cursor->at;
  size_t left = cursor_left(cursor);
  if (left == 0) return packed_parse(cursor, token);
  uint8_t first = (uint8_t)*at;
  size_t text_size = (size_t)first - TAG_SHORT_TEXT;
  token->kind = TOKEN_SCALAR;
  if (text_size < SHORT_TEXT_SIZES && text_size < left) {
    token->value = (Value){VALUE_TEXT, .text = {at + 1, text_size}};
  } else if (left >= PACKED_NUMBER_BYTES && first == TAG_DOUBLE) {
    token->value = (Value){VALUE_REAL, .real = packed_double(at)};
  } else if (left >= PACKED_NUMBER_BYTES && packed_integer(first, at, &token->value.integer)) {
    token->value.kind = VALUE_INTEGER;
  } else if (first >= TAG_SHORT_MAP && first < TAG_SHORT_LIST + SHORT_COUNTS) {
    *token = token_of_head(first < TAG_SHORT_LIST ? TOKEN_MAP : TOKEN_LIST, first % SHORT_COUNTS);
    cursor->at++;
  } else if ((first | 1) == TAG_TRUE) {
    token->value = (Value){VALUE_BOOL, .integer = first & 1};
  } else if (first == TAG_TEXT_8 && left >= 2 && (uint8_t)at[1] <= left - 2) {
    token->value = (Value){VALUE_TEXT, .text = {at + 2, (uint8_t)at[1]}};
    cursor->at += 2 + token->value.text.size;
  } else {
    return packed_parse(cursor, token);
  }
  cursor->at += packed_sizes[first];
  return SCAN_OK;
}

// The values that follow a token and belong to it.
static inline uint64_t token_children(const Token *token) {
  return token->kind == TOKEN_SCALAR ? 0 : (uint64_t)token->count * (token->kind == TOKEN_MAP ? 2 : 1);
}

// Moves past one value in which lists and maps nest at most `depth_left` deep.
Scan packed_skip_any(Cursor *cursor, size_t depth_left);

static inline Scan packed_skip(Cursor *cursor, size_t depth_left) {
  size_t size = cursor->at < cursor->end ? packed_sizes[(uint8_t)*cursor->at] : 0;
  if (size == 0 || size > cursor_left(cursor)) return packed_skip_any(cursor, depth_left);
  cursor->at += size;
  return SCAN_OK;
}

// The end of the next `count` values, which must be valid msgpack.
const char *packed_end_of(Cursor values, uint64_t count);

// Moves past one value, which must be valid msgpack.
static inline void packed_pass(Cursor *cursor) {
  size_t size = packed_sizes[(uint8_t)*cursor->at];
  cursor->at = size ? cursor->at + size : packed_end_of(*cursor, 1);
}

// Like `packed_pass`, and returns the value's first token.
static inline Token packed_take(Cursor *cursor) {
  Token first = {0};
  packed_next(cursor, &first);
  if (first.kind != TOKEN_SCALAR) cursor->at = packed_end_of(*cursor, token_children(&first));
  return first;
}

// Moves past text of up to 31 bytes, which is what nearly every key is. The value must be valid msgpack. False if it is
// not such a text.
static inline bool packed_take_short_text(Cursor *cursor, Bytes *text) {
  *text = (Bytes){cursor->at + 1, (size_t)(uint8_t)*cursor->at - TAG_SHORT_TEXT};
  if (text->size >= SHORT_TEXT_SIZES) return false;
  cursor->at = text->data + text->size;
  return true;
}

// Writing ------------------------------------------------------------------------------------------------------------

static inline int packed_append(void *to, const char *data, size_t size) {
  *(char **)to = mempcpy(*(char **)to, data, size);
  return 0;
}

// The bytes that `packed_write` gives.
size_t packed_size(const Value *value);

// The writers below assume that there is room, and return the end of what they wrote.

// The out-of-line part of `packed_write`, for all but integers, floats and booleans.
char *packed_write_other(char *to, const Value *value);

// Text that is not UTF-8 goes as `bin`, since readers refuse it as a `str`. A VALUE_OTHER is nil.
__attribute__((flatten)) static inline char *packed_write(char *to, const Value *value) {
  msgpack_packer packer = {&to, packed_append};
  if (value->kind == VALUE_INTEGER) {
    msgpack_pack_int64(&packer, value->integer);
  } else if (value->kind == VALUE_REAL) {
    msgpack_pack_double(&packer, value->real);
  } else if (value->kind == VALUE_BOOL) {
    (value->integer ? msgpack_pack_true : msgpack_pack_false)(&packer);
  } else {
    Value copy = *value;  // so that the caller's value can stay in registers
    return packed_write_other(to, &copy);
  }
  return to;
}

char *packed_write_text_head(char *to, size_t size);
char *packed_write_head(char *to, TokenKind kind, size_t count);

// Writes a head that ends at `end`, once the count of what follows it is known. Returns its start.
char *packed_write_head_before(char *end, TokenKind kind, size_t count);

// Copies valid msgpack for another program to read: each literal becomes `value_of_literal`, which is never longer.
char *packed_export(char *to, Bytes packed);

// A head of PACKED_HEAD_BYTES whatever the count, so that it can be overwritten once the count is known.
char *packed_write_wide_head(char *to, TokenKind kind, size_t count);

#endif
