// The front of a step with two streams as inputs: it makes one timeline of them.
//
// Each side has a ring of `max_rows`. Its oldest rows may be *held*: the step has seen them and still needs them. The
// others *wait* until the other side can send nothing that goes before them. So what the step sees, and which rows
// find no room, does not depend on how the inputs interleave, provided that their sources keep to `merge_room`.
#ifndef WEIR_STEP_JOIN_MERGE_H
#define WEIR_STEP_JOIN_MERGE_H

#include "step/join/join_key.h"
#include "step/join/pairing.h"
#include "step/row/ring.h"

enum { NEITHER = 2 };

typedef struct MergeSide {
  RowRing ring;
  size_t held;
  int64_t bound;       // no row older than this will come
  size_t reserve;      // room that is kept for a burst from the steps above
  bool is_one_by_one;  // its sources send one row at a time, as each may become many
  bool loses_ties;     // its rows wait for all of the other side's at the same time
} MergeSide;

typedef struct Merge {
  Step step;
  MergeSide sides[2];
  size_t first;  // the side that goes first when both have a row of the same time
  // Takes rows while `merge_next` has one, then frees those that it no longer needs at `merge_now`.
  void (*drain)(struct Merge *merge);
} Merge;

// With `pacing.waits_for_ties`, the order at equal times is fixed; without, a row goes on as early as it can.
void merge_init(Merge *merge, const StepSetup *setup, size_t first, void (*drain)(Merge *merge));

static inline bool merge_has_waiting(const MergeSide *side) { return side->ring.count > side->held; }

static inline RingRow *merge_first_waiting(const MergeSide *side) { return row_ring_at(&side->ring, side->held); }

// The side whose first waiting row is next on the timeline, or NEITHER if that is not yet known.
static inline size_t merge_next(const Merge *merge) {
  const MergeSide *sides = merge->sides;
  size_t first = merge->first, second = !first;
  if (merge_has_waiting(&sides[first]) && merge_has_waiting(&sides[second])) {
    bool is_second =
        row_time(merge_first_waiting(&sides[second])->row) < row_time(merge_first_waiting(&sides[first])->row);
    return is_second ? second : first;
  }
  size_t port = merge_has_waiting(&sides[RIGHT]) ? RIGHT : LEFT;
  if (!merge_has_waiting(&sides[port])) return NEITHER;
  int64_t time = row_time(merge_first_waiting(&sides[port])->row), bound = sides[!port].bound;
  return time < bound || (time == bound && !sides[port].loses_ties) || merge->step.inputs[!port].ended ? port : NEITHER;
}

static inline int64_t merge_side_now(const Merge *merge, size_t port) {
  const MergeSide *side = &merge->sides[port];
  if (merge_has_waiting(side)) return row_time(merge_first_waiting(side)->row);
  return merge->step.inputs[port].ended ? TIME_MAX : side->bound;
}

// The earliest time that the step may still see. TIME_MAX once it has seen all.
static inline int64_t merge_now(const Merge *merge) {
  return min_i64(merge_side_now(merge, LEFT), merge_side_now(merge, RIGHT));
}

static inline bool merge_has_ended(const Merge *merge) {
  return merge->step.inputs[LEFT].ended && merge->step.inputs[RIGHT].ended;
}

// Whether a side has no row at `time` or later. An input that has ended counts only once the timeline has passed it,
// as it is chance how much sooner its end is known.
static inline bool merge_side_is_over(const Merge *merge, size_t port, int64_t time) {
  return merge->step.inputs[port].ended && time > merge->sides[port].bound;
}

// With a large table, starts to fetch the key of the row that comes a little after the side's row at `index`.
static inline void merge_look_ahead(const MergeSide *side, size_t index, const JoinKey *key, const KeyTable *table) {
  enum { AHEAD = 8 };
  if (key_table_outgrows_cache(table) && index + AHEAD < side->ring.count) {
    join_key_prefetch(key, table, row_ring_at(&side->ring, index + AHEAD)->row);
  }
}

// These are the step's callbacks.
void merge_push(Step *step, size_t port, const Word *const *rows, size_t count);
void merge_advance(Step *step, size_t port, int64_t watermark);
void merge_finish(Step *step, size_t port);
size_t merge_room(const Step *step, size_t port);

// Saves or loads all rows as waiting. A step that holds some says how many itself.
void merge_persist(Step *step, Archive *archive);

#define MERGE_CALLBACKS .push = merge_push, .advance = merge_advance, .finish = merge_finish, .room = merge_room

#endif
