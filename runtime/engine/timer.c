#include "engine/timer.h"

#include "output/rejects.h"

static void init(Step *step, const StepSetup *setup) {
  Timer *timer = (Timer *)step;
  timer->function = functions_get(setup->functions, setup->plan, "fn");
  timer->period = plan_int(setup->plan, "period", SECOND);
}

static bool has_manual_clock(const Timer *timer) { return context_of(&timer->step)->around->clock.is_manual; }

void timer_watch(const Timer *timer, Watch *watch) {
  if (!has_manual_clock(timer)) watch_until(watch, timer->due_at);
}

void timer_tick(Timer *timer, Moment now) {
  int64_t time = has_manual_clock(timer) ? now.arrival : now.steady;
  if (!timer->due_at) timer->due_at = time_add(time, timer->period);
  if (time < timer->due_at) return;
  timer->due_at = time_add(time_floor(time, timer->period, timer->due_at), timer->period);
  Value ignored;
  Fault fault;
  if (!timer->function->call(timer->function, NULL, 0, &ignored, &fault)) {
    rejects_add(context_of(&timer->step)->rejects, &timer->step, &fault, bytes_of("null"));
  }
}

const StepKind timer_step = {.name = "every", .bytes = sizeof(Timer), .init = init};
