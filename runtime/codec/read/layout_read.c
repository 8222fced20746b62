// Reading records by their layouts. Each value starts at most STEP_BYTES past the input's end, and loads reach at most
// 16 bytes further, which is within the padding.
#include <endian.h>
#include <math.h>

#include "codec/read/json_scalar.h"
#include "codec/read/layout_step.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

// Each `take` returns the end of the value at `at`, or NULL to leave the record to another step or to the parser.

static const char *store_converted(const LayoutStep *step, const Value *value, const char *after, Word *row) {
  Fault unused;
  return binding_store(step->binding, row, value, &unused) ? after : NULL;
}

ALWAYS_INLINE bool store_integer(const LayoutStep *step, int64_t integer, Word *row) {
  const Field *field = &step->binding->field;
  field_set_present(field, row);
  return !__builtin_mul_overflow(integer, step->amount, &row[field->at].integer);
}

ALWAYS_INLINE bool store_real(const LayoutStep *step, double real, Word *row) {
  const Field *field = &step->binding->field;
  field_set_present(field, row);
  row[field->at].real = real;
  return isfinite(real);
}

// Short text is cut from two loads, with no call and no branch on its length.
ALWAYS_INLINE bool store_string(const LayoutStep *step, Bytes text, Word *row) {
  static const unsigned char ones[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                         255, 255, 255, 255, 255, 255, 255, 255};
  const Field *field = &step->binding->field;
  if (text.size > field->max_bytes) return false;
  if (field->value_words > 2) {
    field_set_text(field, row, text);
    return true;
  }
  const char *mask = (const char *)ones + 16 - text.size;
  Word *cell = row + field->at;
  cell[field->value_words - 1].bits = load_word(text.data + 8) & load_word(mask + 8);
  cell[0].bits = load_word(text.data) & load_word(mask);
  cell[field->value_words - 1].bits |= (uint64_t)text.size << 32;
  field_set_present(field, row);
  return true;
}

// msgpack ------------------------------------------------------------------------------------------------------------

enum { TAG_DOUBLE = 0xcb, TAG_UINT8 = 0xcc, TAG_INT8 = 0xd0, TAG_SHORT_TEXT = 0xa0, SHORT_TEXT_SIZES = 32 };

// What a first byte says: the size of the whole scalar, or 0 if it takes more to know; and for an integer how to get
// it from the eight bytes at `offset`. Widths that change then cost no wrong guess of a branch.
typedef struct Tag {
  uint8_t size, offset, shift;
  int8_t sign;  // 1 for an unsigned integer, -1 for a signed one, else 0
} Tag;

#define UNSIGNED(bytes) \
  { 1 + (bytes), 1, 64 - 8 * (bytes), 1 }
#define SIGNED(bytes) \
  { 1 + (bytes), 1, 64 - 8 * (bytes), -1 }
#define TEXTS(size) \
  {1 + (size), 0, 0, 0}, {2 + (size), 0, 0, 0}, {3 + (size), 0, 0, 0}, { 4 + (size), 0, 0, 0 }

// clang-format off
static const Tag tags[256] = {
    [0x00 ... 0x7f] = {1, 0, 56, -1},
    [TAG_SHORT_TEXT] = TEXTS(0), TEXTS(4), TEXTS(8), TEXTS(12), TEXTS(16), TEXTS(20), TEXTS(24), TEXTS(28),
    [0xc0] = {.size = 1}, [0xc2] = {.size = 1}, [0xc3] = {.size = 1}, [0xca] = {.size = 5}, [TAG_DOUBLE] = {.size = 9},
    [TAG_UINT8] = UNSIGNED(1), UNSIGNED(2), UNSIGNED(4), UNSIGNED(8),
    [TAG_INT8] = SIGNED(1), SIGNED(2), SIGNED(4), SIGNED(8),
    [0xe0 ... 0xff] = {1, 0, 56, -1},
};
// clang-format on

static const char *msgpack_take_any(const LayoutStep *step, const char *at, const char *end, Word *row) {
  Cursor cursor = {at, end};
  Token token;
  if (at > end || packed_next(&cursor, &token) != SCAN_OK || token.kind != TOKEN_SCALAR) return NULL;
  return step->binding ? store_converted(step, &token.value, cursor.at, row) : cursor.at;
}

ALWAYS_INLINE const char *msgpack_take(const LayoutStep *step, Action action, const char *at, const char *end,
                                       Word *row) {
  uint8_t first = (uint8_t)*at;
  const Tag *tag = &tags[first];
  if (action == ACTION_SKIP) {
    if (first == TAG_DOUBLE) return at + PACKED_NUMBER_BYTES;
    if (tag->size) return at + tag->size;
  } else if (action == ACTION_INTEGER) {
    uint64_t bits = be64toh(load_word(at + tag->offset));
    int64_t as_signed = (int64_t)bits >> tag->shift, as_unsigned = (int64_t)(bits >> tag->shift);
    int64_t integer = tag->sign < 0 ? as_signed : as_unsigned;
    bool fits = (tag->sign < 0) | ((tag->sign > 0) & (integer >= 0));
    if (fits && store_integer(step, integer, row)) return at + tag->size;
  } else if (action == ACTION_REAL) {
    Word word = {.bits = be64toh(load_word(at + 1))};
    if (first == TAG_DOUBLE && store_real(step, word.real, row)) return at + PACKED_NUMBER_BYTES;
  } else if (action == ACTION_STRING) {
    size_t size = (size_t)first - TAG_SHORT_TEXT;
    if (size < SHORT_TEXT_SIZES && store_string(step, (Bytes){at + 1, size}, row)) return at + 1 + size;
  }
  return msgpack_take_any(step, at, end, row);
}

