// The Gregorian calendar. Days and seconds count from 1970-01-01.
#ifndef WEIR_ROW_CALENDAR_H
#define WEIR_ROW_CALENDAR_H

#include <stdbool.h>
#include <stdint.h>

enum { MINUTE_SECONDS = 60, HOUR_SECONDS = 3600, DAY_SECONDS = 86400 };

typedef struct Date {
  int year, month, day;  // the last two from 1
} Date;

// A time as decoded from input. It may lie outside the years that 64 bits of nanoseconds reach.
typedef struct Instant {
  int64_t seconds;
  uint32_t nanoseconds;
} Instant;

static inline int64_t floor_divide(int64_t number, int64_t divisor) {
  return number / divisor - (number % divisor < 0);
}

int calendar_month_days(int year, int month);
int64_t calendar_days(Date date);
Date calendar_date(int64_t days);

Instant instant_of_time(int64_t time);

// False if the instant does not fit 64 bits of nanoseconds.
static inline bool instant_to_time(Instant instant, int64_t *time) {
  const int64_t second = 1000000000;
  // Negative seconds are moved one towards zero, so that the multiplication does not overflow for the earliest second.
  int64_t borrow = instant.seconds < 0;
  return !__builtin_mul_overflow(instant.seconds + borrow, second, time) &&
         !__builtin_add_overflow(*time, instant.nanoseconds - borrow * second, time);
}

#endif
