// The clocks as one turn of the loop sees them.
//
// Results depend on the machine's clocks only through the Moment that a turn is given, so a run can be replayed from
// its messages and its Moments. A Moment holds nothing but int64_t fields.
#ifndef WEIR_TIME_MOMENT_H
#define WEIR_TIME_MOMENT_H

#include "base/bytes.h"
#include "base/clock.h"

typedef struct Moment {
  int64_t wall, steady, arrival;
} Moment;

// How often a watermark that follows the clock is moved, while something waits on it.
#define CLOCK_TICK (20 * MILLISECOND)

// The clock that stamps arrivals. It follows the machine's clock forward at once. When that steps back, it runs slow
// until the two meet, so it neither goes back nor stands still.
typedef struct ArrivalClock {
  int64_t time;
  int64_t read_at;  // on the steady clock; 0 before the first reading
  bool is_manual;   // it moves only when it is set, and the machine's clock has no say
} ArrivalClock;

Moment moment_read(ArrivalClock *clock);

// Tells the clock of a Moment from an earlier run, so that the next reading goes on from there.
void moment_replay(ArrivalClock *clock, const Moment *moment);

#endif
