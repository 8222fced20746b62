#include "time/watermark.h"

TimeRules time_rules_from_plan(const Plan *plan) {
  TimeRules rules = {.lateness = plan_int(plan, "lateness", 0),
                     .max_ahead = plan_int(plan, "max_ahead", 0),
                     .idle = plan_int(plan, "idle", TIME_MAX),
                     .is_real_time = !plan_flag(plan, "has_int_time"),
                     .has_senders = plan_has(plan, "clock_by")};
  if (plan_text_is(plan, "guard", "clock")) rules.guard = GUARD_CLOCK;
  if (plan_text_is(plan, "guard", "neighbours")) rules.guard = GUARD_NEIGHBOURS;
  return rules;
}

static bool is_moved_by_silence(const Watermark *watermark, const TimeRules *rules) {
  return rules->idle != TIME_MAX && watermark->silent_since != TIME_MAX && watermark->idle_start != TIME_MIN;
}

void watermark_pass_silence(Watermark *watermark, const TimeRules *rules, int64_t listened, int64_t limit) {
  if (!is_moved_by_silence(watermark, rules)) return;
  int64_t overtime = time_subtract(listened, time_add(watermark->silent_since, rules->idle));
  if (overtime <= 0) return;
  int64_t reached = min_i64(time_add(watermark->idle_start, overtime), time_subtract(limit, rules->lateness));
  watermark_raise(watermark, reached, CAUSE_IDLE);
}

int64_t watermark_reaches_at(const Watermark *watermark, const TimeRules *rules, int64_t time) {
  if (time == TIME_MAX || !is_moved_by_silence(watermark, rules)) return TIME_MAX;
  int64_t overtime = max_i64(time_subtract(time, watermark->idle_start), 1);
  return time_add(time_add(watermark->silent_since, rules->idle), overtime);
}

void watermark_persist_silence(Watermark *watermark, Archive *archive) {
  archive_i64(archive, &watermark->silent_since);
  archive_i64(archive, &watermark->idle_start);
  watermark->cause = (Cause)archive_count(archive, watermark->cause, CAUSE_COUNT - 1);
}

bool is_ahead_of_neighbours(const TimeRules *rules, int64_t time, const int64_t *next, size_t count) {
  int64_t horizon = time_subtract(time, time_rules_leap(rules));
  size_t far_behind = 0;
  for (size_t i = 0; i < count; i++) far_behind += next[i] < horizon;
  return 2 * far_behind > count;
}
