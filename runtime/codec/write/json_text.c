#include "codec/write/json_text.h"

#include <assert.h>
#include <math.h>

#include "base/utf8.h"
#include "codec/codec.h"
#include "codec/read/json_scalar.h"
#include "row/packed.h"
#include "row/time_text.h"

static inline char *put_byte(char *to, unsigned char byte) {
  static const char named[] = "\"\\\n\r\t", names[] = "\"\\nrt", hex[] = "0123456789abcdef";
  if (byte >= ' ' && byte != '"' && byte != '\\') {
    *to = (char)byte;
    return to + 1;
  }
  const char *found = memchr(named, byte, sizeof named - 1);
  if (found) return mempcpy(to, (char[]){'\\', names[found - named]}, 2);
  return mempcpy(to, (char[]){'\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 15]}, JSON_TEXT_GROWTH);
}

char *json_put_string(char *to, Bytes text) {
  uint64_t seen = 0;
  Cursor rest = cursor_of(text);
  *to++ = '"';
  for (; cursor_left(&rest) >= 8 && !json_special_bytes(load_word(rest.at)); rest.at += 8) {
    seen |= load_word(rest.at);
    to = mempcpy(to, rest.at, 8);
  }
  for (; rest.at < rest.end; rest.at++) {
    seen |= (unsigned char)*rest.at;
    to = put_byte(to, (unsigned char)*rest.at);
  }
  *to++ = '"';
  return !(seen & EACH_BYTE(0x80)) || cxx_is_utf8(text.data, text.size) ? to : NULL;
}

char *json_put_scalar(char *to, const Value *value) {
  if (value->kind == VALUE_INTEGER) return cxx_write_integer(to, value->integer);
  if (value->kind == VALUE_REAL && isfinite(value->real)) return number_write_real(to, value->real);
  if (value->kind == VALUE_BOOL) return stpcpy(to, value->integer ? "true" : "false");
  if (value->kind == VALUE_UNSIGNED) {
    to = cxx_write_integer(to, (int64_t)((uint64_t)value->integer / 10));
    return cxx_write_integer(to, (int64_t)((uint64_t)value->integer % 10));
  }
  int64_t time = 0;
  if (value->kind != VALUE_INSTANT || !instant_to_time(value->instant, &time)) return stpcpy(to, "null");
  return stpcpy(time_write(stpcpy(to, "\""), time), "\"");
}

void json_write_text(Buffer *out, Bytes text) {
  buffer_append(out, bytes_of("\""));
  for (Cursor rest = cursor_of(text); rest.at < rest.end && !out->overflowed;) {
    char escaped[JSON_TEXT_GROWTH];
    size_t size = (unsigned char)*rest.at < 0x80 ? 1 : utf8_first_size(text_between(rest.at, rest.end));
    if (size == 1) {
      buffer_append(out, text_between(escaped, put_byte(escaped, (unsigned char)*rest.at)));
    } else {
      buffer_append(out, size ? (Bytes){rest.at, size} : bytes_of("\uFFFD"));
    }
    rest.at += max_size(size, 1);
  }
  buffer_append(out, bytes_of("\""));
}

static bool write_text(Buffer *out, Bytes text) {
  bool surely_fits = (uint64_t)text.size * JSON_TEXT_GROWTH + 2 <= out->capacity - out->size;
  const char *end = surely_fits ? json_put_string(out->data + out->size, text) : NULL;
  if (end) {
    out->size = (size_t)(end - out->data);
    return true;
  }
  json_write_text(out, text);
  return utf8_is_valid(text);
}

// JSON's keys are strings, so a key of any other type is put in quotes.
static bool write_value(Buffer *out, const Value *value, bool is_key) {
  if (value->kind == VALUE_TEXT) return write_text(out, value->text);
  if (value->kind == VALUE_PACKED)
    return json_write_packed(out, &(Cursor){value->text.data, value->text.data + value->text.size});
  char room[sizeof(TimeText) + 2];
  bool is_digits = value->kind == VALUE_LITERAL && literal_has_digits(value->text);
  Bytes text = is_digits ? value->text : text_between(room, json_put_scalar(room, value));
  (is_key && *text.data != '"' ? json_write_text : buffer_append)(out, text);
  return value->kind != VALUE_OTHER;
}

static inline void write_mark(Buffer *out, char mark) { buffer_append(out, (Bytes){&mark, 1}); }

// A fast path for the commonest scalars, where both input and output have bytes to spare. Otherwise it returns false
// and advances neither.
ALWAYS_INLINE bool put_quickly(char **to, const char *limit, Cursor *rest, bool is_key) {
  enum { SPARE_BYTES = 40 };
  const char *at = rest->at;
  if (limit - *to < SPARE_BYTES || rest->end - at < PACKED_NUMBER_BYTES) return false;
  size_t size = (size_t)(uint8_t)*at - TAG_SHORT_TEXT;
  int64_t integer = 0;
  if (size < SHORT_TEXT_SIZES) {
    if (rest->end - at <= SHORT_TEXT_SIZES || json_copy_plain(*to + 1, at + 1) < size) return false;
    (*to)[0] = (*to)[size + 1] = '"';
    *to += size + 2;
  } else if (!is_key && (uint8_t)*at == TAG_DOUBLE && isfinite(packed_double(at))) {
    *to = number_write_real(*to, packed_double(at));
  } else if (!is_key && packed_integer((uint8_t)*at, at, &integer)) {
    *to = cxx_write_integer(*to, integer);
  } else {
    return false;
  }
  rest->at += packed_sizes[(uint8_t)*at];
  return true;
}

static bool write_key(Buffer *out, Cursor *packed) {
  Token key = packed_take(packed);
  return write_value(out, &key.value, true);
}

// Writes a colon or a comma after each item, then drops the last comma to make way for the closing bracket.
static bool write_items(Buffer *out, Cursor *packed, uint64_t count, bool is_map) {
  char *to = out->data + out->size, *limit = out->data + out->capacity;
  Cursor rest = *packed;
  bool is_held = true;
  for (; count && !out->overflowed; count--) {
    bool is_key = is_map && count % 2 == 0;
    if (put_quickly(&to, limit, &rest, is_key)) {
      *to++ = is_key ? ':' : ',';
      continue;
    }
    out->size = (size_t)(to - out->data);
    packed->at = rest.at;
    is_held &= is_key ? write_key(out, packed) : json_write_packed(out, packed);
    write_mark(out, is_key ? ':' : ',');
    to = out->data + out->size;
    rest.at = packed->at;
  }
  out->size = (size_t)(to - out->data) - !out->overflowed;
  packed->at = rest.at;
  return is_held;
}

bool json_write_packed(Buffer *out, Cursor *packed) {
  Token token;
  if (packed_next(packed, &token) != SCAN_OK) return false;
  if (token.kind == TOKEN_SCALAR) return write_value(out, &token.value, false);
  bool is_map = token.kind == TOKEN_MAP;
  write_mark(out, is_map ? '{' : '[');
  bool is_held = token.count == 0 || write_items(out, packed, token_children(&token), is_map);
  write_mark(out, is_map ? '}' : ']');
  return is_held;
}

char *json_put_packed(char *to, Bytes packed) {
  Buffer out = {.data = to, .capacity = packed.size * JSON_PACKED_GROWTH};
  Cursor cursor = cursor_of(packed);
  bool is_held = json_write_packed(&out, &cursor);
  assert(!out.overflowed);
  return is_held ? to + out.size : NULL;
}

bool json_refuse_field(const Field *field, Fault *fault) {
  return fault_set(fault, REASON_TYPE, "`%s` %s, so JSON cannot hold it; msgpack can", field->name,
                   field->type == TYPE_ANY ? "has bytes that are not UTF-8, or an extension" : "is not UTF-8");
}

void json_write_row(Buffer *out, const Schema *schema, const Word *row) {
  schema = schema_as_seen(schema);
  buffer_append(out, bytes_of("{"));
  for (size_t i = 0; i < schema->count; i++) {
    if (i) buffer_append(out, bytes_of(","));
    json_write_text(out, bytes_of(schema->fields[i].name));
    buffer_append(out, bytes_of(":"));
    Value value = field_load(&schema->fields[i], row);
    write_value(out, &value, false);
  }
  buffer_append(out, bytes_of("}"));
}
