// The JSON parser. It writes msgpack as it goes and keeps no index, so it needs no memory but its output.
#include "codec/json.h"
#include "codec/read/json_scalar.h"
#include "row/packed.h"

typedef struct Parser {
  const char *at, *end;
  char *to, *limit;
} Parser;

static inline bool has_room(const Parser *parser, size_t bytes) {
  return bytes <= (size_t)(parser->limit - parser->to);
}

// The next byte that is no space, or zero at the end.
ALWAYS_INLINE char peek(Parser *parser) {
  if (__builtin_expect(parser->at < parser->end && (unsigned char)*parser->at > ' ', 1)) return *parser->at;
  for (; parser->at < parser->end; parser->at++) {
    if (!is_space(*parser->at)) return *parser->at;
  }
  return 0;
}

static inline JsonStatus unexpected(const Parser *parser) {
  return parser->at == parser->end ? JSON_CUT_SHORT : JSON_BAD_SYNTAX;
}

// A string, list or map is written after a head of one byte. If its size turns out to need a longer head, its contents
// are moved to make room.
static JsonStatus widen_head(Parser *parser, char *head, Bytes wide) {
  if (!has_room(parser, wide.size - 1)) return JSON_NO_ROOM;
  memmove(head + wide.size, head + 1, (size_t)(parser->to - head - 1));
  memcpy(head, wide.data, wide.size);
  parser->to += wide.size - 1;
  return JSON_OK;
}

// Strings ------------------------------------------------------------------------------------------------------------

static bool read_hex(Cursor *text, uint32_t *code) {
  *code = 0;
  for (int i = 0; i < 4; i++, text->at++) {
    char c = lower_case(cursor_peek(text));
    if (!is_digit(c) && (c < 'a' || c > 'f')) return false;
    *code = *code * 16 + (uint32_t)(is_digit(c) ? c - '0' : c - 'a' + 10);
  }
  return true;
}

// Reads what follows a backslash. A character past U+FFFF is written as two escapes, a high and a low surrogate.
static bool read_escape(Cursor *text, uint32_t *code) {
  enum { HIGH = 0xd800, LOW = 0xdc00, SURROGATES = 0x400 };
  static const char names[] = "\"\\/bfnrt", named[] = "\"\\/\b\f\n\r\t";
  const char *name = memchr(names, cursor_peek(text), sizeof names - 1);
  if (name) {
    *code = (uint32_t)named[name - names];
    text->at++;
    return true;
  }
  if (!cursor_take(text, 'u') || !read_hex(text, code)) return false;
  if (*code - HIGH >= 2 * SURROGATES) return true;
  uint32_t low = 0;
  if (!cursor_take(text, '\\') || !cursor_take(text, 'u') || !read_hex(text, &low)) return false;
  if (*code >= LOW || low - LOW >= SURROGATES) return false;
  *code = 0x10000 + (*code - HIGH) * SURROGATES + (low - LOW);
  return true;
}

static JsonStatus unescape(Parser *parser) {
  static const uint8_t first_bits[] = {0, 0, 0xc0, 0xe0, 0xf0};
  Cursor text = {parser->at + 1, parser->end};
  uint32_t code = 0;
  if (!read_escape(&text, &code)) return text.at == text.end ? JSON_CUT_SHORT : JSON_BAD_STRING;
  size_t size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  if (!has_room(parser, size)) return JSON_NO_ROOM;
  for (size_t i = size - 1; i > 0; i--, code >>= 6) parser->to[i] = (char)(0x80 | (code & 0x3f));
  *parser->to = (char)(first_bits[size] | code);
  parser->to += size;
  parser->at = text.at;
  return JSON_OK;
}

