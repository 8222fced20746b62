#include "time/moment.h"

enum { CATCH_UP_DIVISOR = 10 };  // an arrival clock that is ahead runs a tenth slow

Moment moment_read(ArrivalClock *clock) {
  Moment now = {.wall = clock_wall(), .steady = clock_steady()};
  if (clock->is_manual) {
    now.wall = TIME_MAX;  // no row is ahead of it
  } else {
    int64_t elapsed = clock->read_at ? now.steady - clock->read_at : 0;
    clock->time = max_i64(now.wall, time_add(clock->time, elapsed - elapsed / CATCH_UP_DIVISOR));
    clock->read_at = now.steady;
  }
  now.arrival = clock->time;
  return now;
}

void moment_replay(ArrivalClock *clock, const Moment *moment) { clock->time = max_i64(clock->time, moment->arrival); }
