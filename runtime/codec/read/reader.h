// What the decoders of all formats share. A format cuts its input into records and makes each in turn the current
// record, or the record "at hand". The code here offers that record to each source, and hands on the rows and rejects.
#ifndef WEIR_CODEC_READ_READER_H
#define WEIR_CODEC_READ_READER_H

#include "codec/read/selection.h"

// What one step of a decoder returns when there is more to do.
#define DECODE_ON ((DecodeResult)(DECODE_FAILED + 1))

#define NO_RECORD "a record must be a map, or a list whose items `columns` names"
#define ENCODING_ADVICE "name its `encoding`, such as \"windows-1252\""

// How far into a message's list to look for a map, before the list is taken to hold no records.
enum { RECORD_SEARCH_BYTES = 256 };

// How much a reject shows of bytes that are no record.
enum { SHOWN_BYTES = 512 };

static inline Cursor input_rest(const Input *input) {
  return (Cursor){input->data + input->at, input->data + input->size};
}

static inline void input_move(Input *input, const char *to) { input->at = (size_t)(to - input->data); }

typedef struct Reader {
  Decoder decoder;
  DecoderSetup setup;
  Selection *selections;  // one for each source
  size_t selection_count;
  Paths paths;  // the paths of all the selections

  // The place in the input.
  uint64_t line;             // from 1; 0 in a format without lines
  uint64_t record_count;     // the records before this one, in this message or file
  uint64_t line_of_message;  // where each line of a file is read as a message; else 0
  bool is_in_list;
  bool is_copied;  // the fast way has a padded copy of this message

  // A record stays current over several calls, if its rows do not fit in one.
  Record record;
  const char **found;
  bool is_at_hand;    // `reader_emit` stopped in this record, whose bytes have not moved since
  bool is_claimed;    // some source has taken the record
  uint64_t serving;   // the number of the source that the record is being offered to
  Progress progress;  // of that source
  bool is_numbered;   // that source has had a row or a whole-record reject, so its `sequence` has seen the record

  Buffer report;  // the record's JSON, for a reject
} Reader;

// Takes `size` bytes for a structure that starts with a Reader. NULL on a fault.
void *reader_create(const DecoderSetup *setup, size_t size, Fault *fault);

void reader_persist(Decoder *decoder, Archive *archive);
void reader_restart(Decoder *decoder);

// Moves past one msgpack value and, if it is valid, makes it the current record. The caller then sets `record.raw`.
Scan reader_find(Reader *reader, Cursor *packed, size_t depth_limit);

// Makes the rows of the current record, and counts it. False if a source fills up first: call again with the same
// current record.
bool reader_emit(Reader *reader, const Input *input, Decoded *out);

// Whether the record that starts at `at` is the unfinished current record. After a restart, or if the input has moved,
// the record must be parsed again; the rows that it has already given are then skipped.
static inline bool reader_is_midway(Reader *reader, const char *at) {
  reader->is_at_hand &= reader->record.raw.data == at;
  return reader->is_at_hand;
}

// Whether some of the next record's rows have been given already.
static inline bool reader_is_partway(const Reader *reader) {
  return reader->serving || reader->progress.elements_done || reader->progress.leaves_done;
}

// The most that a record at the cursor may span.
static inline Cursor reader_within_limit(const Reader *reader, Cursor rest) {
  return (Cursor){rest.at, rest.at + min_size(cursor_left(&rest), reader->setup.message_limit)};
}

// The rows that fit in every source.
static inline size_t decoded_room(const Decoded *out) {
  size_t room = SIZE_MAX;
  for (; out; out = out->next) room = min_size(room, out->capacity - out->count);
  return room;
}

// Rejects a record that cannot be read, and so cannot be tested against a `where`. The reject goes to each source
// without a `where` or, if all have one, to the first source.
void decoded_reject_unreadable(Decoded *first, const Fault *fault, Bytes shown);

static inline void decoded_unclaimed(const Decoded *first, Bytes record, bool is_packed) {
  if (first->unclaimed) first->unclaimed->note(first->unclaimed, record, is_packed);
}

static inline Selection *reader_selection(const Reader *reader, const Decoded *out) {
  return &reader->selections[out->source];
}

static inline Word *reader_next_row(const Reader *reader, const Decoded *out) {
  return out->rows + out->count * reader_selection(reader, out)->schema->words;
}

// Adds the row at `reader_next_row` to `out`, once its cells have been stored from the current record.
void reader_accept_row(Reader *reader, Decoded *out);

// Tells a source about a record that its `where` has filtered out, so that its `sequence` does not count a gap.
static inline void reader_pass_over(const Reader *reader, Decoded *out) {
  if (reader_selection(reader, out)->has_sequence && out->pass) out->pass(out->context);
}

// Rejects bytes that are no record, and counts them as one.
void reader_reject_bytes(Reader *reader, Bytes bytes, Fault *fault, Decoded *out);

// Whether to read the input at all. A message that is empty or over the limit is rejected.
bool reader_admits(Reader *reader, const Input *input, Decoded *out);

// Ends a message or file. A file keeps its place, since a later run goes on from there if it has grown.
static inline DecodeResult reader_done(Reader *reader, Input *input) {
  input->at = input->size;
  if (!reader->setup.is_stream) reader->record_count = 0;
  reader->is_in_list = reader->is_copied = false;
  return DECODE_DONE;
}

static inline void reader_count(Reader *reader, uint64_t records) {
  reader->record_count += records;
  reader->decoder.records += records;
}

// Faults that every format has. Both are `malformed`, and always false.
bool fault_too_large(Fault *fault, const DecoderSetup *setup, const char *what);
bool fault_too_deep(Fault *fault, const DecoderSetup *setup);

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// Whether `text_start` needs more of the text.
static inline bool text_start_is_unsure(Cursor text) {
  return cursor_left(&text) < 4 && !(cursor_left(&text) >= 2 && text.end[-1] == '\n');
}

// Moves past a byte-order mark. Fails on what plainly is no UTF-8 text.
bool text_start(Cursor *text, Fault *fault);

#endif
