// The front of a step with two streams as inputs: it puts their rows in one order of time.
//
// A side's rows wait until the other side can no longer send an earlier one. So neither the order in which the step
// sees rows, nor which rows are rejected for lack of room, depends on which input happens to be read first. That holds
// as long as the sources send no more rows than `interleave_room` allows.
#ifndef WEIR_STEP_JOIN_INTERLEAVE_H
#define WEIR_STEP_JOIN_INTERLEAVE_H

#include "step/join/join_key.h"
#include "step/join/pairing.h"
#include "step/join/side.h"

enum { NEITHER = 2, FETCHED_ROWS = 32 };

typedef struct Interleave {
  Step step;
  Side sides[2];
  size_t first;  // the side that goes first when both have a row of the same time
  // Takes rows while `interleave_next` has one, then frees those that it no longer needs at `interleave_now`.
  void (*drain)(struct Interleave *both);
} Interleave;

// With `pacing.waits_for_ties`, the order at equal times is fixed; without, a row goes on as early as it can.
void interleave_init(Interleave *both, const StepSetup *setup, size_t first, void (*drain)(Interleave *both));

static inline bool interleave_has_waiting(const Side *side) { return side->queue.count > side->held; }

static inline QueuedRow *interleave_first_waiting(const Side *side) { return row_queue_at(&side->queue, side->held); }

// The side whose first waiting row is next on the timeline, or NEITHER if that is not yet known.
static inline size_t interleave_next(const Interleave *both) {
  const Side *sides = both->sides;
  size_t first = both->first, second = !first;
  if (interleave_has_waiting(&sides[first]) && interleave_has_waiting(&sides[second])) {
    bool is_second = row_time(interleave_first_waiting(&sides[second])->row) <
                     row_time(interleave_first_waiting(&sides[first])->row);
    return is_second ? second : first;
  }
  size_t port = interleave_has_waiting(&sides[RIGHT]) ? RIGHT : LEFT;
  if (!interleave_has_waiting(&sides[port])) return NEITHER;
  int64_t time = row_time(interleave_first_waiting(&sides[port])->row), bound = sides[!port].bound;
  return time < bound || (time == bound && !sides[port].loses_ties) || both->step.inputs[!port].ended ? port : NEITHER;
}

static inline int64_t interleave_side_now(const Interleave *both, size_t port) {
  const Side *side = &both->sides[port];
  if (interleave_has_waiting(side)) return row_time(interleave_first_waiting(side)->row);
  return both->step.inputs[port].ended ? TIME_MAX : side->bound;
}

// The earliest time that the step may still see. TIME_MAX once it has seen all.
static inline int64_t interleave_now(const Interleave *both) {
  return min_i64(interleave_side_now(both, LEFT), interleave_side_now(both, RIGHT));
}

static inline bool interleave_has_ended(const Interleave *both) {
  return both->step.inputs[LEFT].ended && both->step.inputs[RIGHT].ended;
}

// Whether a side has no row at `time` or later. An input that has ended counts only once `time` is past its last row
// and watermark. How early its end becomes known depends on the order of reading, and must not affect the results.
static inline bool interleave_side_is_over(const Interleave *both, size_t port, int64_t time) {
  return both->step.inputs[port].ended && time > both->sides[port].bound;
}

// The slow path of `interleave_fetch_ahead`.
size_t interleave_fetch(Side *side, const JoinKey *key, const KeyTable *table, KeyId *ids);

// Call before taking each of a side's waiting rows. With a large table, it now and then looks up the keys of the next
// rows together, so that their waits for memory overlap. It then gives their `ids`, up to FETCHED_ROWS, and returns how
// many they are; otherwise it returns 0.
static inline size_t interleave_fetch_ahead(Side *side, const JoinKey *key, const KeyTable *table, KeyId *ids) {
  if (!key_table_outgrows_cache(table)) return 0;
  if (side->fetched == 0) return interleave_fetch(side, key, table, ids);
  side->fetched--;
  return 0;
}

// These are the step's callbacks.
void interleave_push(Step *step, size_t port, const Word *const *rows, size_t count);
void interleave_advance(Step *step, size_t port, int64_t watermark);
void interleave_finish(Step *step, size_t port);
size_t interleave_room(const Step *step, size_t port);
void interleave_restart(Step *step, size_t port);
void interleave_close(Step *step);

// Saves or loads the rows of both sides. Loaded rows all count as waiting, so a step that uses `Side.held` must save
// and load that itself.
void interleave_persist(Step *step, Archive *archive);

#define INTERLEAVE_CALLBACKS                                                                                    \
  .push = interleave_push, .advance = interleave_advance, .finish = interleave_finish, .room = interleave_room, \
  .close = interleave_close

#endif
