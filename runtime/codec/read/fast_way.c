#include "codec/read/fast_way.h"

#include "codec/json.h"
#include "codec/read/json_scalar.h"
#include "codec/read/json_scan.h"
#include "codec/read/layouts.h"
#include "codec/read/quick_store.h"

enum {
  BATCH_SLOTS = 1024,  // so that a batch of wide records stays in the first-level cache
  // A message has no padding, so a message of up to this size is copied to a padded buffer. In a longer message, the
  // last records are left to the parser.
  COPIED_JSON_BYTES = 64 * 1024,
  COPIED_MSGPACK_BYTES = 16 * 1024,
};

struct FastWay {
  Reader *reader;
  Layouts *layouts;      // for msgpack
  JsonScanner *scanner;  // for JSON
  Buffer *scratch;
  Buffer copy;
  size_t most_records;
  // How many records to find next. It is lowered when a record needs the parser, as finding those after it was wasted.
  size_t reach;
  Batch batch;
  Record record;  // the record that `record_at` last selected
  uint64_t first_index;
};

// Loading one value --------------------------------------------------------------------------------------------------

// Whether a value may end here, which the scanner has not checked: at a closing bracket, or at a comma that in a map is
// followed by a key. So `"v":21,5` is not read as 21. No bounds check is needed, as the record's own closing bracket
// follows every value.
ALWAYS_INLINE bool json_value_ends_at(const char *at, bool is_item) {
  if (!at) return false;
  if (__builtin_expect(memcmp(at, ",\"", 2) == 0, 1)) return true;
  while (*at == ' ') at++;
  if (*at != ',') return (*at | ' ') == '}';
  while (*++at == ' ') continue;
  return *at == '"' || is_item;
}

static inline bool may_be_item(const Place *place) { return place->node->position != 0; }

static bool load_json(const Record *record, const Place *place, const Field *field, Value *value, Fault *fault) {
  Cursor text = {record_find(record, place), record->raw.data + record->raw.size};
  *value = (Value){.kind = text.at ? VALUE_TEXT : VALUE_MISSING};
  if (!text.at) return true;
  if (field->type != TYPE_ANY) {
    if (*text.at != '"') return json_value_ends_at(json_atom(text.at, text.end, value), may_be_item(place));
    if (json_value_ends_at(json_plain_string(text.at, &value->text), may_be_item(place))) return true;
  }
  Buffer *scratch = record->context;
  scratch->size = 0;
  if (json_parse(&text, scratch, SIZE_MAX) != JSON_OK ||
      (text.at < text.end && !json_value_ends_at(text.at, may_be_item(place))))
    return false;
  Bytes packed = buffer_bytes(scratch);
  *value = field->type == TYPE_ANY ? (Value){VALUE_PACKED, .text = packed} : packed_value_for(cursor_of(packed), field);
  return true;
}

static inline const Record *record_at(FastWay *self, size_t index) {
  Record *record = &self->record;
  record->found = batch_slots(&self->batch, index);
  record->raw = text_between(record->found[0], self->batch.ends[index]);
  if (self->layouts) record->packed = record->raw;
  record->number = record->index = self->first_index + index;
  return record;
}

// Filling one field of several rows ----------------------------------------------------------------------------------

typedef struct Run {
  size_t first, count;  // records of the batch
  Word *rows;
  size_t words;
} Run;

ALWAYS_INLINE bool quick_text(bool is_json, bool is_item, const char *at, Bytes *text) {
  if (is_json) return *at == '"' && json_value_ends_at(json_plain_string(at, text), is_item);
  *text = (Bytes){at + 1, (size_t)(uint8_t)*at - TAG_SHORT_TEXT};
  if (text->size < SHORT_TEXT_SIZES) return true;
  *text = (Bytes){at + 2, (uint8_t)at[1]};
  return (uint8_t)*at == TAG_TEXT_8;
}

ALWAYS_INLINE bool quick_number(bool is_json, bool is_item, Type type, const char *at, Value *number) {
  if (is_json) return json_value_ends_at(number_scan_padded(at, true, number), is_item);
  *number = (Value){VALUE_REAL, .real = packed_double(at)};
  if (type != TYPE_INT && (uint8_t)*at == TAG_DOUBLE) return true;
  number->kind = VALUE_INTEGER;
  return packed_integer((uint8_t)*at, at, &number->integer);
}

// The fast paths for storing a value. Each gets its own specialised loop.
typedef enum Quick {
  QUICK_INT,
  QUICK_FLOAT,
  QUICK_TIME,
  QUICK_CODE,
  QUICK_STRING,
  QUICK_FLOAT_TEXT,
  QUICK_TIME_TEXT
} Quick;

