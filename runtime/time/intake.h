// The rows that a source or `:retime` is putting in order, at their three stages:
//
//   staged (in order of arrival) -> judged -> held in the pool, unless they can go at once -> ready (in time order)
//
// Ready rows point into the staging area or the pool, so neither is reused until all have been emitted.
#ifndef WEIR_TIME_INTAKE_H
#define WEIR_TIME_INTAKE_H

#include "step/step.h"
#include "time/listening.h"
#include "time/row_pool.h"
#include "time/watermark.h"

typedef enum Supply {
  SUPPLY_OPEN,
  SUPPLY_OVER,     // no more rows will come
  SUPPLY_CLOSING,  // no more rows will come, and the held rows are released regardless of the watermark
} Supply;

typedef struct Intake {
  Step *step;  // that emits the rows
  TimeRules rules;
  Listening listening;
  Supply supply;
  bool is_recorded;  // the time word of a staged row holds its recorded arrival, which stands for the clock
  size_t time_at;    // the word of a staged row that holds its time

  size_t capacity;  // of the staging area, and of the ready list
  Word *staged;
  size_t staged_count, judged;
  RowPool pool;
  const Word *ready[BATCH_ROWS];
  size_t ready_at, ready_count;

  uint64_t *restarts;  // the counter `time_restarts`
  uint64_t *lost;      // the counter of gaps in `sequence`; NULL for `:retime`
  int64_t first_time;  // of the first row, if it came in this turn; else TIME_MIN
} Intake;

static inline Word *intake_staged_row(const Intake *intake, size_t index) {
  return intake->staged + index * intake->step->schema->words;
}

static inline int64_t intake_staged_time(const Intake *intake, size_t index) {
  return intake_staged_row(intake, index)[intake->time_at].integer;
}

static inline bool intake_has_unjudged(const Intake *intake) { return intake->judged < intake->staged_count; }
static inline bool intake_has_ready(const Intake *intake) { return intake->ready_at < intake->ready_count; }
static inline size_t intake_ready_room(const Intake *intake) { return intake->capacity - intake->ready_count; }

// Whether the last row of the input has been judged, so that all held rows are to be released.
static inline bool intake_is_draining(const Intake *intake) {
  return intake->supply == SUPPLY_CLOSING && !intake_has_unjudged(intake);
}

// Makes a staged row ready.
static inline void intake_pass(Intake *intake, Word *row, int64_t time) {
  row[0].integer = time;
  intake->ready[intake->ready_count++] = row;
}

// Makes a held row ready.
static inline void intake_release(Intake *intake, Slot slot) {
  intake->ready[intake->ready_count++] = row_pool_take(&intake->pool, slot);
}

// NULL if the rows have their time in no field.
const Field *intake_time_field(const Intake *intake);

// Rejects a held row, which no list or tree holds any more.
void intake_reject_held(Intake *intake, Slot slot, const Fault *fault);

// Records the time of the first row, and warns if it looks like seconds that were read as a finer unit.
void intake_begin_at(Intake *intake, int64_t time);

// Warns if the staged rows of a file run from newest to oldest. Returns whether they do.
bool intake_mention_backwards(const Intake *intake);

#endif
