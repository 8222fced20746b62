// A source: from decoded records to rows in time order.
//
//   decode -> staged (in order of arrival) -> release -> [reorder] -> ready (in time order) -> emit
//
// Ready rows point into the staging area or the reorder buffer, so neither is reused until all have been emitted.
#ifndef WEIR_INPUT_SOURCE_H
#define WEIR_INPUT_SOURCE_H

#include "codec/codec.h"
#include "step/step.h"
#include "time/reorder.h"
#include "time/watermark.h"

typedef enum Timing { TIMING_NONE, TIMING_ARRIVAL, TIMING_EVENT } Timing;

typedef enum SourcePhase {
  SOURCE_READING,
  SOURCE_EXHAUSTED,  // no more input will come
  SOURCE_CLOSING,    // held rows go on, whatever the watermark
} SourcePhase;

// What is said once about a source.
typedef struct SourceNotices {
  bool backwards, silence;
  int64_t paused_since, quiet_until;
} SourceNotices;

// An input of a step below a source, whose other input does not depend on that source.
typedef struct Port {
  const Step *step;
  size_t number;
  const Plan *others;  // the sources of the other input
} Port;

typedef struct Source {
  Step step;
  size_t channel_index;  // also that of its feed
  Decoder *decoder;
  Timing timing;
  const Field *time_field, *sequence_field;
  bool is_live, is_recorded, is_finite;
  bool is_awaited;  // a step below holds rows until the watermark moves
  Port *ports;
  size_t port_count;
  SourcePhase phase;
  Watermark watermark;
  Reorder reorder;

  Decoded staged;     // until a row is admitted, its time word holds the clock at its arrival
  size_t stamped;     // rows that have that word, and are counted
  size_t admitted;    // rows that have been judged
  int64_t arrival;    // of the input being decoded
  uint64_t repeats;   // the records to come that were taken before the state was saved
  size_t capacity;
  bool is_repeating;
  bool is_impatient;  // a pipe has been quiet: judge rows by the neighbours that there are

  const Word *ready[BATCH_ROWS];
  size_t ready_at, ready_count;
  Word *restored;  // holds the ready rows of a checkpoint

  int64_t next_sequence;
  bool knows_sequence;
  uint64_t *received, *lost, *unclaimed;
  SourceNotices notices;
} Source;

extern const StepKind source_step;

// Follows the step's `init`.
bool source_connect(Source *source, const StepSetup *setup, bool is_file, Fault *fault);

static inline size_t source_room(const Source *source) { return source->staged.capacity - source->staged.count; }

// Decodes at most `max_records` into the staging area. `arrival` is the clock that the rows are judged by.
DecodeResult source_decode(Source *source, Input *input, size_t max_records, int64_t arrival, Fault *fault);

// What comes before and after a call of a decoder that fills `staged`.
void source_begin_decoding(Source *source, size_t max_records, int64_t arrival);
void source_end_decoding(Source *source, DecodeResult result);

// Counts a message that never reached the decoder. `payload.data` is NULL if its bytes are gone.
void source_refuse(Source *source, const Fault *fault, Bytes payload);

static inline Word *source_staged_row(const Source *source, size_t index) {
  return source->staged.rows + index * source->step.schema->words;
}

// What its rows are judged by.
static inline int64_t source_clock(const Source *source, const Moment *moment) {
  return source->timing == TIMING_ARRIVAL ? moment->arrival : moment->wall;
}

void source_follow_sequence(Source *source, const Word *row);

// `source_decode` by the decoder's short way, where there is room for a row. False if the message needs the long way.
static inline bool source_decode_one(Source *source, Bytes payload, const Input *message, int64_t arrival) {
  Word *row = source_staged_row(source, source->staged.count);
  if (!source->decoder->decode_one(source->decoder, payload, message, row)) return false;
  row[0].integer = arrival;
  if (source->sequence_field) source_follow_sequence(source, row);
  ++*source->received;
  source->stamped = ++source->staged.count;
  if (source->is_live) source->watermark.silent_since = TIME_MAX;
  return true;
}

static inline bool source_has_staged(const Source *source) { return source->admitted < source->staged.count; }
static inline bool source_has_ready(const Source *source) { return source->ready_at < source->ready_count; }

// The rows that it holds outside the reorder buffer.
static inline size_t source_passing_rows(const Source *source) {
  return source->staged.count - source->admitted + source->ready_count - source->ready_at;
}

static inline bool source_holds_rows(const Source *source) {
  return source_passing_rows(source) || source->reorder.count;
}

// The newest time that it has accepted; TIME_MIN before the first.
static inline int64_t source_newest(const Source *source) { return source->watermark.newest; }

static inline bool source_has_time(const Source *source) { return source->timing != TIMING_NONE; }

static inline bool source_has_int_time(const Source *source) {
  return source->timing == TIMING_EVENT && !source->watermark.is_real_time;
}

// Makes a source that has accepted no row yet refuse those older than `time`.
static inline void source_start_at(Source *source, int64_t time) {
  if (source->watermark.newest == TIME_MIN) source->watermark.value = max_i64(source->watermark.value, time);
}

// Once the ready rows are gone, makes more. Returns whether anything moved.
bool source_release(Source *source);

// The input was polled and found empty.
void source_hear_nothing(Source *source, Moment now);

// No row that it will still emit is older than this.
int64_t source_next_time(const Source *source);

// Emits at most `count` ready rows.
void source_emit(Source *source, size_t count);

static inline bool source_is_spent(const Source *source) {
  return source->phase == SOURCE_CLOSING && !source_holds_rows(source);
}

#endif
