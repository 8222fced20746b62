// The end of a branch: encodes rows, or the values that a handler sends, and gives them to a channel.
#ifndef WEIR_OUTPUT_SINK_H
#define WEIR_OUTPUT_SINK_H

#include "channel/channel.h"
#include "codec/codec.h"

typedef struct Sink {
  Step step;
  Channel *channel;  // NULL discards
  Encoder *encoder;  // NULL where the script gives finished bytes
  Buffer encoded;
  Function *topic_function;
  Buffer topic;
  bool has_topic, may_wait;
  bool is_resumed;  // it wrote to this file before a reload or a restart
  size_t batch_rows, pending_rows;
  Bytes value;                 // the value that `sink_send` is sending, for its reject
  Word *pending;               // copies of the rows of a batch, for their rejects
  int64_t batch_wait, due_at;  // on the steady clock; TIME_MAX while no batch is open
  uint64_t *written, *unheard;
  uint64_t *overrun;  // NULL unless it drops for subscribers that are full
} Sink;

extern const StepKind sink_step;

// Follows the step's `init`.
void sink_connect(Sink *sink, const StepSetup *setup, Channel *channel);

// Writes the header, unless the file has it.
void sink_begin(Sink *sink);

// For `weir.output`: writes a value that is given as msgpack. Returns false if it was rejected.
bool sink_send(Sink *sink, Bytes topic, Bytes value);

// Sends the open batch, if there is one.
void sink_flush(Sink *sink);

// Recounts a written message as rejected, because its peer refused it.
void sink_count_refused(Sink *sink, Bytes payload, const Fault *fault);

// Recounts written rows as rejected, because they never left the channel.
void sink_count_undelivered(Sink *sink, uint64_t rows);

typedef struct SinkCounts {
  uint64_t rows_in, rejected, written, unheard, overrun;
} SinkCounts;

SinkCounts sink_counts(const Sink *sink);
void sink_set_counts(Sink *sink, SinkCounts counts);

#endif
