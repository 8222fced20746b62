// The state of :over. Only over.c and the migration in format_1.c use it.
#ifndef WEIR_STEP_WINDOW_OVER_H
#define WEIR_STEP_WINDOW_OVER_H

#include <assert.h>

#include "aggregate/sliding.h"
#include "step/window/window.h"

typedef struct OverKey {
  // The window has all the key's rows since `first_time`; `last_time` is its newest row's.
  int64_t first_time, last_time;
  SlidingRows rows;  // must be last, as a summary follows it
} OverKey;

// A line's `now` is the time of its latest row or watermark.
typedef struct OverLine {
  WindowLine line;
  size_t waiting_count;
} OverLine;

typedef struct Over {
  Window window;
  SlidingCaches caches;
  uint32_t rows;  // of a full window, including the `following` rows; 0 with `range`
  int64_t range;
  int64_t following;  // rows, or a duration
  // The rows whose output waits for `following` rows. Each is stored as an input row, followed by its position.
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

// Appends a row to the key's waiting rows, and returns it for the caller to fill.
static inline Word *over_add_waiting(Over *over, KeyId id, uint64_t position) {
  assert(over->waiting);
  Word *row = block_queue_extend(&over->waiting_rows, &over->waiting[partition_of(id)]);
  row[over->window.input_words].bits = position;
  ((OverLine *)keys_line(&over->window.keys))->waiting_count++;
  return row;
}

#endif
