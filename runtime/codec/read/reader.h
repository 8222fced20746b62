// What the decoders of all formats share. A format cuts its input into records and fills in the paths; the code here
// makes rows and rejects of them.
#ifndef WEIR_CODEC_READ_READER_H
#define WEIR_CODEC_READ_READER_H

#include "codec/read/paths.h"

// What one step of a decoder returns when there is more to do.
#define DECODE_ON ((DecodeResult)(DECODE_FAILED + 1))

#define NO_RECORD "a record must be a map, or a list whose items `columns` names"
#define ENCODING_ADVICE "name its `encoding`, such as \"windows-1252\""

// How far into a message's list to look for a map, before the list is taken to hold no records.
enum { RECORD_SEARCH_BYTES = 256 };

static inline Cursor input_rest(const Input *input) {
  return (Cursor){input->data + input->at, input->data + input->size};
}

static inline void input_move(Input *input, const char *to) { input->at = (size_t)(to - input->data); }

typedef struct Reader {
  Decoder decoder;
  DecoderSetup setup;
  Paths paths;
  struct Layouts *layouts;  // NULL for CSV
  Buffer copy;              // of a message, which promises no padding; no room for a file
  // The place in the input, for rejects.
  uint64_t line;    // from 1; 0 in a format without lines
  uint64_t record;  // those before this one, in this message or file
  bool is_in_list;
  // The record at hand. It stays at hand while its unnested list is handed on over several calls.
  Bytes raw;     // as it came
  Bytes packed;  // as msgpack; no data for CSV
  Cursor elements;
  uint64_t element_count, elements_done;
  bool has_given_row;
  Buffer report;  // the record of a reject
} Reader;

// Takes `size` bytes for a structure that starts with a Reader. NULL on a fault.
void *reader_create(const DecoderSetup *setup, size_t size, Fault *fault);

void reader_persist(Decoder *self, Archive *archive);

// Makes the rows of the record at hand, whose paths are found, and counts it. `out` has room for one.
// False if it fills up first: call again, with the same record at hand.
bool reader_emit(Reader *reader, const Input *input, Decoded *out);

// Whether the record that starts at `at` is still at hand. After a restart, or if the input has moved, it must be
// found anew; the elements that are done are then passed over.
static inline bool reader_is_midway(Reader *reader, const char *at) {
  if (reader->raw.data != at) reader->elements.at = NULL;
  return reader->elements.at;
}

// The most that a record at the cursor may span.
static inline Cursor reader_within_limit(const Reader *reader, Cursor rest) {
  return (Cursor){rest.at, rest.at + min_size(cursor_left(&rest), reader->setup.message_limit)};
}

static inline Word *reader_next_row(const Reader *reader, const Decoded *out) {
  return out->rows + out->count * reader->setup.schema->words;
}

// Adds that row to `out`, once its cells are stored.
void reader_accept_row(Reader *reader, Decoded *out);

// Rejects the record at hand, and counts it.
void reader_reject(Reader *reader, Fault *fault, Decoded *out);

// Rejects bytes that are no record, and counts them as one.
void reader_reject_bytes(Reader *reader, Bytes bytes, Fault *fault, Decoded *out);

void reader_reject_message(Reader *reader, const Input *input, Decoded *out);

// Whether to read the input at all. A message that is empty or over the limit is rejected.
static inline bool reader_admits(Reader *reader, const Input *input, Decoded *out) {
  if (reader->setup.is_file || (input->size && input->size <= reader->setup.message_limit)) return true;
  reader_reject_message(reader, input, out);
  return false;
}

// Ends a message or file. A file keeps its place, since a later run goes on from there if it has grown.
static inline DecodeResult reader_done(Reader *reader, Input *input) {
  input->at = input->size;
  if (!reader->setup.is_file) reader->record = 0;
  reader->is_in_list = false;
  return DECODE_DONE;
}

static inline void reader_count(Reader *reader, uint64_t records) {
  reader->record += records;
  reader->decoder.records += records;
}

// What a field with `meta` gets.
Value reader_meta(const Reader *reader, Meta meta, const Input *input);

// Faults that every format has. All are `malformed`.
void fault_too_large(Fault *fault, const DecoderSetup *setup, const char *what);
void fault_too_deep(Fault *fault, const DecoderSetup *setup);

// Hands `out` a reject whose record is the start of these bytes.
void decoded_reject_bytes(Decoded *out, const Fault *fault, Bytes bytes);

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// Whether `text_start` needs more of the text.
static inline bool text_start_is_unsure(Cursor text) {
  return cursor_left(&text) < 4 && !(cursor_left(&text) >= 2 && text.end[-1] == '\n');
}

// Moves past a byte-order mark. Fails on what plainly is no UTF-8 text.
bool text_start(Cursor *text, Fault *fault);

Decoder *msgpack_reader_create(const DecoderSetup *setup, Fault *fault);
Decoder *json_reader_create(const DecoderSetup *setup, Fault *fault);
Decoder *csv_reader_create(const DecoderSetup *setup, Fault *fault);
Decoder *csv_leaves_create(const DecoderSetup *setup, Fault *fault);
Decoder *raw_reader_create(const DecoderSetup *setup, Fault *fault);

#endif
