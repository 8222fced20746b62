// The state of :hop and of :tumble in time. Only hop.c, hop_resume.c and the migration in format_1.c use it.
#ifndef WEIR_STEP_WINDOW_HOP_H
#define WEIR_STEP_WINDOW_HOP_H

#include "aggregate/summary_queue.h"
#include "step/window/periods.h"
#include "step/window/window.h"

// A key's rows from the start of one window to the start of the next.
typedef struct Slice {
  int64_t start;
  uint64_t rows;
} Slice;

typedef struct HopKey {
  Slice open;              // the newest; it has no rows if the key is dormant
  uint64_t rows;           // in all its slices
  SummaryQueue queue;      // of the older slices
  bool has_latest;         // its summary in `Hop.latest` has been written
  bool is_ahead;           // the key has had a row at exactly the current window's end, and has closed that window
  uint16_t empty_windows;  // the empty windows that the key has emitted in this jump of time
} HopKey;

// A line's `now` is not used.
typedef struct HopLine {
  WindowLine line;
  Period current, next;  // the first two windows that have not closed
  int64_t slice_start;   // of the latest row, if windows overlap
  int64_t steady_until;  // a row before this time closes no window, and is in the same slice as the previous row
  int64_t stepped_to;    // the machine's clock jumped to this time, so no earlier window is emitted as empty
  size_t active_count;   // the line's active keys
} HopLine;

typedef struct Hop {
  Window window;
  Periods periods;
  Word *open_totals;  // by partition
  SummaryQueues queues;
  Slice *slices;  // by place in the queues
  // Summaries of Aggregates.carries, each with a key's last values: so far, before its open slice, and before each
  // queued slice.
  Word *latest, *before_open, *before_slices;
  bool emits_empty, holds_dormant;
  uint64_t *between, *skipped;  // rows that no window covers; empty windows that were left out
} Hop;

static inline HopKey *hop_key(const Hop *hop, KeyId id) { return keys_payload(&hop->window.keys, id); }

static inline HopLine *hop_line(const Hop *hop) { return keys_line(&hop->window.keys); }

static inline Word *hop_open_total(const Hop *hop, KeyId id) {
  return summaries_at(&hop->window.aggregates.summaries, hop->open_totals, partition_of(id));
}

// The slice at `age` (0 is the oldest). The open slice is the last.
static inline Slice *hop_slice(const Hop *hop, KeyId id, uint32_t age) {
  HopKey *key = hop_key(hop, id);
  if (age == key->queue.count) return &key->open;
  return &hop->slices[summary_queue_place(&hop->queues, partition_of(id), &key->queue, age)];
}

static inline Word *hop_latest(const Hop *hop, KeyId id) {
  return summaries_at(&hop->window.aggregates.carries, hop->latest, partition_of(id));
}

// The key's last values before the slice at `age`.
static inline Word *hop_before(const Hop *hop, KeyId id, uint32_t age) {
  const Summaries *carries = &hop->window.aggregates.carries;
  const SummaryQueue *queue = &hop_key(hop, id)->queue;
  if (age == queue->count) return summaries_at(carries, hop->before_open, partition_of(id));
  return summaries_at(carries, hop->before_slices, summary_queue_place(&hop->queues, partition_of(id), queue, age));
}

// For loading: makes the window that ends at `end` the line's current one.
void hop_resume_line(const Hop *hop, HopLine *line, int64_t end, Archive *archive);

// For loading: checks and counts a key whose slices and their totals are in place, and sums its queue's back.
void hop_resume_key(Hop *hop, KeyId id, Archive *archive);

#endif
