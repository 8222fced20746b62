#include "step/window/schedule.h"

#include <assert.h>

#include "base/clock.h"

#define HOUR (3600 * SECOND)

// No zone has been further than this from UTC, nor changed its clocks by more.
#define ZONE_MARGIN (48 * HOUR)

void schedule_init(Schedule *schedule, Arena *arena, const Plan *plan) {
  int64_t size = plan_int(plan, "size", 1), slide = plan_int(plan, "slide", size), offset = plan_int(plan, "offset", 0);
  int64_t first_start = time_floor(TIME_MIN + slide, slide, offset);
  int64_t last_start = time_floor(TIME_MAX - 1 - size, slide, offset);
  *schedule = (Schedule){.size = size,
                         .slide = slide,
                         .offset = offset,
                         .earliest = time_add(first_start, max_i64(size - slide, 0)),
                         .latest = time_add(last_start, slide - 1)};
  if (!plan_has(plan, "zone")) return;
  Fault fault;
  schedule->zone = zone_load(arena, plan_text(plan, "zone"), &fault);
  assert(schedule->zone && "the script's check has just loaded it");
  schedule->earliest = time_add(schedule->earliest, time_add(size, ZONE_MARGIN));
  schedule->latest = time_subtract(schedule->latest, time_add(size, ZONE_MARGIN));
}

// The first instant in (before, after] at which the zone's offset is what it is at `after`.
static int64_t clock_change(const Zone *zone, int64_t before, int64_t after) {
  for (int64_t offset = zone_offset(zone, after); after - before > 1;) {
    int64_t middle = before + (after - before) / 2;
    *(zone_offset(zone, middle) == offset ? &after : &before) = middle;
  }
  return after;
}

// Windows of up to an hour keep their length, so that an hour which the clocks repeat has windows of its own. One
// that a change of the clocks falls into is cut there.
static Period short_local_window(const Schedule *schedule, int64_t time) {
  const Zone *zone = schedule->zone;
  int64_t ahead = zone_offset(zone, time), start = time_floor(time + ahead, schedule->size, schedule->offset) - ahead;
  Period window = {start, start + schedule->size};
  if (zone_offset(zone, window.start) != ahead) window.start = clock_change(zone, window.start, time);
  if (zone_offset(zone, window.end) != ahead) window.end = clock_change(zone, time, window.end);
  return window;
}

// Longer ones run from one reading of the clocks to the next, however long that takes.
static Period long_local_window(const Schedule *schedule, int64_t time) {
  const Zone *zone = schedule->zone;
  int64_t size = schedule->size, local = time_floor(time + zone_offset(zone, time), size, schedule->offset);
  while (zone_to_utc(zone, local) > time) local -= size;
  while (zone_to_utc(zone, local + size) <= time) local += size;
  return (Period){zone_to_utc(zone, local), zone_to_utc(zone, local + size)};
}

Period schedule_window_after(const Schedule *schedule, int64_t time) {
  const Period never = {TIME_MAX, TIME_MAX};
  if (schedule->zone) {
    if (time > schedule->latest) return never;
    return schedule->size <= HOUR ? short_local_window(schedule, time) : long_local_window(schedule, time);
  }
  int64_t start = time_floor(time_add(time, schedule->slide - schedule->size), schedule->slide, schedule->offset);
  int64_t end = time_add(start, schedule->size);
  return end > time ? (Period){start, end} : never;
}
