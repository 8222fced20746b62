// A source's watermark: what raises it, and which times it refuses.
#ifndef WEIR_TIME_WATERMARK_H
#define WEIR_TIME_WATERMARK_H

#include "base/fault.h"
#include "row/schema.h"
#include "time/moment.h"

// What a time is held against, to catch a wrong clock.
typedef enum Guard { GUARD_NONE, GUARD_CLOCK, GUARD_NEIGHBOURS } Guard;

// The records that GUARD_NEIGHBOURS looks ahead.
enum { NEIGHBOURS = 16 };

typedef struct Watermark {
  int64_t value;    // no row older than this is taken
  int64_t newest;   // the newest time accepted; TIME_MIN before the first
  int64_t ceiling;  // how far the slowest lane has come
  Guard guard;
  int64_t lateness, max_ahead;
  int64_t idle;          // TIME_MAX if silence moves nothing
  int64_t silent_since;  // TIME_MAX unless it has been polled and found empty since its last message
  int64_t idle_start;    // where it stood then; TIME_MIN if it stood nowhere
  int64_t advanced_to;   // by the host program; TIME_MIN if never
  bool is_real_time;     // rather than a plain `int`
} Watermark;

void watermark_init(Watermark *watermark, const Plan *source, const Field *time_field);

static inline int64_t watermark_limit(const Watermark *watermark, int64_t wall) {
  return watermark->guard == GUARD_CLOCK ? min_i64(watermark->ceiling, wall) : watermark->ceiling;
}

static inline void watermark_accept(Watermark *watermark, int64_t time, int64_t wall) {
  watermark->newest = max_i64(watermark->newest, time);
  int64_t reached = min_i64(watermark->newest, watermark_limit(watermark, wall));
  watermark->value = max_i64(watermark->value, time_subtract(reached, watermark->lateness));
}

// The latest time that needs no closer look.
static inline int64_t watermark_plausible(const Watermark *watermark, int64_t wall) {
  if (watermark->guard == GUARD_CLOCK) return wall;
  if (watermark->guard == GUARD_NONE) return TIME_MAX;
  return time_add(watermark->newest, time_add(watermark->lateness, watermark->max_ahead));
}

// Each of these fails with the reject that the time deserves.
bool watermark_check_late(const Watermark *watermark, int64_t time, Fault *fault);
bool watermark_check_clock(const Watermark *watermark, int64_t time, int64_t wall, bool is_buffer_full, Fault *fault);
bool watermark_check_neighbours(const Watermark *watermark, int64_t time, const int64_t *next, size_t count,
                                Fault *fault);

// The source was polled and found empty.
void watermark_hear_nothing(Watermark *watermark, Moment now);

// Gives a source that has never spoken a place from which `idle` can move it: where another source began.
void watermark_borrow_start(Watermark *watermark, int64_t time, Moment now);

// When, on the steady clock, silence will next move it. TIME_MAX for never.
int64_t watermark_moves_at(const Watermark *watermark);

#endif
