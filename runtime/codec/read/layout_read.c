// Reading records by their layouts. Each value starts at most STEP_BYTES past the input's end, and loads reach at most
// 16 bytes further, which is within the padding.
#include "codec/read/json_scalar.h"
#include "codec/read/layout_step.h"
#include "codec/read/quick_store.h"

// Each `take` returns the end of the value at `at`, or NULL to leave the record to another step or to the parser.

static const char *store_converted(const LayoutStep *step, const Value *value, const char *after, Word *row) {
  Fault unused;
  return binding_store(step->binding, row, value, &unused) ? after : NULL;
}

// msgpack ------------------------------------------------------------------------------------------------------------

static const char *msgpack_take_any(const LayoutStep *step, const char *at, const char *end, Word *row) {
  Cursor cursor = {at, end};
  Token token;
  if (at > end || packed_next(&cursor, &token) != SCAN_OK || token.kind != TOKEN_SCALAR) return NULL;
  return step->binding ? store_converted(step, &token.value, cursor.at, row) : cursor.at;
}

ALWAYS_INLINE const char *msgpack_take(const LayoutStep *step, Action action, const char *at, const char *end,
                                       Word *row) {
  uint8_t first = (uint8_t)*at;
  const PackedTag *tag = &packed_tags[first];
  int64_t integer = 0;
  if (action == ACTION_SKIP) {
    if (first == TAG_DOUBLE) return at + PACKED_NUMBER_BYTES;
    if (tag->size) return at + tag->size;
  } else if (action == ACTION_INTEGER) {
    if (packed_integer(at, &integer) && quick_store_integer(&step->binding->field, integer, row)) return at + tag->size;
  } else if (action == ACTION_REAL) {
    if (first == TAG_DOUBLE && quick_store_real(&step->binding->field, packed_double(at), row))
      return at + PACKED_NUMBER_BYTES;
  } else if (action == ACTION_STRING) {
    Bytes text = {at + 1, (size_t)first - TAG_SHORT_TEXT};
    if (text.size < SHORT_TEXT_SIZES && quick_store_string(&step->binding->field, text, row))
      return text.data + text.size;
  }
  return msgpack_take_any(step, at, end, row);
}

// JSON ---------------------------------------------------------------------------------------------------------------

static const char *json_take_any(const LayoutStep *step, const char *at, const char *end, Word *row) {
  if (*at == '"' && !step->binding) return json_skip_string(at, end);
  Value value = {.kind = VALUE_TEXT};
  const char *after = *at == '"' ? json_plain_string(at, end, &value.text) : json_atom(at, end, &value);
  return after && step->binding ? store_converted(step, &value, after, row) : after;
}

ALWAYS_INLINE const char *json_take(const LayoutStep *step, Action action, const char *at, const char *end, Word *row) {
  Value value;
  if (at >= end) return NULL;
  if (action == ACTION_SKIP) {
    const char *after = *at == '"' ? json_plain_string(at, end, &value.text) : json_skip_number(at, end);
    if (after) return after;
  } else if (action == ACTION_INTEGER || action == ACTION_REAL) {
    const char *after = number_scan(at, end, true, &value);
    if (after && quick_store_number(&step->binding->field, action == ACTION_REAL, &value, row)) return after;
  } else if (action == ACTION_STRING && *at == '"') {
    const char *after = json_plain_string(at, end, &value.text);
    return after && quick_store_string(&step->binding->field, value.text, row) ? after : NULL;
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
        if (is_json) layouts->reader->line += step->lines;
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

// Most of the gain without a layout: the keys are looked up, and the values still go straight to the row.
static const char *read_by_keys(const Layouts *layouts, Cursor record, const Input *input, Word *row) {
  Reader *reader = layouts->reader;
  uint8_t first = (uint8_t)*record.at;
  if (first != TAG_MAP_16 && (first < TAG_SHORT_MAP || first >= TAG_SHORT_MAP + SHORT_MAP_SIZES)) return NULL;
  Cursor padded = {record.at, record.end + INPUT_PADDING};
  if (paths_locate(&reader->paths, &padded, reader->setup.depth_limit) != SCAN_OK) return NULL;
  if (padded.at > record.end) return NULL;
  for (const LayoutStep *step = layouts->by_field; step < layouts->by_field + reader->paths.count; step++) {
    const char *at = step->binding->node ? step->binding->node->at : NULL;
    if (!(at ? msgpack_take(step, step->action, at, record.end, row) : supply(reader, step, input, record.at, row))) {
      return NULL;
    }
  }
  return padded.at;
}

ALWAYS_INLINE size_t read_records(Layouts *layouts, bool is_json, Cursor *records, size_t most, const Input *input,
                                  Decoded *out) {
  Reader *reader = layouts->reader;
  size_t words = reader->setup.schema->words, limit = reader->setup.message_limit, count = 0;
  Word *row = out->rows + out->count * words;
  Cursor rest = *records;
  for (most = min_size(most, out->capacity - out->count); count < most && rest.at < rest.end; count++, row += words) {
    Cursor record = {rest.at, rest.at + min_size(cursor_left(&rest), limit)};
    const char *after = read_record(layouts, is_json, record, input, row);
    if (!after && !is_json && layouts->pause_left) {
      after = read_by_keys(layouts, record, input, row);
      if (after) layouts_let_pass(layouts);
    }
    if (!after) break;
    rest.at = after;
    if (is_json) json_skip_between(&rest, &reader->line);
  }
  records->at = rest.at;
  out->count += count;
  reader_count(reader, count);
  return count;
}

size_t layouts_read_msgpack(Layouts *layouts, Cursor *records, size_t most, const Input *input, Decoded *out) {
  return read_records(layouts, false, records, most, input, out);
}

size_t layouts_read_json(Layouts *layouts, Cursor *records, size_t most, const Input *input, Decoded *out) {
  return read_records(layouts, true, records, most, input, out);
}
