// JSON records, one after another or in lists, in any spacing. After a record with no proper end, reading goes on at
// the next line if records are lines, and else at the next line that starts a record.
#include "codec/json.h"
#include "codec/read/fast_way.h"
#include "codec/read/formats.h"
#include "codec/read/json_extent.h"
#include "codec/read/json_scalar.h"

typedef struct JsonReader {
  Reader reader;
  FastWay *fast_way;
  Buffer packed;  // the current record, parsed
  bool has_started;
  uint64_t list_indent;  // of the records in the list that is open
  // The two searches that skip a rejected record. At most one is under way.
  bool is_finding_end, is_finding_record;
  ExtentSearch extent_search;
  RecordSearch record_search;
  bool has_lost_track;  // the bracket count is unreliable, so a list that seems unclosed is not reported
} JsonReader;

// What is left of an input.
typedef struct Text {
  Cursor rest;
  Input *input;
} Text;

static void pass(JsonReader *self, Text *text, const char *to) {
  self->reader.line += text_line_ends(text_between(text->rest.at, to));
  text->rest.at = to;
}

static DecodeResult done(JsonReader *self, Text *text) {
  self->has_started &= self->reader.setup.is_stream;
  self->is_finding_end = self->is_finding_record = self->has_lost_track = false;
  text->rest.at = text->rest.end;
  return reader_done(&self->reader, text->input);
}

// Rejected records ---------------------------------------------------------------------------------------------------

static bool is_pretty(Cursor record) {
  bool is_opener = cursor_take(&record, '{') || cursor_take(&record, '[');
  while (cursor_take(&record, ' ') || cursor_take(&record, '\r')) continue;
  return is_opener && cursor_peek(&record) == '\n';
}

static void plan_record_search(JsonReader *self, const Text *text) {
  const Reader *reader = &self->reader;
  self->record_search =
      (RecordSearch){.most_indent = reader->is_in_list ? self->list_indent : 0,
                     .indent = UINT64_MAX,
                     .takes_any_line = reader->setup.is_stream && !reader->is_in_list && !is_pretty(text->rest)};
}

static DecodeResult reject_broken(JsonReader *self, Text *text, Fault *fault, Decoded *out) {
  plan_record_search(self, text);
  const char *line_end = memchr(text->rest.at, '\n', cursor_left(&text->rest));
  const char *shown_end = line_end && self->record_search.takes_any_line ? line_end : text->rest.end;
  reader_reject_bytes(&self->reader, text_between(text->rest.at, shown_end), fault, out);
  self->is_finding_record = self->has_lost_track = true;
  return DECODE_ON;
}

static DecodeResult reject_large(JsonReader *self, Text *text, Fault *fault, Decoded *out) {
  fault_too_large(fault, &self->reader.setup, "the record");
  plan_record_search(self, text);
  reader_reject_bytes(&self->reader, text_between(text->rest.at, text->rest.end), fault, out);
  self->extent_search = (ExtentSearch){0};
  self->is_finding_end = true;
  return DECODE_ON;
}

// Skips the rest of a rejected record. False if the record continues past the window.
static bool skip_rejected(JsonReader *self, Text *text) {
  Cursor rest = text->rest;
  if (self->is_finding_end) {
    Extent extent = json_find_end(&self->extent_search, &rest, SIZE_MAX);
    self->is_finding_end = extent == EXTENT_OPEN;
    self->is_finding_record = extent == EXTENT_BROKEN && self->extent_search.is_in_string;
    self->has_lost_track |= extent == EXTENT_BROKEN;
  }
  if (self->is_finding_record) self->is_finding_record = !json_find_record(&self->record_search, &rest);
  pass(self, text, rest.at);
  return !self->is_finding_end && !self->is_finding_record;
}

// Records ------------------------------------------------------------------------------------------------------------

static DecodeResult emit(JsonReader *self, Text *text, Decoded *out) {
  if (!reader_emit(&self->reader, text->input, out)) return DECODE_FULL;
  pass(self, text, text->rest.at + self->reader.record.raw.size);
  return DECODE_ON;
}