// Copies up to the next quote, backslash or control character, or until the input or the output ends. Returns the bytes
// ORed together, perhaps with a few that follow them.
static inline uint64_t copy_plain_text(Parser *parser) {
  const char *at = parser->at, *stop = at + min_size((size_t)(parser->end - at), (size_t)(parser->limit - parser->to));
  char *to = parser->to;
  uint64_t seen = 0, specials = 0;
  while (!specials && stop - at >= 8) {
    uint64_t word = load_text_word(at);
    memcpy(to, at, 8);
    seen |= word;
    specials = json_special_bytes(word);
    size_t plain = specials ? first_marked(specials) : 8;
    at += plain;
    to += plain;
  }
  for (; !specials && at < stop && !json_is_special(*at); at++) seen |= (uint8_t)(*to++ = *at);
  parser->at = at;
  parser->to = to;
  return seen;
}

__attribute__((noinline)) static JsonStatus parse_any_string(Parser *parser) {
  if (!has_room(parser, 1)) return JSON_NO_ROOM;
  char *head = parser->to++;
  parser->at++;
  uint64_t seen = copy_plain_text(parser);
  for (; parser->at == parser->end || *parser->at != '"'; seen |= copy_plain_text(parser)) {
    if (parser->at == parser->end) return JSON_CUT_SHORT;
    if (*parser->at != '\\') return json_is_special(*parser->at) ? JSON_BAD_STRING : JSON_NO_ROOM;
    JsonStatus status = unescape(parser);
    if (status != JSON_OK) return status;
  }
  parser->at++;
  size_t size = (size_t)(parser->to - head - 1);
  if ((seen & EACH_BYTE(0x80)) && !cxx_is_utf8(head + 1, size)) return JSON_BAD_UTF8;
  *head = (char)(TAG_SHORT_TEXT + size);
  if (size < SHORT_TEXT_SIZES) return JSON_OK;
  char wide[PACKED_HEAD_BYTES];
  return widen_head(parser, head, text_between(wide, packed_write_text_head(wide, size)));
}

