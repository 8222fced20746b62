#include "time/advice.h"

#include <inttypes.h>
#include <stdio.h>

#define DAY (24 * HOUR)

TimeText advice_time(const TimeRules *rules, int64_t time) {
  if (rules->is_real_time) return time_text(time);
  TimeText shown;
  snprintf(shown.text, sizeof shown.text, "%" PRId64, time);
  return shown;
}

// Formats a duration as a script would write it, such as "250ms", rounded up to about four digits.
static TimeText show_duration(const TimeRules *rules, int64_t length) {
  static const struct {
    const char *name;
    int64_t length;
  } units[] = {{"ns", 1},          {"us", MICROSECOND}, {"ms", MILLISECOND}, {"s", SECOND},
               {"m", 60 * SECOND}, {"h", HOUR},         {"d", DAY}};
  if (!rules->is_real_time) return advice_time(rules, length);
  size_t unit = 0;
  while (unit + 1 < COUNT_OF(units) && (length % units[unit + 1].length == 0 || length / units[unit].length > 9999)) {
    unit++;
  }
  TimeText shown;
  snprintf(shown.text, sizeof shown.text, "\"%" PRId64 "%s\"", (length - 1) / units[unit].length + 1, units[unit].name);
  return shown;
}

// Whether a row is too late for `lateness` to be sensible advice: by over an hour on a live feed, or a year in a file.
static bool suggests_wrong_clock(const TimeRules *rules, int64_t gap) {
  int64_t longest_delay = rules->guard == GUARD_CLOCK || rules->idle != TIME_MAX ? HOUR : 366 * DAY;
  return rules->is_real_time && gap > longest_delay && gap / 10 > rules->lateness;
}

static void advise_on_cause(Buffer *advice, const TimeRules *rules, Cause cause, int64_t shortfall) {
  if (cause == CAUSE_IDLE && rules->idle != TIME_MAX) {
    buffer_print(advice, ", which silence had moved on; `idle = %s` would have admitted it",
                 show_duration(rules, time_add(rules->idle, shortfall)).text);
  } else if (cause == CAUSE_BUFFER) {
    buffer_print(advice, ", which a full `buffer` had moved on; raise that");
  } else if (cause == CAUSE_HOST) {
    buffer_print(advice, ", to which its source was advanced");
  } else {
    buffer_print(advice, ", which the saved state had reached");
  }
}

void advise_late(Fault *fault, const TimeRules *rules, const Watermark *watermark, int64_t time) {
  char text[256] = "";
  Buffer advice = {.data = text, .capacity = sizeof text};
  int64_t shortfall = time_subtract(watermark->value, time);
  int64_t reached = time_subtract(watermark->newest, rules->lateness);
  if (time < reached && suggests_wrong_clock(rules, time_subtract(reached, time))) {
    buffer_print(&advice, ", so far that its sender's clock may be wrong; %s",
                 rules->has_senders ? "16 such rows in a row restart that sender's time"
                                    : "`clock_by` gives each sender its own time");
  } else if (watermark->value > reached && (time >= reached || watermark->cause != CAUSE_IDLE)) {
    advise_on_cause(&advice, rules, watermark->cause, shortfall);
  } else {
    buffer_print(&advice, "; `lateness = %s` would have admitted it",
                 show_duration(rules, time_add(rules->lateness, shortfall)).text);
  }
  fault_set(fault, REASON_LATE, "its time %s is before %s%s%s", advice_time(rules, time).text,
            watermark->cause == CAUSE_HOST && watermark->value > reached ? "" : "the watermark ",
            advice_time(rules, watermark->value).text, text);
}

void advise_past_clock(Fault *fault, const TimeRules *rules, int64_t time, int64_t clock) {
  int64_t ahead = time_subtract(time, clock);
  fault_set(fault, REASON_FUTURE, "its time %s is %s past this machine's clock; %s", advice_time(rules, time).text,
            show_duration(rules, ahead).text,
            ahead > DAY ? "one of the two clocks is wrong, and `clock_by` gives each sender its own time"
                        : "raise `max_ahead`");
}

void advise_no_room(Fault *fault, const TimeRules *rules, int64_t time, int64_t clock) {
  fault_set(fault, REASON_FUTURE,
            "its time %s is %s past this machine's clock and there is no room for it to wait; raise `buffer`",
            advice_time(rules, time).text, show_duration(rules, time_subtract(time, clock)).text);
}

void advise_ahead_of_neighbours(Fault *fault, const TimeRules *rules, int64_t time) {
  fault_set(fault, REASON_FUTURE,
            "its time %s is far ahead of the rows around it; raise `max_ahead`, or set it to false",
            advice_time(rules, time).text);
}
