// :hop, and :tumble in time, which is a hop whose windows do not overlap.
//
// A key's rows are summed in slices, cut wherever a window starts. Rows come in order and a window closes before any
// later row is added, so a closing window is all the slices that the key holds. The newest slice is open; those before
// it wait in a ring, which tumbling windows do without.
//
// A key is active while it holds rows, and dormant while it is held only for empty windows or a carried value. Active
// keys stay at the table's new end, so closing a window need not walk the dormant ones.
//
// With an inclusive aggregate a window stays open at its very end. It closes for each key as that key's first row at
// that time comes, and for the others once time has moved on.
#ifndef WEIR_STEP_WINDOW_HOP_H
#define WEIR_STEP_WINDOW_HOP_H

#include "aggregate/ring.h"
#include "step/window/schedule.h"
#include "step/window/window.h"

typedef struct Slice {
  int64_t start;
  uint64_t rows;
} Slice;

typedef struct Partition {
  Slice open;     // it has no rows if the key is dormant
  uint64_t rows;  // in all slices
  Ring ring;
  bool is_ahead;     // it has had a row at the very end of the current window, which is therefore closed for it
  Sample samples[];  // the values to carry into the next window; then the last values of the open slice
} Partition;

typedef struct Hop {
  Window window;
  Schedule schedule;
  Period current, next;  // the first two windows that have not closed
  int64_t slice_start;   // of the latest row, if windows overlap
  int64_t steady_until;  // a row before this time closes nothing, and belongs to the same slice as the one before
  Word *open_totals;     // by partition
  Rings rings;
  Slice *slices;          // by partition and place in its ring
  Sample *slice_samples;  // the last values of each
  size_t active_count;
  bool emits_empty, holds_dormant;
  uint64_t *between, *skipped;  // rows that no window covers; empty windows that a stop left out
} Hop;

static inline Partition *partition_at(const Hop *hop, KeyId id) { return keys_payload(&hop->window.keys, id); }

static inline Word *open_total(const Hop *hop, KeyId id) {
  return window_summary_at(&hop->window, hop->open_totals, partition_of(id));
}

static inline size_t sample_count(const Hop *hop) { return hop->window.aggregates.sample_count; }

static inline Sample *open_samples(const Hop *hop, Partition *partition) {
  return partition->samples + sample_count(hop);
}

// Where the slice with `age` older ones lies in `slices`.
static inline size_t slice_place(const Hop *hop, KeyId id, const Partition *partition, uint32_t age) {
  return partition_of(id) * hop->rings.capacity + ring_place(&hop->rings, &partition->ring, age);
}

static inline Sample *slice_samples(const Hop *hop, size_t place) {
  return hop->slice_samples + place * sample_count(hop);
}

// If the key holds no rows, drops it or lets it lie dormant.
void hop_rest_if_unused(Hop *hop, KeyId id);

// Whether the key's oldest slice is no part of the next window.
bool hop_has_spent_slice(const Hop *hop, KeyId id, const Partition *partition);

// Emits the key's current window, if it has one, and lets go of the slices that no later window needs.
void hop_close_for_key(Hop *hop, KeyId id, const Word *edge, int64_t newest);

// Makes a window the current one, and drops the dormant keys that have expired by its start.
void hop_open_window(Hop *hop, Period period);

// Closes the windows that end at or before `limit`. Where they would emit nothing, it jumps to `now`.
void hop_close_until(Hop *hop, int64_t limit, int64_t now);

#endif
