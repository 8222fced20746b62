// Nothing marks where a msgpack record starts. So after invalid bytes the rest of a message is dropped, while a file is
// skipped value by value until the next record.
#include "codec/read/fast_way.h"
#include "codec/read/formats.h"

typedef struct MsgpackReader {
  Reader reader;
  FastWay *fast_way;
  uint64_t list_left;                // records still to come in the top-level list
  uint64_t skip_values, skip_bytes;  // what is left of a rejected record in a file
  bool is_lost;                      // the last value in the file was not a record
} MsgpackReader;

static void forget_place(MsgpackReader *self) {
  self->list_left = self->skip_values = self->skip_bytes = 0;
  self->is_lost = false;
}

static DecodeResult done(MsgpackReader *self, Input *input) {
  forget_place(self);
  return reader_done(&self->reader, input);
}

static void pass_records(MsgpackReader *self, size_t count) {
  if (self->list_left) self->list_left -= count;
  if (count) self->is_lost = false;
}

// Skips a rejected record of any size or depth. False if the record continues past the window.
static bool skip_rejected(MsgpackReader *self, Input *input) {
  for (;;) {
    size_t bytes = (size_t)min_i64((int64_t)self->skip_bytes, (int64_t)(input->size - input->at));
    input->at += bytes;
    self->skip_bytes -= bytes;
    if (self->skip_bytes || self->skip_values == 0) return self->skip_bytes == 0;
    Cursor rest = input_rest(input);
    Token token;
    Scan scan = packed_next(&rest, &token);
    if (scan == SCAN_SHORT && token.count <= PACKED_NUMBER_BYTES) return false;
    self->skip_bytes = scan == SCAN_SHORT ? token.count : scan == SCAN_BAD;
    self->skip_values += (scan == SCAN_OK ? token_children(&token) : 0) - 1;
    input_move(input, rest.at);
  }
}

static DecodeResult reject_unsound(MsgpackReader *self, Input *input, Fault *fault, Decoded *out) {
  Cursor rest = input_rest(input);
  reader_reject_bytes(&self->reader, text_between(rest.at, rest.end), fault, out);
  if (!self->reader.setup.is_stream) return done(self, input);
  pass_records(self, 1);
  self->skip_values = 1;
  return DECODE_ON;
}

static DecodeResult reject_scalar(MsgpackReader *self, Input *input, Decoded *out, Fault *fault) {
  if (self->is_lost) {
    self->skip_values = 1;
    return DECODE_ON;
  }
  char first = input->data[input->at];
  const char *advice = "";
  if (first == '{' || first == '[') advice = "; JSON needs `format = \"json\"`";
  if (first == '\x78' || first == '\x1f') advice = "; zlib and gzip need `compression = \"zlib\"`";
  fault_set(fault, REASON_MALFORMED, "this is no msgpack map or list%s", advice);
  DecodeResult result = reject_unsound(self, input, fault, out);
  self->is_lost = result == DECODE_ON;
  return result;
}

static DecodeResult cut_short(MsgpackReader *self, Input *input, Decoded *out, Fault *fault) {
  if (!input->is_last) return DECODE_STARVED;
  fault_set(fault, REASON_MALFORMED, "the msgpack is cut short");
  reject_unsound(self, input, fault, out);
  return done(self, input);
}

static DecodeResult emit(MsgpackReader *self, Input *input, Decoded *out) {
  if (!reader_emit(&self->reader, input, out)) return DECODE_FULL;
  input->at += self->reader.record.raw.size;
  pass_records(self, 1);
  return DECODE_ON;
}

static DecodeResult read_record(MsgpackReader *self, Input *input, Decoded *out, Fault *fault) {
  Reader *reader = &self->reader;
  size_t left = input->size - input->at;
  Cursor record = reader_within_limit(reader, input_rest(input));
  Scan scan = reader_find(reader, &record, reader->setup.depth_limit);
  if (scan == SCAN_OK) {
    reader->record.raw = reader->record.packed;
    return emit(self, input, out);
  }
  if (scan == SCAN_SHORT && left <= reader->setup.message_limit) return cut_short(self, input, out, fault);
  if (scan == SCAN_SHORT) fault_too_large(fault, &reader->setup, "the record");
  if (scan == SCAN_DEEP) fault_too_deep(fault, &reader->setup);
  if (scan == SCAN_BAD) fault_set(fault, REASON_MALFORMED, "the record has a byte that msgpack does not use");
  return reject_unsound(self, input, fault, out);
}

