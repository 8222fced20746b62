#include "engine/timer.h"

#include "engine/rejects.h"

static void init(Step *step, const StepSetup *setup) {
  Timer *timer = (Timer *)step;
  timer->function = functions_get(setup->functions, setup->plan, "fn");
  timer->period = plan_int(setup->plan, "period", SECOND);
}

void timer_tick(Timer *timer, Moment now) {
  if (!timer->due_at) timer->due_at = time_add(now.steady, timer->period);
  if (now.steady < timer->due_at) return;
  timer->due_at = time_add(time_floor(now.steady, timer->period, timer->due_at), timer->period);
  Value ignored;
  Fault fault;
  if (!timer->function->call(timer->function, NULL, 0, &ignored, &fault)) {
    rejects_add(context_of(&timer->step)->rejects, &timer->step, &fault, bytes_of("null"));
  }
}

const StepKind timer_step = {.name = "every", .bytes = sizeof(Timer), .init = init};