// Parses the record at the cursor, and makes it the reader's current record.
static bool parse(JsonReader *self, Cursor json, Fault *fault) {
  Reader *reader = &self->reader;
  const char *start = json.at;
  if (*start != '{' && *start != '[') return fault_set(fault, REASON_MALFORMED, NO_RECORD);
  self->packed.size = 0;
  JsonStatus status = json_parse(&json, &self->packed, reader->setup.depth_limit);
  if (status == JSON_BAD_UTF8) return fault_set(fault, REASON_MALFORMED, "the JSON is not UTF-8; " ENCODING_ADVICE);
  if (status == JSON_TOO_DEEP) return fault_too_deep(fault, &reader->setup);
  if (status != JSON_OK) return json_explain(status, json, reader->setup.depth_limit, fault);
  Cursor packed = cursor_of(buffer_bytes(&self->packed));
  reader_find(reader, &packed, SIZE_MAX);
  reader->record.raw = text_between(start, json.at);
  return true;
}

// For a record that is bad, although its brackets balance.
static DecodeResult reject_closed(JsonReader *self, Text *text, const char *end, Fault *fault, Decoded *out) {
  Reader *reader = &self->reader;
  reader_reject_bytes(reader, text_between(text->rest.at, end), fault, out);
  pass(self, text, end);
  // What follows on the line is most likely the rest of the same record.
  self->record_search = (RecordSearch){.indent = UINT64_MAX, .takes_any_line = reader->setup.is_stream};
  self->is_finding_record = !reader->is_in_list;
  return DECODE_ON;
}

static DecodeResult read_record(JsonReader *self, Text *text, Decoded *out, Fault *fault) {
  const DecoderSetup *setup = &self->reader.setup;
  size_t left = cursor_left(&text->rest);
  Cursor record = reader_within_limit(&self->reader, text->rest);
  if (parse(self, record, fault)) return emit(self, text, out);
  Extent extent = json_find_end(&(ExtentSearch){0}, &record, setup->depth_limit);
  if (extent == EXTENT_CLOSED) return reject_closed(self, text, record.at, fault, out);
  if (extent == EXTENT_OPEN && left > setup->message_limit) return reject_large(self, text, fault, out);
  if (extent == EXTENT_OPEN && !text->input->is_last) return DECODE_STARVED;
  fault_set(fault, REASON_MALFORMED, "bad JSON: the record is cut short, or lacks a closing quote or bracket");
  if (extent == EXTENT_DEEP) fault_too_deep(fault, setup);
  return reject_broken(self, text, fault, out);
}

// Whether to read a top-level list as one record rather than as a list of records. A message whose list is cut short,
// or holds nothing like a record, is read as one record, so that it gives one reject and no rows.
static bool list_is_record(const Reader *reader, Cursor list, char first) {
  if (first == ']') return false;
  if (paths_list_is_record(&reader->paths, first != '{' && first != '[')) return true;
  if (reader->setup.is_stream) return false;
  Bytes start = {list.at, min_size(cursor_left(&list), RECORD_SEARCH_BYTES)};
  if (!reader->paths.has_positions && first != '{' && !memchr(start.data, '{', start.size)) return true;
  return list.end[-1] != ']' && json_find_end(&(ExtentSearch){0}, &list, SIZE_MAX) == EXTENT_OPEN;
}

static DecodeResult read_list(JsonReader *self, Text *text, Decoded *out, Fault *fault) {
  Reader *reader = &self->reader;
  Cursor inside = {text->rest.at + 1, reader_within_limit(reader, text->rest).end};
  const char *line = NULL;
  for (; is_space(cursor_peek(&inside)); inside.at++) line = *inside.at == '\n' ? inside.at + 1 : line;
  if (inside.at == inside.end || list_is_record(reader, text->rest, *inside.at)) {
    return read_record(self, text, out, fault);
  }
  // If the first record shares its line with the bracket, the others may be lined up under it.
  self->list_indent = (uint64_t)(inside.at - (line ? line : text->rest.at));
  reader->is_in_list = true;
  self->has_lost_track = false;
  pass(self, text, inside.at);
  return DECODE_ON;
}

// Reads a top-level value: a record or a list of records. Anything else is rejected.
static DecodeResult read_top(JsonReader *self, Text *text, Decoded *out, Fault *fault) {
  if (*text->rest.at == '{') return read_record(self, text, out, fault);
  if (*text->rest.at == '[') return read_list(self, text, out, fault);
  fault_set(fault, REASON_MALFORMED, "this is no JSON object or list");
  return reject_broken(self, text, fault, out);
}