static bool has_map(Cursor items) {
  Token token = {0};
  items.end = items.at + min_size(cursor_left(&items), RECORD_SEARCH_BYTES);
  while (token.kind != TOKEN_MAP && packed_next(&items, &token) == SCAN_OK) continue;
  return token.kind == TOKEN_MAP;
}

// A message that is a list with nothing like a record in it is one reject, rather than one for each item.
static bool list_is_record(const Reader *reader, Cursor items) {
  if (!reader->paths.has_positions) return !reader->setup.is_stream && !has_map(items);
  Token first;
  return paths_list_is_record(&reader->paths, packed_next(&items, &first) != SCAN_OK || first.kind == TOKEN_SCALAR);
}

// Reads a top-level value: a record or a list of records. Anything else is rejected.
static DecodeResult read_top(MsgpackReader *self, Input *input, Decoded *out, Fault *fault) {
  Cursor rest = input_rest(input);
  Token head;
  if (cursor_left(&rest) < 2 * (size_t)PACKED_HEAD_BYTES && !input->is_last &&
      packed_skip(&(Cursor){rest.at, rest.end}, SIZE_MAX) == SCAN_SHORT) {
    return DECODE_STARVED;
  }
  if (packed_next(&rest, &head) != SCAN_OK || head.kind == TOKEN_SCALAR) return reject_scalar(self, input, out, fault);
  if (head.kind == TOKEN_MAP) return read_record(self, input, out, fault);
  // Each item has at least one byte.
  if (!self->reader.setup.is_stream && head.count > cursor_left(&rest)) return cut_short(self, input, out, fault);
  if (head.count && list_is_record(&self->reader, rest)) return read_record(self, input, out, fault);
  self->list_left = head.count;
  input_move(input, rest.at);
  return DECODE_ON;
}

static inline DecodeResult read_on(MsgpackReader *self, Input *input, Decoded *out, Fault *fault) {
  if ((self->skip_values || self->skip_bytes) && !skip_rejected(self, input)) {
    return input->is_last ? done(self, input) : DECODE_STARVED;
  }
  if (reader_is_midway(&self->reader, input->data + input->at)) return emit(self, input, out);
  pass_records(self, fast_way_read(self->fast_way, input, self->list_left ? (size_t)self->list_left : SIZE_MAX, out));
  if (input->at == input->size) {
    return input->is_last && self->list_left == 0 ? done(self, input) : cut_short(self, input, out, fault);
  }
  if (!decoded_room(out)) return DECODE_FULL;
  return (self->list_left ? read_record : read_top)(self, input, out, fault);
}

static DecodeResult decode(Decoder *decoder, Input *input, Decoded *out, Fault *fault) {
  MsgpackReader *self = (MsgpackReader *)decoder;
  if (!reader_admits(&self->reader, input, out)) return done(self, input);
  DecodeResult result = DECODE_ON;
  while (result == DECODE_ON) result = read_on(self, input, out, fault);
  return result;
}

static void persist(Decoder *decoder, Archive *archive) {
  MsgpackReader *self = (MsgpackReader *)decoder;
  reader_persist(decoder, archive);
  archive_u64(archive, &self->list_left);
  archive_u64(archive, &self->skip_values);
  archive_u64(archive, &self->skip_bytes);
  archive_bool(archive, &self->is_lost);
  archive_require(archive, self->list_left <= UINT32_MAX && self->skip_bytes <= UINT32_MAX);
}

static bool decode_one(Decoder *decoder, Bytes payload, const Input *message, Word *row) {
  return fast_way_read_one(((MsgpackReader *)decoder)->fast_way, payload, message, row);
}

static void restart(Decoder *decoder) {
  reader_restart(decoder);
  forget_place((MsgpackReader *)decoder);
}

Decoder *msgpack_reader_create(const DecoderSetup *setup, Fault *fault) {
  MsgpackReader *self = reader_create(setup, sizeof *self, fault);
  if (!self) return NULL;
  self->fast_way = fast_way_create(&self->reader, NULL);
  self->reader.decoder.decode = decode;
  self->reader.decoder.decode_one = decode_one;
  self->reader.decoder.restart = restart;
  self->reader.decoder.persist = persist;
  return &self->reader.decoder;
}
