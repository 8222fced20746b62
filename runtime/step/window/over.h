// The state of :over. Only over.c and the migration in format_1.c use it.
#ifndef WEIR_STEP_WINDOW_OVER_H
#define WEIR_STEP_WINDOW_OVER_H

#include <assert.h>

#include "aggregate/sliding.h"
#include "step/window/window.h"

typedef struct OverKey {
  int64_t first_time, last_time;  // since when the window has missed none of the key's rows; of its newest row
  SlidingRows rows;               // last, as a summary follows it
} OverKey;

// A line's `now` is the time of its latest row or watermark.
typedef struct OverLine {
  WindowLine line;
  size_t waiting_count;
} OverLine;

typedef struct Over {
  Window window;
  SlidingCaches caches;
  uint32_t rows;  // of a full window, those that follow included; 0 with `range`
  int64_t range;
  int64_t following;  // rows, or a duration
  // The rows whose output waits for those that follow: each is an input row, and then its position.
  BlockPool waiting_rows;
  BlockQueue *waiting;  // by partition; NULL if none ever waits
  bool is_eager;        // with `range`: every key has a deadline for dropping its oldest row
  int64_t saved_range;  // while state is being loaded
} Over;

static inline Sliding over_sliding(const Over *over) {
  Over *own = (Over *)over;
  return (Sliding){&own->window.aggregates.summaries, &own->window.aggregates.kept, &own->caches};
}

static inline OverKey *over_key(const Over *over, KeyId id) { return keys_payload(&over->window.keys, id); }

// Adds a row to those of the key that wait, and returns it to be filled.
static inline Word *over_add_waiting(Over *over, KeyId id, uint64_t position) {
  assert(over->waiting);
  Word *row = block_queue_extend(&over->waiting_rows, &over->waiting[partition_of(id)]);
  row[over->window.input_words].bits = position;
  ((OverLine *)keys_line(&over->window.keys))->waiting_count++;
  return row;
}

#endif
