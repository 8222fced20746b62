// The rows that one input of a union or join has sent, and that the step still needs.
//
// They lie in a queue of `max_rows`. Where the script did not state that bound, further rows wait in a file and move
// up as there is room, so the queue is full whenever the file has any.
#ifndef WEIR_STEP_JOIN_SIDE_H
#define WEIR_STEP_JOIN_SIDE_H

#include "base/spill.h"
#include "step/join/row_queue.h"
#include "step/step.h"

typedef struct Side {
  RowQueue queue;
  size_t count;                    // the rows in the queue and in the spill file together
  size_t held;                     // how many of the oldest rows the step has taken; the rest wait their turn
  size_t fetched;                  // how many of the waiting rows have had their keys fetched ahead
  int64_t bound;                   // no row older than this will come
  size_t reserve;                  // room that is kept for a burst from the steps above
  bool is_one_by_one;              // its sources send one row at a time, as each may become many
  const Step *nearest_table_join;  // upstream, or NULL. If its table repeats a key, one row becomes several
  bool loses_ties;                 // its rows wait for all of the other side's at the same time

  bool can_spill;
  Spill spill;
  RowQueue spilled;

  // A checkpoint under way has saved the oldest `saved` rows, and still needs the `owed` after them.
  Pieces pieces;
  size_t saved, owed;
} Side;

// Reads `max_rows` and `can_spill` from the step's plan.
void side_init(Side *side, Step *step, size_t port, Arena *arena);

// Adds a row to the spill file, for a side whose queue is full. NULL if the side may not spill, or the file is full.
QueuedRow *side_add_spilled(Side *side);

// Room for another row, or NULL.
static inline QueuedRow *side_add(Side *side) {
  if (side->queue.count == side->queue.capacity) return side_add_spilled(side);
  side->count++;
  return row_queue_add(&side->queue);
}

void side_drop_oldest_slowly(Side *side);

static inline void side_drop_oldest(Side *side) {
  if (__builtin_expect(side->spilled.count || side->pieces.archive, 0)) {
    side_drop_oldest_slowly(side);
    return;
  }
  side->count--;
  row_queue_drop_oldest(&side->queue);
}

// Notes that a row in the queue has had a match.
static inline void side_mark(Side *side, QueueId id) {
  QueuedRow *queued = row_queue_get(&side->queue, id);
  if (side->pieces.archive && !queued->is_marked) {
    queued->is_newly_marked = row_queue_index(&side->queue, id) - side->saved < side->owed;
  }
  queued->is_marked = true;
}

// Saves or loads the bound, and the rows with their marks under `name`. Loaded rows all wait, and are in no chain.
void side_persist(Side *side, const char *name, Archive *archive);

#endif