// JSON ---------------------------------------------------------------------------------------------------------------

static const char *json_take_any(const LayoutStep *step, const char *at, const char *end, Word *row) {
  Value value = {.kind = VALUE_TEXT};
  const char *after = *at == '"' ? json_plain_string(at, end, &value.text) : json_atom(at, end, &value);
  return after && step->binding ? store_converted(step, &value, after, row) : after;
}

ALWAYS_INLINE const char *json_take(const LayoutStep *step, Action action, const char *at, const char *end, Word *row) {
  Value value;
  if (at >= end) return NULL;
  if (action == ACTION_INTEGER || action == ACTION_REAL) {
    const char *after = number_scan(at, end, true, &value);
    if (after && value.kind == VALUE_INTEGER) {
      bool is_stored = action == ACTION_REAL ? store_real(step, (double)value.integer, row)
                                             : store_integer(step, value.integer, row);
      if (is_stored) return after;
    }
    if (after && value.kind == VALUE_REAL && action == ACTION_REAL && store_real(step, value.real, row)) return after;
  } else if (action == ACTION_STRING && *at == '"') {
    const char *after = json_plain_string(at, end, &value.text);
    return after && store_string(step, value.text, row) ? after : NULL;
  }
  return json_take_any(step, at, end, row);
}

// Both ---------------------------------------------------------------------------------------------------------------

ALWAYS_INLINE const char *take(bool is_json, const LayoutStep *step, Action action, const char *at, const char *end,
                               Word *row) {
  return is_json ? json_take(step, action, at, end, row) : msgpack_take(step, action, at, end, row);
}

static const char *supply(const Reader *reader, const LayoutStep *step, const Input *input, const char *at, Word *row) {
  Value value = reader_meta(reader, step->binding->meta, input);
  return store_converted(step, &value, at, row);
}

// Returns the record's end, or NULL. Each case has its own copy of `take`, cut down to its action.
ALWAYS_INLINE const char *read_record(const Layouts *layouts, bool is_json, Cursor record, const Input *input,
                                      Word *row) {
  for (const LayoutStep *step = layouts->first;;) {
    uint64_t difference = ((load_word(record.at) ^ step->bytes[0]) & step->mask[0]) |
                          ((load_word(record.at + 8) ^ step->bytes[1]) & step->mask[1]);
    const char *at = record.at + step->size;
    if (__builtin_expect(difference != 0, 0)) {
      step = step->other;
      continue;
    }
    switch (step->action) {
      case ACTION_NONE:
        break;
      case ACTION_SKIP:
        at = take(is_json, step, ACTION_SKIP, at, record.end, row);
        break;
      case ACTION_INTEGER:
        at = take(is_json, step, ACTION_INTEGER, at, record.end, row);
        break;
      case ACTION_REAL:
        at = take(is_json, step, ACTION_REAL, at, record.end, row);
        break;
      case ACTION_STRING:
        at = take(is_json, step, ACTION_STRING, at, record.end, row);
        break;
      case ACTION_CONVERT:
        at = take(is_json, step, ACTION_CONVERT, at, record.end, row);
        break;
      case ACTION_SUPPLY:
        at = supply(layouts->reader, step, input, at, row);
        break;
      case ACTION_FINISH:
        if (at > record.end) return NULL;
        if (is_json) layouts->reader->line += (uint64_t)step->amount;
        return at;
      default:
        return NULL;
    }
    if (__builtin_expect(!at || at > record.end, 0)) {
      step = step->other;
    } else {
      record.at = at;
      step = step->next;
    }
  }
}

ALWAYS_INLINE size_t read_records(const Layouts *layouts, bool is_json, Cursor *records, size_t most,
                                  const Input *input, Decoded *out) {
  Reader *reader = layouts->reader;
  size_t words = reader->setup.schema->words, limit = reader->setup.message_limit, count = 0;
  Word *row = out->rows + out->count * words;
  Cursor rest = *records;
  for (most = min_size(most, out->capacity - out->count); count < most && rest.at < rest.end; count++, row += words) {
    Cursor record = {rest.at, rest.at + min_size(cursor_left(&rest), limit)};
    const char *after = read_record(layouts, is_json, record, input, row);
    if (!after) break;
    rest.at = after;
    if (is_json) json_skip_between(&rest, &reader->line);
  }
  records->at = rest.at;
  out->count += count;
  reader_count(reader, count);
  return count;
}

size_t layouts_read_msgpack(const Layouts *layouts, Cursor *records, size_t most, const Input *input, Decoded *out) {
  return read_records(layouts, false, records, most, input, out);
}

size_t layouts_read_json(const Layouts *layouts, Cursor *records, size_t most, const Input *input, Decoded *out) {
  return read_records(layouts, true, records, most, input, out);
}
