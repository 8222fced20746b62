// The watermark of one line of time: a source's, or one sender's. No row older than it is taken.
//
// Rows raise it to the newest time less `lateness`. After `idle` of silence it moves on at the clock's pace. In both
// cases the caller gives a `limit`, such as the machine's clock, and the watermark stays at least `lateness` behind the
// limit.
#ifndef WEIR_TIME_WATERMARK_H
#define WEIR_TIME_WATERMARK_H

#include "base/archive.h"
#include "base/fault.h"
#include "row/schema.h"
#include "time/moment.h"

// What a row's time is compared with, to catch a wrong clock.
typedef enum Guard { GUARD_NONE, GUARD_CLOCK, GUARD_NEIGHBOURS } Guard;

// The rows that follow a doubtful one, and by which it is judged.
enum { NEIGHBOURS = 16 };

// The time options of a source or of `:retime`.
typedef struct TimeRules {
  int64_t lateness, max_ahead;
  int64_t idle;  // TIME_MAX if silence moves nothing
  Guard guard;
  bool is_real_time;  // rather than a plain `int`
  bool has_senders;   // `clock_by`
} TimeRules;

TimeRules time_rules_from_plan(const Plan *plan);

// A row that is further than this ahead of the rows around it comes from a wrong clock.
static inline int64_t time_rules_leap(const TimeRules *rules) { return time_add(rules->lateness, rules->max_ahead); }

// What has taken a watermark beyond where `lateness` puts it.
typedef enum Cause { CAUSE_EARLIER_RUN, CAUSE_IDLE, CAUSE_BUFFER, CAUSE_HOST, CAUSE_COUNT } Cause;

typedef struct Watermark {
  int64_t value;
  int64_t newest;        // the newest time accepted; TIME_MIN before the first
  int64_t silent_since;  // in listening time; TIME_MAX if it is not known to be silent
  int64_t idle_start;    // the time from which silence advances the watermark; TIME_MIN if there is none yet
  Cause cause;
} Watermark;

#define WATERMARK_AT_START \
  ((Watermark){.value = TIME_MIN, .newest = TIME_MIN, .silent_since = TIME_MAX, .idle_start = TIME_MIN})

static inline void watermark_accept(Watermark *watermark, const TimeRules *rules, int64_t time, int64_t limit) {
  watermark->newest = max_i64(watermark->newest, time);
  watermark->value = max_i64(watermark->value, time_subtract(min_i64(watermark->newest, limit), rules->lateness));
}

static inline void watermark_raise(Watermark *watermark, int64_t time, Cause cause) {
  if (time <= watermark->value) return;
  watermark->value = time;
  watermark->cause = cause;
}

// Starts to count silence. `reached` is the time that the rows have come to.
static inline void watermark_fall_silent(Watermark *watermark, const TimeRules *rules, int64_t listened,
                                         int64_t reached) {
  watermark->silent_since = listened;
  watermark->idle_start = max_i64(watermark->value, time_subtract(reached, rules->lateness));
}

// Advances the watermark by the silence beyond `idle`, up to the listening time `listened`.
void watermark_pass_silence(Watermark *watermark, const TimeRules *rules, int64_t listened, int64_t limit);

// The listening time at which silence advances the watermark to `time`. TIME_MAX for never.
int64_t watermark_reaches_at(const Watermark *watermark, const TimeRules *rules, int64_t time);

// All but `value` and `newest`, which format 1 has elsewhere.
void watermark_persist_silence(Watermark *watermark, Archive *archive);

// Whether most of the times that follow a row are far behind it.
bool is_ahead_of_neighbours(const TimeRules *rules, int64_t time, const int64_t *next, size_t count);

#endif
