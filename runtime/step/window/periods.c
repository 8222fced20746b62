#include "step/window/periods.h"

#include <assert.h>

#include "base/clock.h"
#include "row/calendar.h"

#define DAY (24 * HOUR)
#define AVERAGE_MONTH (2629746 * SECOND)

// No zone has been further than this from UTC, nor changed its clocks by more.
#define ZONE_MARGIN (48 * HOUR)

void periods_init(Periods *periods, Arena *arena, const Plan *plan) {
  int64_t months = plan_int(plan, "months", 0), size = plan_int(plan, "size", months * AVERAGE_MONTH);
  int64_t slide = plan_int(plan, "slide", size), offset = plan_int(plan, "offset", 0);
  int64_t first_start = time_floor(TIME_MIN + slide, slide, offset);
  int64_t last_start = time_floor(TIME_MAX - 1 - size, slide, offset);
  *periods = (Periods){.size = size,
                       .slide = slide,
                       .offset = offset,
                       .months = months,
                       .earliest = time_add(first_start, max_i64(size - slide, 0)),
                       .latest = time_add(last_start, slide - 1)};
  if (plan_has(plan, "zone")) {
    Fault fault;
    periods->zone = zone_load(arena, plan_text(plan, "zone"), &fault);
    assert(periods->zone && "the script's check has just loaded it");
  }
  if (!periods->zone && !months) return;
  int64_t margin = time_add(time_add(size, ZONE_MARGIN), months ? time_add(size, max_i64(offset, -offset)) : 0);
  periods->earliest = time_add(periods->earliest, margin);
  periods->latest = time_subtract(periods->latest, margin);
}

// The first instant in (before, after] at which the zone's offset is what it is at `after`.
static int64_t clock_change(const Zone *zone, int64_t before, int64_t after) {
  for (int64_t offset = zone_offset(zone, after); after - before > 1;) {
    int64_t middle = before + (after - before) / 2;
    *(zone_offset(zone, middle) == offset ? &after : &before) = middle;
  }
  return after;
}

// Windows of up to an hour keep their length, so that an hour which the clocks repeat has windows of its own. A window
// in which the clocks change is cut at the change.
static Period short_local_window(const Periods *periods, int64_t time) {
  const Zone *zone = periods->zone;
  int64_t ahead = zone_offset(zone, time), start = time_floor(time + ahead, periods->size, periods->offset) - ahead;
  Period window = {start, start + periods->size};
  if (zone_offset(zone, window.start) != ahead) window.start = clock_change(zone, window.start, time);
  if (zone_offset(zone, window.end) != ahead) window.end = clock_change(zone, time, window.end);
  return window;
}

// Longer windows start and end when the zone's clocks show their bounds, so a day may have 23 or 25 hours.
static Period long_local_window(const Periods *periods, int64_t time) {
  const Zone *zone = periods->zone;
  int64_t size = periods->size, local = time_floor(time + zone_offset(zone, time), size, periods->offset);
  while (zone_to_utc(zone, local) > time) local -= size;
  while (zone_to_utc(zone, local + size) <= time) local += size;
  return (Period){zone_to_utc(zone, local), zone_to_utc(zone, local + size)};
}

// The start of calendar window `number`, where window 0 starts in January 1970.
static int64_t calendar_start(const Periods *periods, int64_t number) {
  int64_t month = number * periods->months, year = floor_divide(month, 12);
  int64_t local = calendar_days((Date){(int)(1970 + year), (int)(month - 12 * year + 1), 1}) * DAY + periods->offset;
  return periods->zone ? zone_to_utc(periods->zone, local) : local;
}

static Period calendar_window(const Periods *periods, int64_t time) {
  int64_t number = floor_divide(time - periods->offset, periods->size);  // at most one off
  while (calendar_start(periods, number) > time) number--;
  while (calendar_start(periods, number + 1) <= time) number++;
  return (Period){calendar_start(periods, number), calendar_start(periods, number + 1)};
}

Period periods_first_after(const Periods *periods, int64_t time) {
  const Period never = {TIME_MAX, TIME_MAX};
  if (periods->zone || periods->months) {
    if (time > periods->latest) return never;
    if (periods->months) return calendar_window(periods, time);
    return periods->size <= HOUR ? short_local_window(periods, time) : long_local_window(periods, time);
  }
  int64_t start = time_floor(time_add(time, periods->slide - periods->size), periods->slide, periods->offset);
  int64_t end = time_add(start, periods->size);
  return end > time ? (Period){start, end} : never;
}

// Rounding evens out months of different lengths, and the changes of a zone's clocks.
uint64_t periods_between(const Periods *periods, int64_t from, int64_t to) {
  uint64_t length = (uint64_t)to - (uint64_t)from, slide = (uint64_t)periods->slide;
  return length / slide + (length % slide > slide / 2);
}
