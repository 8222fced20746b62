// Reads TZif (RFC 8536), version 2 and later. The rule in its footer is expanded up to LAST_YEAR, so a zone is one
// sorted list of periods.
#include "row/zone.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "row/calendar.h"
#include "row/text_cursor.h"
#include "row/zone_rule.h"

enum {
  LAST_YEAR = 2262,
  FILE_BYTES = 16 * 1024,  // the largest zone has 4 KiB
  HEADER_BYTES = 44,
  TYPE_BYTES = 6,
};

typedef struct Period {
  int64_t start, offset;  // in seconds
} Period;

struct Zone {
  Period *periods;  // the first starts at INT64_MIN
  size_t count;
};

// A header and the data after it.
typedef struct Block {
  size_t change_count, type_count;
  const char *times, *type_numbers, *types;
} Block;

static uint64_t big_endian(const char *data, size_t size) {
  uint64_t number = 0;
  for (size_t i = 0; i < size; i++) number = number << 8 | (uint8_t)data[i];
  return number;
}

// Fails on a zone that counts leap seconds, since weir's times do not.
static bool read_block(Cursor *file, size_t time_bytes, Block *block) {
  enum { UTC_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, TYPES, NAME_BYTES, COUNTS };
  if (cursor_left(file) < HEADER_BYTES || memcmp(file->at, "TZif", 4) != 0) return false;
  uint64_t counts[COUNTS];
  for (size_t i = 0; i < COUNTS; i++) counts[i] = big_endian(file->at + HEADER_BYTES - 4 * (COUNTS - i), 4);
  file->at += HEADER_BYTES;
  uint64_t size = counts[CHANGES] * (time_bytes + 1) + counts[TYPES] * TYPE_BYTES + counts[NAME_BYTES] +
                  counts[STANDARD_FLAGS] + counts[UTC_FLAGS];
  if (size > cursor_left(file) || counts[TYPES] == 0 || counts[LEAPS] != 0) return false;
  *block = (Block){.change_count = (size_t)counts[CHANGES], .type_count = (size_t)counts[TYPES], .times = file->at};
  block->type_numbers = block->times + block->change_count * time_bytes;
  block->types = block->type_numbers + block->change_count;
  file->at += size;
  return true;
}

static int64_t type_offset(const Block *block, size_t type) {
  return (int32_t)big_endian(block->types + type * TYPE_BYTES, 4);
}

static void add_period(Zone *zone, Period period) {
  Period *last = &zone->periods[zone->count - 1];
  if (period.start == last->start) *last = period;
  if (period.start > last->start) zone->periods[zone->count++] = period;
}

static void add_rule(Zone *zone, const ZoneRule *rule, int first_year) {
  for (int year = first_year; rule->has_summer && year <= LAST_YEAR; year++) {
    Period summer = {zone_rule_change(&rule->summer_start, year) - rule->standard_offset, rule->summer_offset};
    Period standard = {zone_rule_change(&rule->summer_end, year) - rule->summer_offset, rule->standard_offset};
    add_period(zone, summer.start < standard.start ? summer : standard);
    add_period(zone, summer.start < standard.start ? standard : summer);
  }
}

// The year from which the footer's rule applies.
static int year_of_last_change(const Block *block) {
  int64_t last = block->change_count ? (int64_t)big_endian(block->type_numbers - 8, 8) : INT64_MIN;
  return calendar_date(floor_divide(min_i64(max_i64(last, TIME_MIN / SECOND), TIME_MAX / SECOND), DAY_SECONDS)).year;
}

static Zone *zone_create(Arena *arena, size_t max_changes, int64_t first_offset) {
  Zone *zone = ARENA_NEW(arena, Zone);
  *zone = (Zone){ARENA_ARRAY(arena, Period, max_changes + 1), 1};
  zone->periods[0] = (Period){INT64_MIN, first_offset};
  return zone;
}

