// Where the windows of a :tumble or :hop lie in time.
#ifndef WEIR_STEP_WINDOW_SCHEDULE_H
#define WEIR_STEP_WINDOW_SCHEDULE_H

#include "base/plan.h"
#include "row/zone.h"

// [start, end). One whose end is TIME_MAX does not fit 64 bits, and never comes.
typedef struct Period {
  int64_t start, end;
} Period;

typedef struct Schedule {
  int64_t size, slide, offset;
  const Zone *zone;          // NULL unless the windows follow a zone's clocks; they then tumble
  int64_t earliest, latest;  // the times between which all windows fit 64 bits
} Schedule;

// Reads `size`, `slide`, `offset` and `zone`.
void schedule_init(Schedule *schedule, Arena *arena, const Plan *plan);

// The first window that ends after `time`, which is not before `earliest`.
Period schedule_window_after(const Schedule *schedule, int64_t time);

#endif
