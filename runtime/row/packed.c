#include "row/packed.h"

#include <math.h>
#include <msgpack/unpack_define.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "row/number_text.h"

// clang-format off
#define UNSIGNED(bytes) {UINT64_MAX >> (64 - 8 * (bytes)), 1, 64 - 8 * (bytes), 1}
#define SIGNED(bytes) {UINT64_MAX, 1, 64 - 8 * (bytes), 2}
#define EIGHT_FROM(n) n, (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7

const uint8_t packed_sizes[256] = {
    [0x00 ... 0x7f] = 1,
    [TAG_SHORT_TEXT] = EIGHT_FROM(1), EIGHT_FROM(9), EIGHT_FROM(17), EIGHT_FROM(25),
    [0xc0] = 1, [0xc2] = 1, [0xc3] = 1, [0xca] = 5, [TAG_DOUBLE] = 9,
    [0xcc] = 2, 3, 5, 9,
    [0xd0] = 2, 3, 5, 9,
    [0xe0 ... 0xff] = 1,
};

const PackedInteger packed_integers[256] = {
    [0x00 ... 0x7f] = {UINT64_MAX, 0, 56, 2},
    [0xcc] = UNSIGNED(1), UNSIGNED(2), UNSIGNED(4), UNSIGNED(8),
    [0xd0] = SIGNED(1), SIGNED(2), SIGNED(4), SIGNED(8),
    [0xe0 ... 0xff] = {UINT64_MAX, 0, 56, 2},
};
// clang-format on

// msgpack-c's parser, built from its template with callbacks that only fill in a token. Stopping it at the head of
// each list and map leaves nesting, and its limit, to the caller.

enum { PARSER_GOES_ON = 0, PARSER_IS_DONE = 1, PARSER_STOPS = -100 };

typedef char Unused;  // the object type that the parser's template requires

static int take_value(Token **token, Value value) {
  (*token)->kind = TOKEN_SCALAR;
  (*token)->value = value;
  return PARSER_GOES_ON;
}

static int take_head(Token **token, TokenKind kind, uint32_t count) {
  **token = token_of_head(kind, count);
  return PARSER_STOPS;
}

static int take_unsigned(Token **token, uint64_t number) {
  return take_value(token, (Value){number > INT64_MAX ? VALUE_UNSIGNED : VALUE_INTEGER, .integer = (int64_t)number});
}

// A sender may use the same extension type, so the text is checked to be a literal that is safe to write as JSON.
static bool is_literal(Bytes text) {
  Value number;
  if (!literal_has_digits(text))
    return number_from_text(text, &number) && number.kind == VALUE_REAL && !isfinite(number.real);
  if (number_scan(text.data, text.data + text.size, true, &number) != text.data + text.size) return false;
  return number.kind == VALUE_REAL && (text.size >= PACKED_NUMBER_BYTES || !isfinite(number.real));
}

// The first byte is the extension's type.
static int take_extension(Token **token, const char *data, uint32_t size) {
  if (size == 0) return MSGPACK_UNPACK_PARSE_ERROR;  // msgpack-c's 32-bit length has overflowed
  Bytes body = {data + 1, size - 1};
  if ((int8_t)data[0] == EXTENSION_LITERAL && is_literal(body)) {
    return take_value(token, (Value){VALUE_LITERAL, .text = body});
  }
  msgpack_object object = {.type = MSGPACK_OBJECT_EXT, .via.ext = {(int8_t)data[0], size - 1, data + 1}};
  msgpack_timestamp time;
  if (msgpack_object_to_timestamp(&object, &time) && time.tv_nsec < SECOND) {
    return take_value(token, (Value){VALUE_INSTANT, .instant = {time.tv_sec, time.tv_nsec}});
  }
  return take_value(token, (Value){VALUE_OTHER, .text = bytes_of("a msgpack extension")});
}

#define SCALAR_CALLBACK(name, Type, result) \
  static int on_##name(Token **token, Type read, Unused *unused) { return *unused = 0, (result); }
#define BYTES_CALLBACK(name, result)                                                                      \
  static int on_##name(Token **token, const char *all, const char *data, uint32_t size, Unused *unused) { \
    return *unused = 0, (result);                                                                         \
  }

