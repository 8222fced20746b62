#include "codec/write/json_text.h"

#include <math.h>

#include "base/utf8.h"
#include "codec/codec.h"
#include "codec/packed.h"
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
  unsigned seen = 0;
  *to++ = '"';
  for (size_t i = 0; i < text.size; i++) {
    seen |= (unsigned char)text.data[i];
    to = put_byte(to, (unsigned char)text.data[i]);
  }
  *to++ = '"';
  return seen < 0x80 || cxx_is_utf8(text.data, text.size) ? to : NULL;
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

// JSON's keys are strings, so any other is put in quotes.
static bool write_value(Buffer *out, const Value *value, bool is_key) {
  if (value->kind == VALUE_TEXT) {
    json_write_text(out, value->text);
    return cxx_is_utf8(value->text.data, value->text.size);
  }
  char room[sizeof(TimeText) + 2];
  Bytes text = text_between(room, json_put_scalar(room, value));
  (is_key && room[0] != '"' ? json_write_text : buffer_append)(out, text);
  return true;
}

bool json_write_packed(Buffer *out, Cursor *packed) {
  Token token;
  if (packed_next(packed, &token) != SCAN_OK) return false;
  if (token.kind == TOKEN_SCALAR) return write_value(out, &token.value, false);
  bool is_map = token.kind == TOKEN_MAP, is_utf8 = true;
  buffer_append(out, bytes_of(is_map ? "{" : "["));
  for (uint32_t i = 0; i < token.count && !out->overflowed; i++) {
    if (i) buffer_append(out, bytes_of(","));
    if (is_map) {
      Token key = packed_take(packed);
      is_utf8 &= write_value(out, &key.value, true);
      buffer_append(out, bytes_of(":"));
    }
    is_utf8 &= json_write_packed(out, packed);
  }
  buffer_append(out, bytes_of(is_map ? "}" : "]"));
  return is_utf8;
}

void json_write_row(Buffer *out, const Schema *schema, const Word *row) {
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