static DecodeResult run_out(JsonReader *self, Text *text, Decoded *out, Fault *fault) {
  if (!text->input->is_last) return DECODE_STARVED;
  if (self->reader.is_in_list && !self->has_lost_track && !self->is_finding_end) {
    fault_set(fault, REASON_MALFORMED, "bad JSON: the list of records is cut short");
    reader_reject_bytes(&self->reader, (Bytes){0}, fault, out);
  }
  return done(self, text);
}

static DecodeResult read_on(JsonReader *self, Text *text, Decoded *out, Fault *fault) {
  Reader *reader = &self->reader;
  if ((self->is_finding_end || self->is_finding_record) && !skip_rejected(self, text)) {
    return run_out(self, text, out, fault);
  }
  if (reader_is_midway(reader, text->rest.at)) return emit(self, text, out);
  json_skip_between(&text->rest, &reader->line);
  input_move(text->input, text->rest.at);
  fast_way_read(self->fast_way, text->input, SIZE_MAX, out);
  text->rest = input_rest(text->input);
  json_skip_between(&text->rest, &reader->line);
  if (text->rest.at == text->rest.end) return run_out(self, text, out, fault);
  if (reader->is_in_list && cursor_take(&text->rest, ']')) {
    reader->is_in_list = false;
    return DECODE_ON;
  }
  if (!decoded_room(out)) return DECODE_FULL;
  return (reader->is_in_list ? read_record : read_top)(self, text, out, fault);
}

static DecodeResult start(JsonReader *self, Text *text, Decoded *out, Fault *fault) {
  Reader *reader = &self->reader;
  if (!text->input->is_last && text_start_is_unsure(text->rest)) return DECODE_STARVED;
  self->has_started = true;
  reader->line = 1;
  if (cursor_left(&text->rest) > 1 && text->rest.at[0] == '{' && text->rest.at[1] != '\0') return DECODE_ON;
  if (text_start(&text->rest, fault)) return DECODE_ON;
  if (reader->setup.is_stream) return reader->setup.is_live ? reject_broken(self, text, fault, out) : DECODE_FAILED;
  reader_reject_bytes(reader, text_between(text->rest.at, text->rest.end), fault, out);
  return done(self, text);
}

static DecodeResult decode(Decoder *decoder, Input *input, Decoded *out, Fault *fault) {
  JsonReader *self = (JsonReader *)decoder;
  if (!self->reader.setup.is_stream) input->size = text_without_nuls((Bytes){input->data, input->size}).size;
  if (!reader_admits(&self->reader, input, out)) return reader_done(&self->reader, input);
  Text text = {input_rest(input), input};
  DecodeResult result = self->has_started ? DECODE_ON : start(self, &text, out, fault);
  while (result == DECODE_ON) result = read_on(self, &text, out, fault);
  input_move(input, text.rest.at);
  return result;
}

// Life cycle ---------------------------------------------------------------------------------------------------------

static void persist(Decoder *decoder, Archive *archive) {
  JsonReader *self = (JsonReader *)decoder;
  reader_persist(decoder, archive);
  archive_bool(archive, &self->has_started);
  archive_u64(archive, &self->list_indent);
  archive_bool(archive, &self->is_finding_end);
  archive_bool(archive, &self->is_finding_record);
  archive_bool(archive, &self->has_lost_track);
  json_searches_persist(&self->extent_search, &self->record_search, archive);
}

static bool decode_one(Decoder *decoder, Bytes payload, const Input *message, Word *row) {
  return fast_way_read_one(((JsonReader *)decoder)->fast_way, payload, message, row);
}

static void restart(Decoder *decoder) {
  JsonReader *self = (JsonReader *)decoder;
  reader_restart(decoder);
  self->has_started = self->is_finding_end = self->is_finding_record = self->has_lost_track = false;
}

Decoder *json_reader_create(const DecoderSetup *setup, Fault *fault) {
  JsonReader *self = reader_create(setup, sizeof *self, fault);
  if (!self) return NULL;
  self->packed = arena_buffer(setup->arena, json_packed_max_bytes(setup->message_limit));
  self->fast_way = fast_way_create(&self->reader, &self->packed);
  self->reader.decoder.decode = decode;
  self->reader.decoder.decode_one = decode_one;
  self->reader.decoder.persist = persist;
  self->reader.decoder.restart = restart;
  return &self->reader.decoder;
}
