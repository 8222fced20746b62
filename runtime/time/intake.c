#include "time/intake.h"

#include "row/time_text.h"

void intake_reject_held(Intake *intake, Slot slot, const Fault *fault) {
  step_reject_output(intake->step, row_pool_row(&intake->pool, slot), fault);
  row_pool_drop(&intake->pool, slot);
}

const Field *intake_time_field(const Intake *intake) {
  return schema_find(intake->step->schema, plan_text(intake->step->plan, "time"));
}

// Seconds read as a finer unit land in the first weeks of 1970, yet are too large to be a count from zero.
void intake_begin_at(Intake *intake, int64_t time) {
  intake->first_time = time;
  const Field *field = intake_time_field(intake);
  if (!field || field->type != TYPE_TIME || time > 365 * (86400 * SECOND) || time / field->unit < 300000000) return;
  console_say(intake->step->host->console, "%s: the times are in 1970 (the first is %s); is `%s` in a coarser unit?",
              intake->step->name, time_text(time).text, field->name);
}

bool intake_mention_backwards(const Intake *intake) {
  size_t count = intake->staged_count;
  const Plan *plan = intake->step->plan;
  if (count < 3 || plan_flag(plan, "is_live") || intake->is_recorded || !plan_has(plan, "time")) return false;
  for (size_t i = 1; i < count; i++) {
    if (intake_staged_time(intake, i) > intake_staged_time(intake, i - 1)) return false;
  }
  if (intake_staged_time(intake, count - 1) == intake_staged_time(intake, 0)) return false;
  console_say(intake->step->host->console,
              "%s: the file runs backwards, newest row first; sort it by `%s`, or make `lateness` as long as the time "
              "that it covers",
              intake->step->name, plan_text(plan, "time"));
  return true;
}
