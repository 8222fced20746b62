#include "time/moment.h"

#include <sys/timex.h>
#include <time.h>

enum { CATCH_UP_DIVISOR = 10 };  // arrival time that is ahead of the machine's clock runs a tenth slow

#define SMALLEST_STEP (100 * MILLISECOND)     // a smaller change in the machine's clock is taken for noise
#define WAKING_SLACK (100 * MILLISECOND)      // how late a reading may be on a machine that is only busy
#define SHORTEST_ABSENCE (500 * MILLISECOND)  // in a shorter one, peers queue too little to matter
#define ASK_KERNEL_EVERY SECOND

// The steady clock stands still while the machine is suspended, and the clock since boot does not.
static int64_t time_suspended(void) {
  struct timespec since_boot;
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  return since_boot.tv_sec * SECOND + since_boot.tv_nsec - clock_steady();
}

// Reads the clocks so close together that no pause between the readings can pass for a step.
static void calibrate(ArrivalClock *clock, Moment *now) {
  do {
    now->steady = clock_steady();
    now->wall = clock_wall();
    clock->suspended = time_suspended();
  } while (clock_steady() - now->steady > SMALLEST_STEP / 2);
  clock->offset = now->wall - now->steady;
}

static bool is_noise(int64_t change) { return change > -SMALLEST_STEP && change < SMALLEST_STEP; }

// Sets `wall` and `steady`. Returns the step that the machine's clock has made since the last reading, or 0.
static int64_t read_machine(ArrivalClock *clock, Moment *now) {
  now->wall = clock_wall();
  now->steady = clock_steady();
  int64_t offset = clock->offset, suspended = clock->suspended;
  if (!clock->has_read || !is_noise(now->wall - now->steady - offset)) calibrate(clock, now);
  if (!clock->has_read) return 0;
  if (!is_noise(clock->suspended - suspended)) now->absences++;
  int64_t step = (clock->offset - offset) - (clock->suspended - suspended);
  if (!is_noise(step)) return step;
  now->wall = max_i64(now->wall, clock->last.wall);
  return 0;
}

// Adds `elapsed` to `running` and `listened`. A late reading means that weir was frozen for an unknown part of the gap,
// so at most one CLOCK_TICK of the gap counts as listening.
static void count_listening(const ArrivalClock *clock, Moment *now, int64_t elapsed) {
  int64_t unblocked = max_i64(elapsed - clock->held_back, 0);
  bool is_late = now->steady - clock->held_back > time_add(clock->due_by, WAKING_SLACK);
  int64_t listened = is_late ? min_i64(unblocked, CLOCK_TICK) : unblocked;
  now->running = time_add(now->running, elapsed);
  now->listened = time_add(now->listened, listened);
  if (elapsed - listened >= SHORTEST_ABSENCE) now->absences++;
}

static bool has_become_synchronised(ArrivalClock *clock, int64_t steady) {
  if (clock->has_read && steady - clock->asked_at < ASK_KERNEL_EVERY) return false;
  clock->asked_at = steady;
  struct timex state = {0};
  return adjtimex(&state) >= 0 && !(state.status & STA_UNSYNC);
}

static void move_arrival(ArrivalClock *clock, Moment *now, int64_t elapsed, int64_t step) {
  int64_t lead = time_subtract(time_add(clock->time, elapsed), now->wall);
  int64_t jump = step > 0 ? time_subtract(0, lead) : 0;
  if (jump >= LARGE_STEP || (lead >= LARGE_STEP && (step < 0 || has_become_synchronised(clock, now->steady)))) {
    now->restarts++;
    clock->time = now->wall;
    return;
  }
  now->skipped = time_add(now->skipped, max_i64(jump, 0));
  clock->time = max_i64(now->wall, time_add(clock->time, elapsed - elapsed / CATCH_UP_DIVISOR));
}

static void follow_machine(ArrivalClock *clock, Moment *now) {
  int64_t step = read_machine(clock, now), elapsed = clock->has_read ? now->steady - clock->last.steady : 0;
  if (!clock->has_read) now->runs++;
  if (!clock->has_read && clock->time) now->absences++;  // only a run that resumes has a time already
  now->stepped = time_add(now->stepped, step);
  count_listening(clock, now, elapsed);
  move_arrival(clock, now, elapsed, step);
}

Moment moment_read(ArrivalClock *clock) {
  Moment now = clock->last;
  if (clock->is_manual) {
    now.wall = TIME_MAX;  // no row is ahead of it
    now.steady = clock_steady();
    now.running = clock->time;
  } else {
    follow_machine(clock, &now);
  }
  now.arrival = clock->time;
  clock->has_read = true;
  clock->due_by = now.steady;
  clock->held_back = 0;
  return clock->last = now;
}

void moment_replay(ArrivalClock *clock, const Moment *moment) {
  clock->last = *moment;
  clock->time = moment->arrival;
  clock->has_read = false;
}

void moment_persist(ArrivalClock *clock, Archive *archive) {
  Moment *last = &clock->last;
  int64_t *const amounts[] = {&clock->time, &last->running, &last->listened, &last->stepped, &last->skipped};
  int64_t *const counts[] = {&last->restarts, &last->absences, &last->runs};
  for (size_t i = 0; i < COUNT_OF(amounts); i++) archive_i64(archive, amounts[i]);
  for (size_t i = 0; i < COUNT_OF(counts); i++) {
    archive_i64(archive, counts[i]);
    if (!archive_require(archive, *counts[i] >= 0 && *counts[i] < INT64_MAX / 2)) *counts[i] = 0;
  }
}
