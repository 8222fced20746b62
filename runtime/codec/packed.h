// msgpack, one token at a time, without allocating. Every nested record passes through this form, whatever format it
// came in, so that fields are found in one way.
#ifndef WEIR_CODEC_PACKED_H
#define WEIR_CODEC_PACKED_H

#include <msgpack.h>

#include "row/text_cursor.h"
#include "row/value.h"

// Reading ------------------------------------------------------------------------------------------------------------

typedef enum TokenKind { TOKEN_SCALAR, TOKEN_LIST, TOKEN_MAP } TokenKind;

// A scalar, or the head of a list or map, whose `value` is then a VALUE_OTHER.
typedef struct Token {
  TokenKind kind;
  uint32_t count;  // items or pairs that follow; after SCAN_SHORT, the bytes that the token wants from the cursor on
  Value value;
} Token;

typedef enum Scan { SCAN_OK, SCAN_SHORT, SCAN_BAD, SCAN_DEEP } Scan;

Scan packed_next(Cursor *cursor, Token *token);

// The values that follow a token and belong to it.
static inline uint64_t token_children(const Token *token) {
  return token->kind == TOKEN_SCALAR ? 0 : (uint64_t)token->count * (token->kind == TOKEN_MAP ? 2 : 1);
}

// Moves past one value in which lists and maps nest at most `depth_left` deep.
Scan packed_skip(Cursor *cursor, size_t depth_left);

// Moves past one value that is known to be sound, and gives its first token.
Token packed_take(Cursor *cursor);

// Writing ------------------------------------------------------------------------------------------------------------

enum { PACKED_HEAD_BYTES = 5, PACKED_NUMBER_BYTES = 9 };

static inline int packed_append(void *to, const char *data, size_t size) {
  *(char **)to = mempcpy(*(char **)to, data, size);
  return 0;
}

// Each of these trusts that there is room, and returns the end.

__attribute__((flatten)) static inline char *packed_write(char *to, const Value *value) {
  msgpack_packer packer = {&to, packed_append};
  if (value->kind == VALUE_INTEGER) {
    msgpack_pack_int64(&packer, value->integer);
  } else if (value->kind == VALUE_REAL) {
    msgpack_pack_double(&packer, value->real);
  } else if (value->kind == VALUE_TEXT) {
    msgpack_pack_str(&packer, value->text.size);
    msgpack_pack_str_body(&packer, value->text.data, value->text.size);
  } else if (value->kind == VALUE_UNSIGNED) {
    msgpack_pack_uint64(&packer, (uint64_t)value->integer);
  } else if (value->kind == VALUE_BOOL) {
    (value->integer ? msgpack_pack_true : msgpack_pack_false)(&packer);
  } else {
    msgpack_pack_nil(&packer);
  }
  return to;
}

char *packed_write_binary(char *to, Bytes bytes);
char *packed_write_map_head(char *to, size_t count);

// A head of PACKED_HEAD_BYTES whatever the count, so that it can be written again once that is known.
char *packed_write_wide_head(char *to, TokenKind kind, size_t count);

#endif
