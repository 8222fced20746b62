// The clocks as one turn of the loop sees them.
//
// Results depend on the machine's clocks only through the Moment that a turn is given, so a run can be replayed from
// its messages and its Moments. A Moment holds nothing but int64_t fields. All of them but `steady` go on from where a
// checkpoint or a replay left them, so they may be saved and compared across restarts.
#ifndef WEIR_TIME_MOMENT_H
#define WEIR_TIME_MOMENT_H

#include "base/archive.h"
#include "base/clock.h"

typedef struct Moment {
  int64_t wall;      // the machine's clock. It goes back only where `stepped` falls, or between runs
  int64_t steady;    // for sleeping and for spacing messages. It means nothing after a reboot, so no result may use it
  int64_t arrival;   // stamps rows that have no time of their own. It goes back only where `restarts` rises
  int64_t running;   // how long weir has run, in all its runs together
  int64_t listened;  // `running`, less the time in which weir was frozen or held back

  // These change only at rare events. A turn in which one does must be recorded.
  int64_t stepped;   // the sum of the steps of the machine's clock, forward less back
  int64_t skipped;   // how far such steps have moved `arrival` forward without restarting it
  int64_t restarts;  // of `arrival`
  int64_t absences;  // how often weir has come back from being down, frozen or held back
  int64_t runs;      // how often weir has started
} Moment;

// How often a watermark that follows the clock is moved, while something waits on it.
#define CLOCK_TICK (20 * MILLISECOND)

// A step of the machine's clock this large restarts time. It is an hour, less room for the error in measuring one.
#define LARGE_STEP (3599 * SECOND)

// Whether a clock step, a time restart, an absence or a new run lies between two Moments.
static inline bool moment_has_news(const Moment *before, const Moment *after) {
  return before->stepped != after->stepped || before->skipped != after->skipped ||
         before->restarts != after->restarts || before->absences != after->absences || before->runs != after->runs;
}

// The Moment at which a message of a recording arrived. Whoever recorded it was listening all the time.
static inline Moment moment_recorded(int64_t arrival) {
  return (Moment){.wall = arrival, .steady = arrival, .arrival = arrival, .running = arrival, .listened = arrival};
}

// Makes the Moments of a run. All zeros is a clock that has never been read.
//
// Arrival time follows the machine's clock. If that falls behind by less than LARGE_STEP, arrival time runs a tenth
// slow until the two meet. It does the same after a start with the clock far behind, until the kernel calls the clock
// synchronised. After any other large step it restarts from the machine's clock.
typedef struct ArrivalClock {
  int64_t time;       // arrival time
  bool is_manual;     // `time` moves only when the host program sets it, and the machine's clock is ignored
  Moment last;        // the latest Moment that was read, replayed or loaded
  bool has_read;      // in this run, so `last.steady` is of this boot
  int64_t offset;     // of the machine's clock from the steady one
  int64_t suspended;  // how long the machine had been suspended when `offset` was taken
  int64_t due_by;     // on the steady clock: a reading that comes well after this shows that weir was not listening
  int64_t held_back;  // time spent waiting for sinks since the last reading
  int64_t asked_at;   // on the steady clock: when the kernel was last asked whether the clock is synchronised
} ArrivalClock;

Moment moment_read(ArrivalClock *clock);

// Says that the next reading may come as late as `steady`, because weir sleeps or the host program has its turn.
// Without this it is expected at once, and a long gap is taken for a freeze.
static inline void moment_expect(ArrivalClock *clock, int64_t steady) {
  clock->due_by = max_i64(clock->due_by, steady);
}

// Says that weir has just spent `duration` waiting for a sink, and so not listening.
static inline void moment_hold_back(ArrivalClock *clock, int64_t duration) { clock->held_back += duration; }

// Tells the clock of a Moment from an earlier run, so that the next reading goes on from there.
void moment_replay(ArrivalClock *clock, const Moment *moment);

// Saves or loads where the clock stands. Loading and replaying come before the first reading of a run.
void moment_persist(ArrivalClock *clock, Archive *archive);

#endif
