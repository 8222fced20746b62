// A source: it counts the records that its decoder reads, and stages their rows in a Sorter, which puts them in order.
#ifndef WEIR_INPUT_SOURCE_H
#define WEIR_INPUT_SOURCE_H

#include "codec/codec.h"
#include "time/sequence.h"
#include "time/sorter.h"

typedef enum SourcePhase {
  SOURCE_READING,
  SOURCE_EXHAUSTED,  // no more input will be read
  SOURCE_CLOSING,    // held rows are released regardless of the watermark
} SourcePhase;

// What has been said on stderr about a source that stalls. The times are on the steady clock.
typedef struct SourceNotices {
  bool has_mentioned_silence;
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
  bool is_live, is_recorded, is_finite;
  Port *ports;
  size_t port_count;
  SourcePhase phase;
  bool expects_tail;  // it is exhausted, but the last line of its file is still to be decoded

  Decoded staged;             // the sorter's staging area, as a decoder sees it
  size_t staged_before_turn;  // the staged count before this turn; a feed credits later rows to the lane that it reads
  int64_t arrival;            // of the input being decoded
  uint64_t repeats;           // how many of the next records to skip, as they were taken before the state was saved
  bool is_repeating;          // the decoder is reading records that are to be skipped

  const Field *sequence_field;  // NULL also under `clock_by`, where each sender has its own sequence
  Sequence sequence;
  uint64_t *received, *lost, *unclaimed;
  SourceNotices notices;
  Sorter sorter;
} Source;

extern const StepKind source_step;

// Creates the decoder. Follows the step's `init`.
bool source_connect(Source *source, const StepSetup *setup, bool is_stream, Fault *fault);

// Decoding -----------------------------------------------------------------------------------------------------------

static inline size_t source_room(const Source *source) { return sorter_room(&source->sorter); }

static inline Decoded *source_decoded(Source *source) { return &source->staged; }

// The time at which its rows arrive.
static inline int64_t source_clock(const Source *source, const Moment *moment) { return moment->arrival; }

// Call these before and after a decoder fills `source_decoded`. The decoder may read at most `max_records`, good or
// bad.
void source_begin_decoding(Source *source, size_t max_records, int64_t arrival);
void source_end_decoding(Source *source, DecodeResult result);

// Decodes a message of one record by the decoder's fast way. There must be room for a row. After false, the message
// must be decoded in full.
static inline bool source_decode_one(Source *source, Bytes payload, const Input *message, int64_t arrival) {
  Word *row = sorter_next_row(&source->sorter);
  if (!source->decoder->decode_one(source->decoder, payload, message, row)) return false;
  row[0].integer = arrival;
  if (source->sequence_field) *source->lost += sequence_follow(&source->sequence, source->sequence_field, row);
  ++*source->received;
  sorter_stage(&source->sorter, 1);
  return true;
}

// Rejects a message that never reached the decoder. `payload.data` is NULL if its bytes are gone.
void source_refuse(Source *source, const Fault *fault, Bytes payload);

// Moving rows --------------------------------------------------------------------------------------------------------

static inline bool source_has_staged(const Source *source) { return intake_has_unjudged(&source->sorter.intake); }
static inline bool source_has_ready(const Source *source) { return sorter_has_ready(&source->sorter); }
static inline size_t source_passing_rows(const Source *source) { return sorter_passing_rows(&source->sorter); }
static inline bool source_holds_rows(const Source *source) { return sorter_holds_rows(&source->sorter); }

// Refills the ready list if it is empty. Returns whether anything moved.
static inline bool source_release(Source *source) {
  bool is_open = source->phase == SOURCE_READING || source->expects_tail;
  Supply supply = source->phase == SOURCE_CLOSING ? SUPPLY_CLOSING : is_open ? SUPPLY_OPEN : SUPPLY_OVER;
  return sorter_release(&source->sorter, supply);
}

// No row that it will still emit is older than this.
static inline int64_t source_next_time(const Source *source) { return sorter_next_time(&source->sorter); }

// Emits at most `count` ready rows.
static inline void source_emit(Source *source, size_t count) { sorter_emit(&source->sorter, count); }

// Its time -----------------------------------------------------------------------------------------------------------

// The newest time that it has accepted; TIME_MIN before the first, and under `clock_by`.
static inline int64_t source_newest(const Source *source) { return source->sorter.clock.watermark.newest; }

static inline bool source_has_time(const Source *source) { return source->sorter.timing != TIMING_NONE; }

// Makes a source that has accepted no row yet refuse those older than `time`.
static inline void source_start_at(Source *source, int64_t time) {
  if (source_newest(source) == TIME_MIN) watermark_raise(&source->sorter.clock.watermark, time, CAUSE_EARLIER_RUN);
}

#endif