ALWAYS_INLINE bool store_quickly(bool is_json, bool is_item, Quick way, const Field *field, LastDate *last_date,
                                 const char *at, Word *row) {
  Word *cell = row + field->at;
  Value value = {0};
  Bytes text;
  ShownTime time;
  if (way >= QUICK_CODE && !quick_text(is_json, is_item, at, &text)) return false;
  switch (way) {
    case QUICK_CODE:
      return quick_store_code(field, text, row);
    case QUICK_STRING:
      return quick_store_string(field, text, row);
    case QUICK_FLOAT_TEXT:
      return (is_json ? number_scan_padded(text.data, false, &value)
                      : number_scan(text.data, text.data + text.size, false, &value)) == text.data + text.size &&
             quick_store_number(TYPE_FLOAT, 1, &value, cell);
    case QUICK_TIME_TEXT:
      return time_read_usual(text, last_date, &time) && instant_to_time(time.instant, &cell->integer);
    default: {
      Type type = way == QUICK_INT ? TYPE_INT : way == QUICK_FLOAT ? TYPE_FLOAT : TYPE_TIME;
      return quick_number(is_json, is_item, type, at, &value) && quick_store_number(type, field->unit, &value, cell);
    }
  }
}

// Stores one field in the rows from `done` on. Returns the index of the first row that `way` cannot store.
ALWAYS_INLINE size_t fill_while(Quick way, const FastWay *self, bool is_json, Binding *binding, const Run *run,
                                size_t done) {
  const Field field = binding->field;
  const bool is_item = may_be_item(binding->places);
  size_t slot_count = self->batch.paths->slot_count, words = run->words, left = run->count - done;
  const char *const *found = batch_slots(&self->batch, run->first + done) + binding->places->node->slot;
  for (Word *row = run->rows + done * words; left; left--, row += words, found += slot_count) {
    if (__builtin_expect(*found != NULL, 1)) {
      if (!store_quickly(is_json, is_item, way, &field, &binding->last_date, *found, row)) break;
    } else {
      if (!binding->field.optional) break;
      field_set_missing(&binding->field, row);
    }
  }
  return run->count - left;
}

ALWAYS_INLINE size_t fill_quickly(const FastWay *self, bool is_json, Binding *binding, const Run *run, size_t done) {
  const char *first = batch_slots(&self->batch, run->first + done)[binding->places->node->slot];
  bool is_text = first && (is_json ? *first == '"'
                                   : (uint8_t)((uint8_t)*first - TAG_SHORT_TEXT) < SHORT_TEXT_SIZES ||
                                         (uint8_t)*first == TAG_TEXT_8);
  switch (binding->field.type) {
    case TYPE_INT:
      return fill_while(QUICK_INT, self, is_json, binding, run, done);
    case TYPE_FLOAT:
      return is_text ? fill_while(QUICK_FLOAT_TEXT, self, is_json, binding, run, done)
                     : fill_while(QUICK_FLOAT, self, is_json, binding, run, done);
    case TYPE_TIME:
      if (!is_text) return fill_while(QUICK_TIME, self, is_json, binding, run, done);
      return binding->zone ? done : fill_while(QUICK_TIME_TEXT, self, is_json, binding, run, done);
    case TYPE_STRING:
      return binding->field.value_words <= 2 ? fill_while(QUICK_CODE, self, is_json, binding, run, done)
                                             : fill_while(QUICK_STRING, self, is_json, binding, run, done);
    default:
      return done;
  }
}

// Fills the run's rows one field at a time. Returns how many rows, from the first, have all their fields.
ALWAYS_INLINE size_t fill_as(FastWay *self, bool is_json, Selection *selection, Run run) {
  Fault unused;
  for (Binding *binding = selection->bindings, *end = binding + selection->binding_count; binding < end && run.count;
       binding++) {
    for (size_t i = 0; binding->field.optional && i < run.count; i++)
      field_set_present(&binding->field, run.rows + i * run.words);
    for (size_t done = 0; done < run.count; done++) {
      if (binding->is_plain && (done = fill_quickly(self, is_json, binding, &run, done)) == run.count) break;
      if (!binding_fill(binding, record_at(self, run.first + done), run.rows + done * run.words, &unused))
        run.count = done;
    }
  }
  return run.count;
}

__attribute__((noinline)) static size_t fill_from_json(FastWay *self, Selection *selection, Run run) {
  return fill_as(self, true, selection, run);
}
__attribute__((noinline)) static size_t fill_from_msgpack(FastWay *self, Selection *selection, Run run) {
  return fill_as(self, false, selection, run);
}