// Calls a function on a copy of the parser. The original's address then never escapes, so it can stay in registers.
#define ON_COPY(parser, function, ...)                   \
  ({                                                     \
    Parser copy = *(parser);                             \
    JsonStatus outcome = function(&copy, ##__VA_ARGS__); \
    (parser)->at = copy.at;                              \
    (parser)->to = copy.to;                              \
    outcome;                                             \
  })

ALWAYS_INLINE JsonStatus parse_string(Parser *parser) {
  if (parser->end - parser->at > SHORT_TEXT_SIZES && has_room(parser, 1 + SHORT_TEXT_SIZES)) {
    size_t size = json_copy_plain(parser->to + 1, parser->at + 1);
    if (size < SHORT_TEXT_SIZES && parser->at[1 + size] == '"') {
      *parser->to = (char)(TAG_SHORT_TEXT + size);
      parser->to += 1 + size;
      parser->at += 2 + size;
      return JSON_OK;
    }
  }
  return ON_COPY(parser, parse_any_string);
}

// Other values -------------------------------------------------------------------------------------------------------

__attribute__((noinline)) static JsonStatus put_near_limit(Parser *parser, Value value) {
  if (!has_room(parser, packed_size(&value))) return JSON_NO_ROOM;
  parser->to = packed_write(parser->to, &value);
  return JSON_OK;
}

ALWAYS_INLINE JsonStatus parse_atom(Parser *parser) {
  Value value;
  const char *after = json_atom(parser->at, parser->end, &value);
  if (!after || (after < parser->end && !json_ends_atom(*after))) {
    return parser->at == parser->end || json_ends_atom(*parser->at) ? unexpected(parser) : JSON_BAD_ATOM;
  }
  parser->at = after;
  if (value.kind == VALUE_LITERAL || !has_room(parser, PACKED_NUMBER_BYTES))
    return ON_COPY(parser, put_near_limit, value);
  parser->to = packed_write(parser->to, &value);
  return JSON_OK;
}

static JsonStatus parse_container(Parser *parser, size_t depth_left);

ALWAYS_INLINE JsonStatus parse_value(Parser *parser, size_t depth_left) {
  char first = peek(parser);
  if (first == '"') return parse_string(parser);
  return first == '{' || first == '[' ? ON_COPY(parser, parse_container, depth_left) : parse_atom(parser);
}

ALWAYS_INLINE JsonStatus parse_key(Parser *parser) {
  if (peek(parser) != '"') return unexpected(parser);
  JsonStatus status = parse_string(parser);
  if (status != JSON_OK) return status;
  if (peek(parser) != ':') return unexpected(parser);
  parser->at++;
  return JSON_OK;
}

ALWAYS_INLINE JsonStatus parse_items(Parser *parser, size_t depth_left) {
  if (depth_left == 0) return JSON_TOO_DEEP;
  if (!has_room(parser, 1)) return JSON_NO_ROOM;
  bool is_map = *parser->at++ == '{';
  char *head = parser->to++, closer = is_map ? '}' : ']';
  size_t count = 0;
  for (; peek(parser) != closer; count++) {
    if (count && peek(parser) != ',') return unexpected(parser);
    parser->at += count > 0;
    JsonStatus status = is_map ? parse_key(parser) : JSON_OK;
    if (status == JSON_OK) status = parse_value(parser, depth_left - 1);
    if (status != JSON_OK) return status;
  }
  parser->at++;
  *head = (char)((is_map ? TAG_SHORT_MAP : TAG_SHORT_LIST) + count);
  if (count < SHORT_COUNTS) return JSON_OK;
  char wide[PACKED_HEAD_BYTES];
  return ON_COPY(parser, widen_head, head,
                 text_between(wide, packed_write_head(wide, is_map ? TOKEN_MAP : TOKEN_LIST, count)));
}

static JsonStatus parse_container(Parser *parser, size_t depth_left) {
  return ON_COPY(parser, parse_items, depth_left);
}

JsonStatus json_parse(Cursor *text, Buffer *out, size_t depth_limit) {
  Parser parser = {text->at, text->end, out->data + out->size, out->data + out->capacity};
  JsonStatus status = parse_value(&parser, depth_limit);
  text->at = parser.at;
  if (status == JSON_OK) out->size = (size_t)(parser.to - out->data);
  return status;
}

bool json_explain(JsonStatus status, Cursor text, size_t depth_limit, Fault *fault) {
  const char *start = text.at;
  switch (status) {
    case JSON_CUT_SHORT:
      return fault_set(fault, REASON_MALFORMED, "bad JSON: it is cut short, or lacks a closing quote or bracket");
    case JSON_BAD_ATOM:
      while (text.at < text.end && !json_ends_atom(*text.at)) text.at++;
      return fault_set(fault, REASON_MALFORMED, "bad JSON: `%.*s` is no value", EXCERPT(text_between(start, text.at)));
    case JSON_BAD_STRING:
      return fault_set(fault, REASON_MALFORMED, "bad JSON: a string has a wrong escape or a bare control character");
    case JSON_BAD_UTF8:
      return fault_set(fault, REASON_MALFORMED, "the JSON is not UTF-8");
    case JSON_TOO_DEEP:
      return fault_set(fault, REASON_MALFORMED, "the JSON nests more than %zu deep; raise `depth` in weir.limits",
                       depth_limit);
    case JSON_NO_ROOM:
      return fault_set(fault, REASON_RANGE, "the JSON is too long; raise `message` in weir.limits");
    default:
      return fault_set(fault, REASON_MALFORMED, "bad JSON: a comma, colon, quote or bracket is missing or misplaced");
  }
}

bool json_to_packed(Bytes json, Buffer *out, size_t depth_limit, Fault *fault) {
  Cursor text = cursor_of(text_trim(text_without_nuls(json)));
  size_t start = out->size;
  JsonStatus status = json_parse(&text, out, depth_limit);
  if (status == JSON_OK && text.at < text.end) {
    out->size = start;
    return fault_set(fault, REASON_MALFORMED, "bad JSON: `%.*s` follows the value",
                     EXCERPT(text_trim(text_between(text.at, text.end))));
  }
  return status == JSON_OK || json_explain(status, text, depth_limit, fault);
}
