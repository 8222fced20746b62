// Takes rows in their order of arrival, and gives them in time order. Sources and `:retime` each have one.
//
// In each turn its owner stages rows, calls `sorter_attend`, and then `sorter_release` and `sorter_emit` until nothing
// moves. If the input was found empty, it calls `sorter_hear_nothing` and moves rows again.
#ifndef WEIR_TIME_SORTER_H
#define WEIR_TIME_SORTER_H

#include "time/one_clock.h"
#include "time/sender_clocks.h"

typedef enum Timing {
  TIMING_NONE,  // every row is at 0
  TIMING_ARRIVAL,
  TIMING_EVENT,
} Timing;

typedef struct Sorter {
  Intake intake;
  Timing timing;
  bool is_live;
  bool is_awaited;        // a step below holds rows until the watermark moves
  OneClock clock;         // without event time, only its watermark and `is_restarting` are used
  SenderClocks *senders;  // replaces `clock` under `clock_by`; else NULL
  int64_t arrival;        // of this turn; TIME_MAX for a recording
  size_t held;            // the gauge `buffer`
  Word *restored;         // holds the ready rows of a checkpoint
} Sorter;

// Reads the time options from the step's plan, and adds its meters to the step.
void sorter_init(Sorter *sorter, Step *step, Arena *arena, Timing timing);
void sorter_close(Sorter *sorter);

// Staging ------------------------------------------------------------------------------------------------------------

static inline size_t sorter_room(const Sorter *sorter) { return sorter->intake.capacity - sorter->intake.staged_count; }

// Where the next rows are to be written. Each one's time word takes its arrival, unless it holds its event time.
static inline Word *sorter_next_row(const Sorter *sorter) {
  return intake_staged_row(&sorter->intake, sorter->intake.staged_count);
}

// Stages the `count` rows that were written at `sorter_next_row`. With a count of 0 it still ends a silence.
static inline void sorter_stage(Sorter *sorter, size_t count) {
  sorter->intake.staged_count += count;
  one_clock_hear(&sorter->clock);
}

// Moving rows --------------------------------------------------------------------------------------------------------

void sorter_attend(Sorter *sorter, const Moment *now, Link link);

// Refills the ready list if it is empty. Returns whether any row was judged or released, or time restarted.
bool sorter_release(Sorter *sorter, Supply supply);

// Emits at most `count` ready rows.
void sorter_emit(Sorter *sorter, size_t count);

// Emits every row that can be released, without asking whether the steps below have room.
void sorter_emit_all(Sorter *sorter, Supply supply);

void sorter_hear_nothing(Sorter *sorter);

// Raises the watermark for the host program: under `clock_by`, that of every sender.
void sorter_advance(Sorter *sorter, int64_t time);

// Where it stands ----------------------------------------------------------------------------------------------------

// The number of rows that are staged or ready, and so not counted in `buffer`.
static inline size_t sorter_passing_rows(const Sorter *sorter) {
  const Intake *intake = &sorter->intake;
  return intake->staged_count - intake->judged + intake->ready_count - intake->ready_at;
}

static inline bool sorter_holds_rows(const Sorter *sorter) {
  return sorter_passing_rows(sorter) || sorter->intake.pool.count;
}

// Under `clock_by`, rows are judged only as they are emitted, so the staged ones count as ready.
static inline bool sorter_has_ready(const Sorter *sorter) {
  return sorter->senders ? intake_has_unjudged(&sorter->intake) : intake_has_ready(&sorter->intake);
}

// Whether the sorter has `idle`, but no time yet from which silence could advance its watermark.
static inline bool sorter_lacks_start(const Sorter *sorter) {
  const Watermark *watermark = &sorter->clock.watermark;
  return watermark->idle_start == TIME_MIN && watermark->newest == TIME_MIN && watermark->value == TIME_MIN &&
         sorter->intake.rules.idle != TIME_MAX && !sorter->senders;
}

// Gives a sorter that lacks a start the time of `partner`'s first row, or else `partner`'s watermark, if it has either.
void sorter_borrow_start(Sorter *sorter, const Sorter *partner);

// No row that it will still emit is older than this. TIME_MIN under `clock_by`, where the senders share no order.
static inline int64_t sorter_next_time(const Sorter *sorter) {
  const Intake *intake = &sorter->intake;
  if (sorter->senders) return TIME_MIN;
  if (intake_has_ready(intake)) return row_time(intake->ready[intake->ready_at]);
  return min_i64(sorter->clock.watermark.value, one_clock_oldest_held(&sorter->clock));
}

// How long the loop may sleep before the clock could move a row. `steps_wait` if any step holds something that a
// watermark would release.
int64_t sorter_patience(const Sorter *sorter, bool steps_wait);

// The state is saved by two functions, because format 1 has a source's `sequence` between their parts.
void sorter_persist_watermark(Sorter *sorter, Archive *archive);
void sorter_persist_rows(Sorter *sorter, Archive *archive);

#endif