static inline size_t fill(FastWay *self, Selection *selection, size_t first, size_t count, Word *rows) {
  Run run = {first, count, rows, selection->schema->words};
  return self->scanner ? fill_from_json(self, selection, run) : fill_from_msgpack(self, selection, run);
}

// Filling one row ----------------------------------------------------------------------------------------------------

ALWAYS_INLINE bool store_one_quickly(bool is_json, Binding *binding, const char *at, Word *row) {
  const Field *field = &binding->field;
  LastDate *date = &binding->last_date;
  const bool is_item = may_be_item(binding->places);
  field_set_present(field, row);
  if (field->type == TYPE_STRING) return store_quickly(is_json, is_item, QUICK_STRING, field, date, at, row);
  if (field->type == TYPE_FLOAT) return store_quickly(is_json, is_item, QUICK_FLOAT, field, date, at, row);
  if (field->type == TYPE_INT) return store_quickly(is_json, is_item, QUICK_INT, field, date, at, row);
  if (field->type != TYPE_TIME) return false;
  return store_quickly(is_json, is_item, QUICK_TIME, field, date, at, row) ||
         (!binding->zone && store_quickly(is_json, is_item, QUICK_TIME_TEXT, field, date, at, row));
}

// Fills the row of a single record, for which setting up a loop per field would cost more than it saves.
ALWAYS_INLINE bool fill_one_as(FastWay *self, bool is_json, Selection *selection, size_t index, Word *row) {
  const char *const *found = batch_slots(&self->batch, index);
  Fault unused;
  for (Binding *binding = selection->bindings, *end = binding + selection->binding_count; binding < end; binding++) {
    const char *at = binding->is_plain ? found[binding->places->node->slot] : NULL;
    if (at && store_one_quickly(is_json, binding, at, row)) continue;
    if (!binding_fill(binding, record_at(self, index), row, &unused)) return false;
  }
  return true;
}

static bool fill_one(FastWay *self, Selection *selection, size_t index, Word *row) {
  return self->scanner ? fill_one_as(self, true, selection, index, row)
                       : fill_one_as(self, false, selection, index, row);
}

// Taking a batch -----------------------------------------------------------------------------------------------------

// Parses a record and makes it the reader's current record. `selection_mention_doubts` needs that for a source's first
// row.
static void put_at_hand(FastWay *self, size_t index) {
  Reader *reader = self->reader;
  Cursor record = cursor_of(record_at(self, index)->raw);
  reader->record.packed = (Bytes){0};
  if (self->scanner) {
    self->scratch->size = 0;
    if (json_parse(&record, self->scratch, SIZE_MAX) != JSON_OK) return;
    record = cursor_of(buffer_bytes(self->scratch));
  }
  reader_find(reader, &record, SIZE_MAX);
}

// Either every matching source gets its row, or none does and the record is left to the parser.
static bool take_record(FastWay *self, size_t index, Decoded *first) {
  Reader *reader = self->reader;
  bool is_claimed = false;
  for (Decoded *out = first; out; out = out->next) {
    Selection *selection = reader_selection(reader, out);
    Match match = selection->condition_count ? selection_test(selection, record_at(self, index)) : MATCH_YES;
    selection->is_matched = match == MATCH_YES;
    is_claimed |= selection->is_matched;
    if (match == MATCH_UNREADABLE || (match == MATCH_YES && selection_expands(selection))) return false;
    if (match == MATCH_YES && !fill_one(self, selection, index, reader_next_row(reader, out))) return false;
  }
  for (Decoded *out = first; out; out = out->next) {
    const Selection *selection = reader_selection(reader, out);
    if (selection->is_matched && !selection->has_given_row) put_at_hand(self, index);
    selection->is_matched ? reader_accept_row(reader, out) : reader_pass_over(reader, out);
  }
  if (!is_claimed) decoded_unclaimed(first, record_at(self, index)->raw, self->layouts);
  return true;
}

// Whether each record gives this source one row, which does not depend on the rows before it.
static inline bool takes_runs(const Selection *selection) {
  return selection->has_given_row && !selection->condition_count && !selection->repeated_hour &&
         !selection_expands(selection);
}

// Returns how many records it took, from the start of the batch.
static size_t take_batch(FastWay *self, size_t count, Decoded *out) {
  Selection *selection = reader_selection(self->reader, out);
  size_t taken = 0;
  if (!out->next && takes_runs(selection)) {
    taken = fill(self, selection, 0, count, reader_next_row(self->reader, out));
    out->count += taken;
    return taken;
  }
  while (taken < count && decoded_room(out) && take_record(self, taken, out)) taken++;
  return taken;
}

// Finding a batch ----------------------------------------------------------------------------------------------------

