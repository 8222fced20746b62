// `weir.every`: calls a function on the clock, between rows.
//
// It goes by the time that weir has run, so a restart neither fires it nor makes it start its period again.
#ifndef WEIR_ENGINE_TIMER_H
#define WEIR_ENGINE_TIMER_H

#include "channel/context.h"

typedef struct Timer {
  Step step;
  Function *function;
  int64_t period;
  int64_t due_at;  // in a Moment's running time; TIME_MIN until the first turn
  uint64_t *calls;
} Timer;

extern const StepKind timer_step;

// Calls the function if it is due. Calls that were missed are not made up for.
void timer_tick(Timer *timer, const Moment *now);

void timer_watch(const Timer *timer, const Moment *now, Watch *watch);

#endif
