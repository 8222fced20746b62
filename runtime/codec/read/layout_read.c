// Reading records by their layouts. Each value starts at most STEP_BYTES past the input's end, and loads reach at most
// 16 bytes further, which is within the padding.
#include "codec/read/json_scalar.h"
#include "codec/read/layout_stencil.h"
#include "codec/read/layout_store.h"

// This many records of one input and one layout, one after another, are worth a stencil.
enum { STENCIL_STREAK = 8 };

// Each `take` returns the end of the value at `at`, or NULL to leave the record to another step or to the parser.

// msgpack ------------------------------------------------------------------------------------------------------------

// Where a branch can give the size, the next step need not wait for the table.
ALWAYS_INLINE size_t msgpack_size(Action action, uint8_t first) {
  if (action == ACTION_STRING) return (size_t)first - TAG_SHORT_TEXT + 1;
  if (action == ACTION_REAL || (action == ACTION_SKIP && first == TAG_DOUBLE)) return PACKED_NUMBER_BYTES;
  return packed_sizes[first];
}

ALWAYS_INLINE const char *msgpack_take(const LayoutStep *step, Action action, const char *at, const char *end,
                                       Word *row) {
  uint8_t first = (uint8_t)*at;
  size_t size = msgpack_size(action, first);
  bool is_taken = action == ACTION_SKIP ? size > 0 : quick_store_msgpack(action, &step->binding->field, first, at, row);
  return __builtin_expect(is_taken, 1) ? at + size : step_take_msgpack(step, (Cursor){at, end}, row);
}

// JSON ---------------------------------------------------------------------------------------------------------------

