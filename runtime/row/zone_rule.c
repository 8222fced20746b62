#include "row/zone_rule.h"

#include <ctype.h>

#include "row/calendar.h"
#include "row/text_cursor.h"

static bool skip_name(Cursor *cursor) {
  const char *start = cursor->at;
  if (cursor_take(cursor, '<')) {
    while (cursor_left(cursor) && cursor_peek(cursor) != '>') cursor->at++;
    return cursor_take(cursor, '>');
  }
  while (isalpha((unsigned char)cursor_peek(cursor))) cursor->at++;
  return cursor->at > start;
}

static bool read_seconds(Cursor *cursor, int *seconds) {
  int sign = cursor_take(cursor, '-') ? -1 : 1, hours = 0, minutes = 0, rest = 0;
  cursor_take(cursor, '+');
  if (!cursor_take_digits(cursor, 1, 3, &hours)) return false;
  if (cursor_take(cursor, ':') && !cursor_take_digits(cursor, 1, 2, &minutes)) return false;
  if (cursor_take(cursor, ':') && !cursor_take_digits(cursor, 1, 2, &rest)) return false;
  *seconds = sign * (hours * HOUR_SECONDS + minutes * MINUTE_SECONDS + rest);
  return true;
}

static bool read_day(Cursor *cursor, ZoneRuleDay *day) {
  *day = (ZoneRuleDay){.second = 2 * HOUR_SECONDS};
  if (!cursor_take(cursor, ',')) return false;
  if (cursor_take(cursor, 'J')) {
    day->form = 'J';
  } else if (cursor_take(cursor, 'M')) {
    day->form = 'M';
    bool is_read = cursor_take_digits(cursor, 1, 2, &day->month) && cursor_take(cursor, '.') &&
                   cursor_take_digits(cursor, 1, 1, &day->week) && cursor_take(cursor, '.');
    if (!is_read || day->month < 1 || day->month > 12) return false;
  }
  return cursor_take_digits(cursor, 1, 3, &day->day) &&
         (!cursor_take(cursor, '/') || read_seconds(cursor, &day->second));
}

// POSIX counts offsets westwards.
bool zone_rule_parse(Bytes text, ZoneRule *rule) {
  Cursor cursor = cursor_of(text);
  int west = 0;
  if (!skip_name(&cursor) || !read_seconds(&cursor, &west)) return false;
  *rule = (ZoneRule){.standard_offset = -west, .has_summer = skip_name(&cursor)};
  if (rule->has_summer) {
    west -= HOUR_SECONDS;
    if (cursor_peek(&cursor) != ',' && !read_seconds(&cursor, &west)) return false;
    rule->summer_offset = -west;
    if (!read_day(&cursor, &rule->summer_start) || !read_day(&cursor, &rule->summer_end)) return false;
  }
  return cursor_left(&cursor) == 0;
}

static int64_t days_of(const ZoneRuleDay *day, int year) {
  enum { THURSDAY = 4, FIRST_OF_MARCH = 60 };
  if (day->form == 'J' && day->day >= FIRST_OF_MARCH) {
    return calendar_days((Date){year, 3, 1}) + day->day - FIRST_OF_MARCH;
  }
  if (day->form != 'M') return calendar_days((Date){year, 1, 1}) + day->day - (day->form == 'J');
  int64_t first = calendar_days((Date){year, day->month, 1});
  int first_weekday = (int)((first % 7 + 7 + THURSDAY) % 7);
  int into_month = (day->day - first_weekday + 7) % 7 + 7 * (day->week - 1);
  if (into_month >= calendar_month_days(year, day->month)) into_month -= 7;  // the fifth week means the last
  return first + into_month;
}

int64_t zone_rule_change(const ZoneRuleDay *day, int year) { return days_of(day, year) * DAY_SECONDS + day->second; }