static Zone *zone_parse(Arena *arena, Cursor file) {
  Block block;
  if (!read_block(&file, 4, &block) || !read_block(&file, 8, &block)) return NULL;
  ZoneRule rule = {0};
  Bytes footer = text_trim(text_between(file.at, file.end));
  if (footer.size && !zone_rule_parse(footer, &rule)) return NULL;
  int first_year = year_of_last_change(&block);
  size_t rule_changes = rule.has_summer ? 2 * (size_t)(LAST_YEAR - first_year + 1) : 0;
  Zone *zone = zone_create(arena, block.change_count + rule_changes, type_offset(&block, 0));
  for (size_t i = 0; i < block.change_count; i++) {
    size_t type = (uint8_t)block.type_numbers[i];
    if (type >= block.type_count) return NULL;
    add_period(zone, (Period){(int64_t)big_endian(block.times + 8 * i, 8), type_offset(&block, type)});
  }
  add_rule(zone, &rule, first_year);
  return zone;
}

const Zone *zone_load(Arena *arena, const char *name, Fault *fault) {
  if (strcmp(name, "UTC") == 0) return zone_create(arena, 0, 0);
  Cursor fixed = cursor_of(bytes_of(name + 1));
  int hours = 0, minutes = 0;
  if ((*name == '+' || *name == '-') && cursor_take_digits(&fixed, 2, 2, &hours) && cursor_take(&fixed, ':') &&
      cursor_take_digits(&fixed, 2, 2, &minutes)) {
    return zone_create(arena, 0, (int64_t)(*name == '-' ? -1 : 1) * (hours * HOUR_SECONDS + minutes * MINUTE_SECONDS));
  }
  const char *folder = getenv("TZDIR");
  char path[PATH_MAX], data[FILE_BYTES];
  snprintf(path, sizeof path, "%s/%s", folder && *folder ? folder : "/usr/share/zoneinfo", name);
  FILE *file = fopen(path, "rbe");
  if (!file) {
    fault_set(fault, REASON_ERROR, "`%s` is no time zone (%s: %s)", name, path, strerror(errno));
    return NULL;
  }
  size_t size = fread(data, 1, sizeof data, file);
  fclose(file);
  const Zone *zone = zone_parse(arena, (Cursor){data, data + size});
  if (!zone) fault_set(fault, REASON_ERROR, "time zone `%s`: %s is damaged, or counts leap seconds", name, path);
  return zone;
}

static const Period *period_at(const Zone *zone, int64_t seconds) {
  size_t low = 0, high = zone->count;
  while (high - low > 1) {
    size_t middle = low + (high - low) / 2;
    *(zone->periods[middle].start <= seconds ? &low : &high) = middle;
  }
  return &zone->periods[low];
}

int64_t zone_offset(const Zone *zone, int64_t time) {
  return period_at(zone, floor_divide(time, SECOND))->offset * SECOND;
}

int64_t zone_seconds_to_utc(const Zone *zone, int64_t local) {
  // Offsets are under two days, so the search starts two days early. It moves to the next period once `local` is past
  // the change by both the old offset and the new.
  const Period *period = period_at(zone, local - INT64_C(2) * DAY_SECONDS), *last = &zone->periods[zone->count - 1];
  while (period < last && local - max_i64(period[0].offset, period[1].offset) >= period[1].start) period++;
  return local - period->offset;
}

int64_t zone_repeats_after(const Zone *zone, int64_t seconds) {
  const Period *period = period_at(zone, seconds);
  int64_t shift = period < &zone->periods[zone->count - 1] ? period[0].offset - period[1].offset : 0;
  return shift > 0 && seconds + shift >= period[1].start ? shift : 0;
}

int64_t zone_to_utc(const Zone *zone, int64_t local) {
  int64_t seconds = floor_divide(local, SECOND);
  return time_add(local, (zone_seconds_to_utc(zone, seconds) - seconds) * SECOND);
}
