// `weir.every`: calls a function on the clock, between rows.
#ifndef WEIR_ENGINE_TIMER_H
#define WEIR_ENGINE_TIMER_H

#include "channel/context.h"

typedef struct Timer {
  Step step;
  Function *function;
  int64_t period;
  int64_t due_at;  // on the steady clock, or the manual one; 0 until the first turn
} Timer;

extern const StepKind timer_step;

// Calls the function if it is due. Calls that were missed are not made up for.
void timer_tick(Timer *timer, Moment now);

void timer_watch(const Timer *timer, Watch *watch);

#endif
