// The account of rows that could not be taken: counted by reason, named on stderr at a bounded rate, written to the
// rejects file, and offered to the script as the stream `weir.rejects()`.
#ifndef WEIR_OUTPUT_REJECTS_H
#define WEIR_OUTPUT_REJECTS_H

#include "channel/channel.h"

// The rate limit on printing the rejects of one reason.
typedef struct Allowance {
  int64_t refilled_at;
  unsigned left;
  uint64_t unnamed;
} Allowance;

typedef struct Rejects {
  Context *context;
  uint64_t counts[REASON_COUNT];
  uint64_t earlier;  // how many of them came with a checkpoint
  Allowance allowances[REASON_COUNT];
  Channel *file;  // that of --rejects, or the log in the state directory; NULL without either
  Step *stream;   // NULL unless the script reads it
  Buffer record, line;
  bool is_within_outlet;
} Rejects;

extern const StepKind reject_stream_step;

// `widest_row` is the most bytes that any row takes as JSON.
void rejects_init(Rejects *rejects, Arena *arena, size_t widest_row);

// `record` is JSON.
void rejects_add(Rejects *rejects, Step *at, const Fault *fault, Bytes record);
void rejects_add_row(Rejects *rejects, Step *at, const Fault *fault, const Schema *schema, const Word *row);

// `packed` is msgpack, or empty if the value is gone.
void rejects_add_value(Rejects *rejects, Step *at, const Fault *fault, Bytes packed);

// For a message that a sink had encoded, in any format. `message.data` is NULL if its bytes are gone. The stream gets
// it only at the end of the turn, so it is safe to call from within an outlet.
void rejects_add_message(Rejects *rejects, Step *at, const Fault *fault, Bytes message);

// Hands on the rows that wait in the stream. Returns whether there were any.
bool rejects_emit(Rejects *rejects);

uint64_t rejects_total(const Rejects *rejects);
void rejects_summarize(const Rejects *rejects);

#endif