SCALAR_CALLBACK(uint8, uint8_t, take_unsigned(token, read))
SCALAR_CALLBACK(uint16, uint16_t, take_unsigned(token, read))
SCALAR_CALLBACK(uint32, uint32_t, take_unsigned(token, read))
SCALAR_CALLBACK(uint64, uint64_t, take_unsigned(token, read))
SCALAR_CALLBACK(int8, int8_t, take_value(token, (Value){VALUE_INTEGER, .integer = read}))
SCALAR_CALLBACK(int16, int16_t, take_value(token, (Value){VALUE_INTEGER, .integer = read}))
SCALAR_CALLBACK(int32, int32_t, take_value(token, (Value){VALUE_INTEGER, .integer = read}))
SCALAR_CALLBACK(int64, int64_t, take_value(token, (Value){VALUE_INTEGER, .integer = read}))
SCALAR_CALLBACK(float, float, take_value(token, (Value){VALUE_REAL, .real = read}))
SCALAR_CALLBACK(double, double, take_value(token, (Value){VALUE_REAL, .real = read}))
SCALAR_CALLBACK(array, uint32_t, take_head(token, TOKEN_LIST, read))
SCALAR_CALLBACK(map, uint32_t, take_head(token, TOKEN_MAP, read))
BYTES_CALLBACK(str, take_value(token, (Value){VALUE_TEXT, .text = {size ? data : all, size}}))
BYTES_CALLBACK(bin, on_str(token, all, data, size, unused))
BYTES_CALLBACK(ext, take_extension(token, data, size))

static int on_nil(Token **token, Unused *unused) {
  return *unused = 0, take_value(token, (Value){.kind = VALUE_MISSING});
}
static int on_true(Token **token, Unused *unused) {
  return *unused = 0, take_value(token, (Value){VALUE_BOOL, .integer = 1});
}
static int on_false(Token **token, Unused *unused) {
  return *unused = 0, take_value(token, (Value){VALUE_BOOL, .integer = 0});
}
static Unused on_root(Token **token) { return 0; }
static int on_array_item(Token **token, const Unused *list, Unused item) { return PARSER_STOPS; }
static int on_map_item(Token **token, const Unused *map, Unused key, Unused item) { return PARSER_STOPS; }

#define msgpack_unpack_struct(name) struct Parser##name
#define msgpack_unpack_func(Result, name) static inline Result parser##name
#define msgpack_unpack_callback(name) on##name
#define msgpack_unpack_object Unused
#define msgpack_unpack_user Token *
#include <msgpack/unpack_template.h>

__attribute__((flatten)) Scan packed_parse(Cursor *cursor, Token *token) {
  struct Parser_context parser;
  parser.user = token;
  parser_init(&parser);
  size_t used = 0;
  int result = parser_execute(&parser, cursor->at, cursor_left(cursor), &used);
  cursor->at += used + (result == PARSER_STOPS);  // the parser stops on the head's last byte
  if (result == PARSER_IS_DONE || result == PARSER_STOPS) return SCAN_OK;
  token->count = parser.trail;
  return result == PARSER_GOES_ON ? SCAN_SHORT : SCAN_BAD;
}

// Small lists and maps are so common that their one-byte heads have a fast path.
static inline bool take_short_head(Cursor *cursor, uint64_t *children) {
  uint8_t first = cursor->at < cursor->end ? (uint8_t)*cursor->at : 0;
  if (first < TAG_SHORT_MAP || first >= TAG_SHORT_LIST + SHORT_COUNTS) return false;
  *children = (uint64_t)(first % SHORT_COUNTS) << (first < TAG_SHORT_LIST);
  cursor->at++;
  return true;
}

static inline bool take_sized_scalar(Cursor *cursor) {
  size_t size = cursor->at < cursor->end ? packed_sizes[(uint8_t)*cursor->at] : 0;
  if (size - 1 >= cursor_left(cursor)) return false;
  cursor->at += size;
  return true;
}

Scan packed_skip_any(Cursor *cursor, size_t depth_left) {
  uint64_t left = 0;
  if (!take_short_head(cursor, &left)) {
    Token token;
    Scan scan = packed_next(cursor, &token);
    if (scan != SCAN_OK || token.kind == TOKEN_SCALAR) return scan;
    left = token_children(&token);
  }
  if (depth_left == 0) return SCAN_DEEP;
  Cursor rest = *cursor;
  for (; left; left--) {
    if (take_sized_scalar(&rest)) continue;
    cursor->at = rest.at;
    Scan scan = packed_skip_any(cursor, depth_left - 1);
    if (scan != SCAN_OK) return scan;
    rest.at = cursor->at;
  }
  cursor->at = rest.at;
  return SCAN_OK;
}

