// Clocks, and arithmetic on times. Every time and duration is in nanoseconds, or free of units where a stream's time
// is an `int`.
#ifndef WEIR_BASE_CLOCK_H
#define WEIR_BASE_CLOCK_H

#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define TIME_MIN INT64_MIN
#define TIME_MAX INT64_MAX

// Time since 1970. It may jump forwards or backwards.
int64_t clock_wall(void);

// Monotonic time since an arbitrary start. It never jumps.
int64_t clock_steady(void);

// Both stop at TIME_MIN and TIME_MAX instead of wrapping.
static inline int64_t time_add(int64_t time, int64_t duration) {
  int64_t sum = 0;
  if (__builtin_add_overflow(time, duration, &sum)) return duration < 0 ? TIME_MIN : TIME_MAX;
  return sum;
}

static inline int64_t time_subtract(int64_t time, int64_t duration) {
  int64_t difference = 0;
  if (__builtin_sub_overflow(time, duration, &difference)) return duration < 0 ? TIME_MAX : TIME_MIN;
  return difference;
}

// The last multiple of `period`, plus `offset`, that is not after `time`.
static inline int64_t time_floor(int64_t time, int64_t period, int64_t offset) {
  int64_t phase = time % period, shift = offset % period;
  phase += phase < 0 ? period : 0;
  shift += shift < 0 ? period : 0;
  return time_subtract(time, phase >= shift ? phase - shift : period - (shift - phase));
}

#endif
