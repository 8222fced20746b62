// Time zones, from the system's zone data ($TZDIR, or /usr/share/zoneinfo). Look-ups are a binary search.
//
// A local time is what the zone's clocks show, counted from 1970 as if it were UTC: local = time + offset.
#ifndef WEIR_ROW_ZONE_H
#define WEIR_ROW_ZONE_H

#include "base/arena.h"
#include "base/fault.h"

typedef struct Zone Zone;

// The name is that of a file in the zone data, or "UTC", or a fixed offset such as "-08:00".
// NULL, with a fault, if there is no such zone or its data is damaged.
const Zone *zone_load(Arena *arena, const char *name, Fault *fault);

// Nanoseconds that the zone is ahead of UTC at that time.
int64_t zone_offset(const Zone *zone, int64_t time);

// The time at which the zone's clocks show `local`. If they show it twice, the first. If they skip it, it is read by
// the offset before the change, so a skipped midnight gives the first instant of its day.
int64_t zone_to_utc(const Zone *zone, int64_t local);

// The same in seconds.
int64_t zone_seconds_to_utc(const Zone *zone, int64_t local);

// If the local time at `seconds` (UTC) occurs again after the clocks go back, the seconds until it does; else 0.
int64_t zone_repeats_after(const Zone *zone, int64_t seconds);

#endif