static inline size_t find_batch(FastWay *self, Cursor rest, size_t most, const Input *input) {
  Batch *batch = &self->batch;
  batch->count = 0;
  memset((void *)batch->found, 0, most * batch->paths->slot_count * sizeof *batch->found);
  self->record.input = input;
  self->first_index = self->reader->record_count;
  if (self->scanner) {
    json_scan(self->scanner, batch, rest, most, self->reader->line);
  } else {
    layouts_find(self->layouts, batch, rest, most);
  }
  return batch->count;
}

// The rest of the input with padding after it. `start` gets the address of the input's first byte, which is in the copy
// if one was made.
static Cursor padded_rest(FastWay *self, const Input *input, const char **start) {
  Reader *reader = self->reader;
  *start = input->data;
  if (reader->setup.is_stream) return input_rest(input);
  if (input->size > self->copy.capacity) {
    return (Cursor){input->data + input->at, input->data + max_size(input->at, input->size - INPUT_PADDING)};
  }
  if (!reader->is_copied) memcpy(self->copy.data, input->data, input->size);
  reader->is_copied = true;
  *start = self->copy.data;
  return (Cursor){*start + input->at, *start + input->size};
}

// A source that unnests or unpivots every record needs it parsed.
static bool is_worth_trying(const Reader *reader, const Decoded *out) {
  for (; out; out = out->next) {
    const Selection *selection = reader_selection(reader, out);
    if (selection_expands(selection) && !selection->condition_count) return false;
  }
  return !reader->setup.only_parses && !reader->setup.leaves && !reader_is_partway(reader);
}

size_t fast_way_read(FastWay *self, Input *input, size_t most, Decoded *out) {
  Reader *reader = self->reader;
  if (!is_worth_trying(reader, out)) return 0;
  const char *start = NULL;
  Cursor rest = padded_rest(self, input, &start);
  size_t total = 0;
  for (bool has_all = true; has_all && total < most && rest.at < rest.end && decoded_room(out);) {
    size_t wanted = min_size(min_size(most - total, decoded_room(out)), self->reach);
    // Most messages hold one record, so start with a batch of two and avoid clearing the slots of a whole batch.
    if (total == 0 && !reader->setup.is_stream) wanted = min_size(wanted, 2);
    size_t found = find_batch(self, rest, wanted, input), taken = found ? take_batch(self, found, out) : 0;
    has_all = taken == wanted;
    self->reach = min_size(taken < found ? 2 * taken + 1 : 2 * self->reach, self->most_records);
    if (taken == 0) break;
    total += taken;
    reader_count(reader, taken);
    rest.at = self->batch.ends[taken - 1];
    if (self->scanner) reader->line = self->batch.lines[taken - 1], json_skip_between(&rest, &reader->line);
  }
  input->at = (size_t)(rest.at - start);
  return total;
}

bool fast_way_read_one(FastWay *self, Bytes payload, const Input *message, Word *row) {
  Reader *reader = self->reader;
  if (self->scanner) payload = text_without_nuls(payload);
  if (payload.size == 0 || payload.size > self->copy.capacity || !takes_runs(reader->selections)) return false;
  Cursor rest = cursor_of((Bytes){memcpy(self->copy.data, payload.data, payload.size), payload.size});
  if (!find_batch(self, rest, 1, message)) return false;
  rest.at = self->batch.ends[0];
  if (self->scanner) json_skip_between(&rest, &(uint64_t){0});
  if (rest.at != rest.end || !fill_one(self, reader->selections, 0, row)) return false;
  reader->decoder.records++;
  return true;
}

FastWay *fast_way_create(Reader *reader, Buffer *scratch) {
  const DecoderSetup *setup = &reader->setup;
  FastWay *self = ARENA_NEW(setup->arena, FastWay);
  size_t slot_count = reader->paths.slot_count;
  self->reader = reader;
  self->scratch = scratch;
  self->reach = self->most_records = min_size(max_size(BATCH_SLOTS / slot_count, 1), BATCH_RECORDS);
  self->batch = (Batch){&reader->paths, setup->message_limit, setup->depth_limit,
                        .found = ARENA_ARRAY(setup->arena, const char *, self->most_records *slot_count)};
  self->record =
      (Record){.load = scratch ? load_json : record_load_packed, .context = scratch, .is_in_stream = setup->is_stream};
  if (scratch) {
    self->scanner = json_scanner_create(&reader->paths, setup->scans_portably, setup->arena);
  } else {
    self->layouts = layouts_create(&reader->paths, setup->depth_limit, setup->arena);
  }
  size_t copied = scratch ? COPIED_JSON_BYTES : COPIED_MSGPACK_BYTES;
  if (!setup->is_stream) self->copy = padded_buffer(setup->arena, min_size(copied, setup->message_limit));
  return self;
}