static const char *json_take_any(const LayoutStep *step, const char *at, const char *end, Word *row) {
  if (*at == '"' && !step->binding) return json_skip_string(at, end);
  Value value = {.kind = VALUE_TEXT};
  const char *after = *at == '"' ? json_plain_string(at, end, &value.text) : json_atom(at, end, &value);
  return !after || !step->binding || step_store(step, &value, row) ? after : NULL;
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

// Each action has its own copy of `take`, cut down to it.
ALWAYS_INLINE const char *act(const Layouts *layouts, bool is_json, const LayoutStep *step, Cursor value,
                              const Input *input, Word *row) {
  Action action = step->action;
  if (action & ACTION_INTEGER) return take(is_json, step, ACTION_INTEGER, value.at, value.end, row);
  if (action & ACTION_SKIP) return take(is_json, step, ACTION_SKIP, value.at, value.end, row);
  if (action & ACTION_REAL) return take(is_json, step, ACTION_REAL, value.at, value.end, row);
  if (action & ACTION_STRING) return take(is_json, step, ACTION_STRING, value.at, value.end, row);
  if (action == ACTION_NONE) return value.at;
  if (action & ACTION_CONVERT) return take(is_json, step, ACTION_CONVERT, value.at, value.end, row);
  return step_supply(step, layouts->reader, input, row) ? value.at : NULL;
}

// Most keys are short, so the second word is loaded only where it counts.
ALWAYS_INLINE bool step_fits(const LayoutStep *step, const char *at) {
  uint64_t difference = (load_word(at) ^ step->bytes[0]) & step->mask[0];
  if (__builtin_expect(step->size > 8, 0)) difference |= (load_word(at + 8) ^ step->bytes[1]) & step->mask[1];
  return difference == 0;
}

// Moves past the record and returns its last step, or returns NULL.
ALWAYS_INLINE LayoutStep *read_record(const Layouts *layouts, bool is_json, Cursor *record, const Input *input,
                                      Word *row) {
  const char *at = record->at;
  for (LayoutStep *step = layouts->first; step;) {
    const char *after = NULL;
    if (__builtin_expect(step_fits(step, at), 1)) {
      after = act(layouts, is_json, step, (Cursor){at + step->size, record->end}, input, row);
    }
    if (__builtin_expect(!after || after > record->end, 0)) {
      step = step->other;
    } else if (step->next) {
      at = after;
      step = step->next;
    } else {
      record->at = after;
      return step;
    }
  }
  return NULL;
}

// Most of the gain without a layout: the keys are looked up, and the values still go straight to the row.
__attribute__((noinline)) static const char *read_by_keys(Layouts *layouts, Cursor record, const Input *input,
                                                          Word *row) {
  Reader *reader = layouts->reader;
  uint8_t first = (uint8_t)*record.at;
  if (first != TAG_MAP_16 && (first < TAG_SHORT_MAP || first >= TAG_SHORT_MAP + SHORT_COUNTS)) return NULL;
  Cursor padded = {record.at, record.end + INPUT_PADDING};
  if (paths_locate(&reader->paths, &padded, reader->setup.depth_limit) != SCAN_OK) return NULL;
  if (padded.at > record.end) return NULL;
  for (const LayoutStep *step = layouts->by_field; step < layouts->by_field + reader->paths.count; step++) {
    const char *at = step->binding->node ? step->binding->node->at : NULL;
    if (at ? !msgpack_take(step, step->action, at, record.end, row) : !step_supply(step, reader, input, row))
      return NULL;
  }
  layouts_let_pass(layouts);
  return padded.at;
}

static inline size_t count_rows(Reader *reader, size_t count, Decoded *out) {
  out->count += count;
  reader_count(reader, count);
  return count;
}

size_t layouts_read_msgpack(Layouts *layouts, Cursor *records, size_t most, const Input *input, Decoded *out) {
  Reader *reader = layouts->reader;
  Stencil *stencil = layouts->stencil;
  size_t words = reader->setup.schema->words, count = 0, streak = 0;
  Word *rows = reader_next_row(reader, out);
  const LayoutStep *latest = NULL;
  most = min_size(most, out->capacity - out->count);
  for (; count < most && records->at < records->end; count++) {
    if (stencil->last_step) {
      count += stencil_read(stencil, records, most - count, input, rows + count * words);
      if (count == most || records->at == records->end) break;
    }
    Cursor record = reader_within_limit(reader, *records);
    LayoutStep *last = read_record(layouts, false, &record, input, rows + count * words);
    if (last) {
      streak = last == latest ? streak + 1 : 1;
      latest = last;
      if (streak == STENCIL_STREAK || last == stencil->last_step) stencil_cut(stencil, last, *records);
    } else if (!layouts->pause_left || !(record.at = read_by_keys(layouts, record, input, rows + count * words))) {
      break;
    }
    records->at = record.at;
  }
  return count_rows(reader, count, out);
}

size_t layouts_read_json(Layouts *layouts, Cursor *records, size_t most, const Input *input, Decoded *out) {
  Reader *reader = layouts->reader;
  size_t words = reader->setup.schema->words, count = 0;
  Word *row = reader_next_row(reader, out);
  Cursor rest = *records;
  for (most = min_size(most, out->capacity - out->count); count < most && rest.at < rest.end; count++, row += words) {
    Cursor record = reader_within_limit(reader, rest);
    const LayoutStep *last = read_record(layouts, true, &record, input, row);
    if (!last) break;
    reader->line += last->lines;
    rest.at = record.at;
    json_skip_between(&rest, &reader->line);
  }
  records->at = rest.at;
  return count_rows(reader, count, out);
}

ALWAYS_INLINE bool read_one(Reader *reader, bool is_json, Bytes payload, const Input *message, Word *row) {
  if (payload.size == 0 || payload.size > reader->copy.capacity) return false;
  Cursor rest = cursor_of((Bytes){memcpy(reader->copy.data, payload.data, payload.size), payload.size});
  if (!read_record(reader->layouts, is_json, &rest, message, row)) return false;
  if (is_json) json_skip_between(&rest, &(uint64_t){0});
  if (rest.at != rest.end) return false;
  reader->decoder.records++;
  return true;
}

bool layouts_read_one_msgpack(Decoder *decoder, Bytes payload, const Input *message, Word *row) {
  return read_one((Reader *)decoder, false, payload, message, row);
}

bool layouts_read_one_json(Decoder *decoder, Bytes payload, const Input *message, Word *row) {
  return read_one((Reader *)decoder, true, payload, message, row);
}