const char *packed_end_of(Cursor values, uint64_t count) {
  for (uint64_t children = 0; count; count--) {
    if (take_sized_scalar(&values)) continue;
    if (!take_short_head(&values, &children)) {
      Cursor rest = values;
      Token token;
      if (packed_next(&rest, &token) != SCAN_OK) return values.end;
      values.at = rest.at;
      children = token_children(&token);
    }
    count += children;
  }
  return values.at;
}

char *packed_write_other(char *to, const Value *value) {
  msgpack_packer packer = {&to, packed_append};
  Bytes text = value->text;
  switch (value->kind) {
    case VALUE_TEXT:
      (utf8_is_valid(text) ? msgpack_pack_str : msgpack_pack_bin)(&packer, text.size);
      break;
    case VALUE_LITERAL:
      msgpack_pack_ext(&packer, text.size, EXTENSION_LITERAL);
      break;
    case VALUE_PACKED:
      break;
    case VALUE_UNSIGNED:
      msgpack_pack_uint64(&packer, (uint64_t)value->integer);
      return to;
    case VALUE_INSTANT:
      msgpack_pack_timestamp(&packer, &(msgpack_timestamp){value->instant.seconds, value->instant.nanoseconds});
      return to;
    default:
      msgpack_pack_nil(&packer);
      return to;
  }
  if (text.size) memmove(to, text.data, text.size);  // a cell may be stored back onto itself
  return to + text.size;
}

size_t packed_size(const Value *value) {
  char room[2 * PACKED_NUMBER_BYTES], *to = room;
  msgpack_packer packer = {&to, packed_append};
  if (value->kind == VALUE_TEXT) {
    (utf8_is_valid(value->text) ? msgpack_pack_str : msgpack_pack_bin)(&packer, value->text.size);
  } else if (value->kind == VALUE_LITERAL) {
    msgpack_pack_ext(&packer, value->text.size, EXTENSION_LITERAL);
  } else if (value->kind != VALUE_PACKED) {
    return (size_t)(packed_write(room, value) - room);
  }
  return (size_t)(to - room) + value->text.size;
}

char *packed_write_text_head(char *to, size_t size) {
  msgpack_pack_str(&(msgpack_packer){&to, packed_append}, size);
  return to;
}

char *packed_write_head(char *to, TokenKind kind, size_t count) {
  (kind == TOKEN_MAP ? msgpack_pack_map : msgpack_pack_array)(&(msgpack_packer){&to, packed_append}, count);
  return to;
}

char *packed_write_head_before(char *end, TokenKind kind, size_t count) {
  char head[PACKED_HEAD_BYTES];
  size_t size = (size_t)(packed_write_head(head, kind, count) - head);
  return memcpy(end - size, head, size);
}

// A quick test that may give false positives: looks for the literal's type byte after an extension's head, which has
// one, two, three or five bytes.
static bool may_have_literal(Bytes packed) {
  enum { EXTENSION_8 = 0xc7, EXTENSION_16, EXTENSION_32, FIXED_EXTENSION_1 = 0xd4, FIXED_EXTENSION_16 = 0xd8 };
  const uint8_t *start = (const uint8_t *)packed.data, *end = start + packed.size;
  for (const uint8_t *at = start; (at = memchr(at, EXTENSION_LITERAL, (size_t)(end - at))); at++) {
    ptrdiff_t before = at - start;
    if (before >= 1 && at[-1] >= FIXED_EXTENSION_1 && at[-1] <= FIXED_EXTENSION_16) return true;
    if ((before >= 2 && at[-2] == EXTENSION_8) || (before >= 3 && at[-3] == EXTENSION_16) ||
        (before >= 5 && at[-5] == EXTENSION_32))
      return true;
  }
  return false;
}

char *packed_export(char *to, Bytes packed) {
  if (!may_have_literal(packed)) return mempcpy(to, packed.data, packed.size);
  Cursor rest = cursor_of(packed);
  Token token;
  for (const char *start = rest.at; packed_next(&rest, &token) == SCAN_OK; start = rest.at) {
    if (token.value.kind == VALUE_LITERAL) {
      Value number = value_of_literal(token.value.text);
      to = packed_write(to, &number);
    } else {
      to = mempcpy(to, start, (size_t)(rest.at - start));
    }
  }
  return to;
}

char *packed_write_wide_head(char *to, TokenKind kind, size_t count) {
  uint32_t big_endian = htobe32((uint32_t)count);
  *to = kind == TOKEN_MAP ? '\xdf' : '\xdd';
  return mempcpy(to + 1, &big_endian, sizeof big_endian);
}
