#include "time/watermark.h"

#include <inttypes.h>
#include <stdio.h>

#include "row/time_text.h"

void watermark_init(Watermark *watermark, const Plan *source, const Field *time_field) {
  *watermark = (Watermark){.value = TIME_MIN,
                           .newest = TIME_MIN,
                           .ceiling = TIME_MAX,
                           .lateness = plan_int(source, "lateness", 0),
                           .max_ahead = plan_int(source, "max_ahead", 0),
                           .idle = plan_int(source, "idle", TIME_MAX),
                           .silent_since = TIME_MAX,
                           .idle_start = TIME_MIN,
                           .advanced_to = TIME_MIN,
                           .is_real_time = !time_field || time_field->type == TYPE_TIME};
  if (plan_text_is(source, "guard", "clock")) watermark->guard = GUARD_CLOCK;
  if (plan_text_is(source, "guard", "neighbours")) watermark->guard = GUARD_NEIGHBOURS;
}

static TimeText show_time(const Watermark *watermark, int64_t time) {
  if (watermark->is_real_time) return time_text(time);
  TimeText shown;
  snprintf(shown.text, sizeof shown.text, "%" PRId64, time);
  return shown;
}

// As a script would write it, rounded up to at most four digits or so.
static TimeText show_duration(const Watermark *watermark, int64_t length) {
  static const struct {
    const char *name;
    int64_t length;
  } units[] = {{"ns", 1},          {"us", MICROSECOND},  {"ms", MILLISECOND},  {"s", SECOND},
               {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND}};
  if (!watermark->is_real_time) return show_time(watermark, length);
  size_t unit = 0;
  while (unit + 1 < COUNT_OF(units) && (length % units[unit + 1].length == 0 || length / units[unit].length > 9999)) {
    unit++;
  }
  TimeText shown;
  snprintf(shown.text, sizeof shown.text, "\"%" PRId64 "%s\"", (length - 1) / units[unit].length + 1, units[unit].name);
  return shown;
}

bool watermark_check_late(const Watermark *watermark, int64_t time, Fault *fault) {
  if (time >= watermark->value) return true;
  TimeText own = show_time(watermark, time), mark = show_time(watermark, watermark->value);
  if (watermark->value == watermark->advanced_to) {
    return fault_set(fault, REASON_LATE, "its time %s is before %s, to which its source was advanced", own.text,
                     mark.text);
  }
  if (watermark->value > time_subtract(watermark->newest, watermark->lateness)) {
    return fault_set(fault, REASON_LATE, "its time %s is before the watermark %s, which %s moved on; raise that",
                     own.text, mark.text,
                     watermark->idle == TIME_MAX ? "a full `buffer`" : "`idle` or a full `buffer`");
  }
  int64_t needed = time_add(watermark->lateness, time_subtract(watermark->value, time));
  return fault_set(fault, REASON_LATE, "its time %s is before the watermark %s; `lateness = %s` would have admitted it",
                   own.text, mark.text, show_duration(watermark, needed).text);
}

bool watermark_check_clock(const Watermark *watermark, int64_t time, int64_t wall, bool is_buffer_full, Fault *fault) {
  int64_t ahead = time_subtract(time, wall);
  if (ahead <= watermark->max_ahead && !is_buffer_full) return true;
  return fault_set(fault, REASON_FUTURE,
                   "its time %s is %s past this machine's clock%s; raise `%s`, or set `max_ahead = false`",
                   show_time(watermark, time).text, show_duration(watermark, ahead).text,
                   ahead <= watermark->max_ahead ? " and there is no room for it to wait" : "",
                   ahead <= watermark->max_ahead ? "buffer" : "max_ahead");
}

bool watermark_check_neighbours(const Watermark *watermark, int64_t time, const int64_t *next, size_t count,
                                Fault *fault) {
  int64_t horizon = time_subtract(time, time_add(watermark->lateness, watermark->max_ahead));
  size_t far_behind = 0;
  for (size_t i = 0; i < count; i++) far_behind += next[i] < horizon;
  if (2 * far_behind <= count) return true;
  return fault_set(fault, REASON_FUTURE,
                   "its time %s is far ahead of the rows around it; raise `max_ahead`, or set it to false",
                   show_time(watermark, time).text);
}

void watermark_hear_nothing(Watermark *watermark, Moment now) {
  if (watermark->newest != TIME_MIN) watermark_accept(watermark, watermark->newest, now.wall);
  if (watermark->silent_since == TIME_MAX) {
    watermark->silent_since = now.steady;
    watermark->idle_start = watermark->value;
  }
  int64_t overtime = time_subtract(now.steady, time_add(watermark->silent_since, watermark->idle));
  if (overtime <= 0 || watermark->idle_start == TIME_MIN) return;
  int64_t limit = time_subtract(watermark_limit(watermark, now.wall), watermark->lateness);
  watermark->value = max_i64(watermark->value, min_i64(time_add(watermark->idle_start, overtime), limit));
}

void watermark_borrow_start(Watermark *watermark, int64_t time, Moment now) {
  if (watermark->value != TIME_MIN || watermark->idle_start != TIME_MIN) return;
  watermark->silent_since = now.steady;
  watermark->idle_start = time_subtract(time, watermark->lateness);
}

int64_t watermark_moves_at(const Watermark *watermark) {
  if (watermark->value < time_subtract(watermark->newest, watermark->lateness)) return 0;
  return watermark->idle_start == TIME_MIN ? TIME_MAX : time_add(watermark->silent_since, watermark->idle);
}
