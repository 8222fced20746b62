#include "engine/timer.h"

#include "output/rejects.h"

static void init(Step *step, const StepSetup *setup) {
  Timer *timer = (Timer *)step;
  timer->function = functions_get(setup->functions, setup->plan, "fn");
  timer->period = plan_int(setup->plan, "period", SECOND);
  timer->due_at = TIME_MIN;
  timer->calls = step_counter(step, "calls");
}

void timer_watch(const Timer *timer, const Moment *now, Watch *watch) {
  if (context_of(&timer->step)->around->clock.is_manual) return;
  watch_until(watch, time_add(now->steady, time_subtract(timer->due_at, now->running)));
}

// An edit may have made the period shorter than the wait that was saved.
void timer_tick(Timer *timer, const Moment *now) {
  int64_t latest = time_add(now->running, timer->period);
  if (timer->due_at == TIME_MIN || timer->due_at > latest) timer->due_at = latest;
  if (now->running < timer->due_at) return;
  timer->due_at = time_add(time_floor(now->running, timer->period, timer->due_at), timer->period);
  ++*timer->calls;
  Value ignored;
  Fault fault;
  if (!timer->function->call(timer->function, NULL, 0, &ignored, &fault)) {
    rejects_add(context_of(&timer->step)->rejects, &timer->step, &fault, bytes_of("null"));
  }
}

static void persist(Step *step, Archive *archive) { archive_named_i64(archive, "due", &((Timer *)step)->due_at); }

const StepKind timer_step = {.name = "every", .bytes = sizeof(Timer), .init = init, .persist = persist};
