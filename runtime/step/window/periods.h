// Where the windows of a :tumble or :hop lie in time.
#ifndef WEIR_STEP_WINDOW_PERIODS_H
#define WEIR_STEP_WINDOW_PERIODS_H

#include "base/plan.h"
#include "row/zone.h"

// [start, end). One whose end is TIME_MAX does not fit 64 bits, and never comes.
typedef struct Period {
  int64_t start, end;
} Period;

typedef struct Periods {
  int64_t size, slide, offset;  // for calendar windows, `size` and `slide` are an average length
  int64_t months;               // of a calendar window; 0 for others
  const Zone *zone;             // NULL unless the windows follow a zone's clocks; they then tumble
  int64_t earliest, latest;     // the times between which all windows fit 64 bits
} Periods;

// Reads `size` or `months`, `slide`, `offset` and `zone`.
void periods_init(Periods *periods, Arena *arena, const Plan *plan);

// The first window that ends after `time`. `time` must not be before `earliest`.
Period periods_first_after(const Periods *periods, int64_t time);

// How many windows start in [from, to). Both must be starts of windows.
uint64_t periods_between(const Periods *periods, int64_t from, int64_t to);

#endif
