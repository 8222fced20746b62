// Event time with one watermark for all rows: decides which rows are accepted, and when they are released.
//
// On a live input the machine's clock guards it. The watermark never passes that clock less `lateness`, and a row more
// than `max_ahead` past it is rejected. As the machine's clock may be the wrong one, there are two exceptions:
// - After a step, the old clock runs on until a row is nearer the new one.
// - Until a row of this run has agreed with the clock, rows far past it are judged by their neighbours, as in a file.
#ifndef WEIR_TIME_ONE_CLOCK_H
#define WEIR_TIME_ONE_CLOCK_H

#include "time/intake.h"
#include "time/reorder.h"
#include "time/row_tree.h"

typedef struct OneClock {
  Intake *intake;
  Watermark watermark;
  int64_t ceiling;  // how far the input's slowest lane has come; TIME_MAX without lanes
  Reorder reorder;
  RowTree early;       // the held rows that are past the clock, so that a full buffer can drop the furthest
  bool is_restarting;  // all held rows are being released, and then time restarts

  int64_t wall;           // the machine's clock; TIME_MAX if rows are not checked against it
  int64_t unproven_step;  // how far `wall` has stepped from the clock that the rows last agreed with
  bool is_confirmed;      // a row of this run was within `max_ahead` of the clock

  int64_t doubted_since;  // in listening time: when the input ran dry with a row waiting for neighbours; else TIME_MAX
  bool is_impatient;      // that row's wait is over: it is judged by the neighbours that have come
  int64_t lone_time;      // of the last row that was rejected for having no neighbours; TIME_MIN if there is none
  bool has_mentioned_backwards;
} OneClock;

void one_clock_init(OneClock *self, Intake *intake);

// Call on each turn before rows are judged.
void one_clock_attend(OneClock *self, int64_t wall, const ClockNews *news);

// Fills the ready list, which must be empty. Stops when that is full, or at a row that must wait for its neighbours.
// Returns whether time restarted.
bool one_clock_admit(OneClock *self);

// Rows have been staged, or a message gave none.
static inline void one_clock_hear(OneClock *self) {
  self->watermark.silent_since = TIME_MAX;
  if (self->intake->rules.guard == GUARD_CLOCK) return;
  self->doubted_since = TIME_MAX;
  self->is_impatient = false;
}

// The input was found empty.
void one_clock_hear_nothing(OneClock *self);

// The latest row time that the guard takes as plausible, with the machine's clock at `wall`.
int64_t one_clock_plausible(const OneClock *self, int64_t wall);

static inline int64_t one_clock_oldest_held(const OneClock *self) {
  return min_i64(reorder_oldest(&self->reorder), row_tree_oldest(&self->early));
}

// Whether the watermark will move without another row.
bool one_clock_will_move(const OneClock *self);

// How long the loop may sleep. `is_awaited` if a step below holds something for the watermark to release.
int64_t one_clock_patience(const OneClock *self, bool is_awaited);

// The held rows and the guard's state. The watermark's `value` and `newest` must be loaded before.
void one_clock_persist(OneClock *self, Word *scratch, Archive *archive);

#endif
