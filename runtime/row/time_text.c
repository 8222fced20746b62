#include "row/time_text.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "row/text_cursor.h"

// Writing ------------------------------------------------------------------------------------------------------------

static inline char *write_digits(char *to, uint32_t number, int count, char after) {
  for (int i = count - 1; i >= 0; i--, number /= 10) to[i] = (char)('0' + number % 10);
  to[count] = after;
  return to + count + 1;
}

char *time_write(char *to, int64_t time) {
  Instant instant = instant_of_time(time);
  int64_t days = floor_divide(instant.seconds, DAY_SECONDS);
  uint32_t second = (uint32_t)(instant.seconds - days * DAY_SECONDS), fraction = instant.nanoseconds;
  Date date = calendar_date(days);
  to = write_digits(to, (uint32_t)date.year, 4, '-');
  to = write_digits(to, (uint32_t)date.month, 2, '-');
  to = write_digits(to, (uint32_t)date.day, 2, 'T');
  to = write_digits(to, second / HOUR_SECONDS, 2, ':');
  to = write_digits(to, second / MINUTE_SECONDS % 60, 2, ':');
  to = write_digits(to, second % MINUTE_SECONDS, 2, fraction ? '.' : 'Z');
  if (fraction == 0) return to;
  int count = 9;
  for (; fraction % 1000 == 0; fraction /= 1000) count -= 3;
  return write_digits(to, fraction, count, 'Z');
}

TimeText time_text(int64_t time) {
  TimeText result = {0};
  time_write(result.text, time);
  return result;
}

// Reading ------------------------------------------------------------------------------------------------------------

// What the text says, not yet checked.
typedef struct WrittenTime {
  Date date;
  int hour, minute, second;
  uint32_t nanoseconds;
  bool has_offset;
  int offset_seconds;
} WrittenTime;

// Digits past the ninth are dropped.
static bool read_fraction(Cursor *cursor, uint32_t *nanoseconds) {
  const char *start = cursor->at;
  for (uint32_t weight = SECOND / 10; is_digit(cursor_peek(cursor)); weight /= 10) {
    *nanoseconds += weight * (uint32_t)(*cursor->at++ - '0');
  }
  return cursor->at > start;
}

static bool read_date(Cursor *cursor, Date *date) {
  if (!cursor_take_digits(cursor, 4, 4, &date->year)) return false;
  char mark = cursor_peek(cursor);
  if (mark != '-' && mark != '/' && mark != '.') {
    // Eight digits alone are a number, so this form needs its clock.
    return cursor_take_digits(cursor, 2, 2, &date->month) && cursor_take_digits(cursor, 2, 2, &date->day) &&
           cursor_peek(cursor) == 'T';
  }
  return cursor_take(cursor, mark) && cursor_take_digits(cursor, 1, 2, &date->month) && cursor_take(cursor, mark) &&
         cursor_take_digits(cursor, 1, 2, &date->day);
}

static bool read_clock(Cursor *cursor, WrittenTime *time) {
  if (!cursor_take_digits(cursor, 1, 2, &time->hour)) return false;
  bool has_colons = cursor_take(cursor, ':');
  if (!cursor_take_digits(cursor, 2, 2, &time->minute)) return false;
  if (has_colons ? !cursor_take(cursor, ':') : !is_digit(cursor_peek(cursor))) return true;
  if (!cursor_take_digits(cursor, 2, 2, &time->second)) return false;
  return !(cursor_take(cursor, '.') || cursor_take(cursor, ',')) || read_fraction(cursor, &time->nanoseconds);
}

static bool read_half_of_day(Cursor *cursor, WrittenTime *time) {
  cursor_take(cursor, ' ');
  bool is_afternoon = cursor_take_word(cursor, "pm");
  if (!is_afternoon && !cursor_take_word(cursor, "am")) return true;
  if (time->hour > 12) return false;
  time->hour = time->hour % 12 + (is_afternoon ? 12 : 0);
  cursor_take(cursor, ' ');
  return true;
}

static bool read_offset(Cursor *cursor, WrittenTime *time) {
  time->has_offset = cursor_take(cursor, 'Z') || cursor_take(cursor, 'z') || cursor_take_word(cursor, "utc") ||
                     cursor_take_word(cursor, "gmt");
  bool is_west = cursor_take(cursor, '-');
  if (!is_west && !cursor_take(cursor, '+')) return true;
  int hours = 0, minutes = 0;
  if (!cursor_take_digits(cursor, 2, 2, &hours)) return false;
  if ((cursor_take(cursor, ':') || cursor_left(cursor)) && !cursor_take_digits(cursor, 2, 2, &minutes)) return false;
  time->has_offset = true;
  time->offset_seconds = (is_west ? -1 : 1) * (hours * HOUR_SECONDS + minutes * MINUTE_SECONDS);
  return hours < 24 && minutes < 60;
}

static bool read_year_first(Bytes text, WrittenTime *time) {
  Cursor cursor = cursor_of(text);
  if (!read_date(&cursor, &time->date)) return false;
  if (cursor_take(&cursor, 'T') || cursor_take(&cursor, ' ') || cursor_take(&cursor, 't')) {
    if (!read_clock(&cursor, time)) return false;
    if (cursor_left(&cursor) && !(read_half_of_day(&cursor, time) && read_offset(&cursor, time))) return false;
  }
  return cursor_left(&cursor) == 0;
}

enum { FORMATTED_BYTES = 128 };  // lua/weir/format.lua keeps a format shorter than this

// strptime knows no fractions, so %f is cut from the format, and its digits from the text.
static bool cut_fraction(char *text, char *format, uint32_t *nanoseconds) {
  char *mark = strchr(format, '%');
  while (mark && mark[1] && mark[1] != 'f') mark = strchr(mark + 2, '%');
  if (!mark || !mark[1]) return true;
  *mark = '\0';
  char *digits = strptime(text, format, &(struct tm){0});
  if (!digits) return false;
  Cursor cursor = cursor_of(bytes_of(digits));
  if (!read_fraction(&cursor, nanoseconds)) return false;
  memmove(digits, cursor.at, cursor_left(&cursor) + 1);
  memmove(mark, mark + 2, strlen(mark + 2) + 1);
  return true;
}

static bool read_formatted(Bytes text, const char *format, WrittenTime *time) {
  char copy[FORMATTED_BYTES] = "", pattern[FORMATTED_BYTES] = "";
  if (text.size >= sizeof copy || memchr(text.data, '\0', text.size)) return false;
  memcpy(copy, text.data, text.size);
  memcpy(pattern, format, strnlen(format, sizeof pattern - 1));
  if (!cut_fraction(copy, pattern, &time->nanoseconds)) return false;
  struct tm parts = {.tm_year = 70, .tm_mday = 1, .tm_gmtoff = LONG_MIN};
  const char *end = strptime(copy, pattern, &parts);
  if (!end || *end) return false;
  time->date = (Date){parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday};
  time->hour = parts.tm_hour;
  time->minute = parts.tm_min;
  time->second = parts.tm_sec;
  time->has_offset = parts.tm_gmtoff != LONG_MIN;
  time->offset_seconds = time->has_offset ? (int)parts.tm_gmtoff : 0;
  return true;
}

// A leap second and 24:00 are, and stand for the instant that follows.
static bool is_on_calendar(const WrittenTime *time) {
  const Date *date = &time->date;
  bool is_end_of_day = time->hour == 24 && time->minute == 0 && time->second == 0 && time->nanoseconds == 0;
  return date->month >= 1 && date->month <= 12 && date->day >= 1 &&
         date->day <= calendar_month_days(date->year, date->month) && (time->hour < 24 || is_end_of_day) &&
         time->minute < 60 && time->second <= 60;
}

bool time_from_text(Bytes text, const char *format, const Zone *zone, Instant *instant) {
  WrittenTime time = {0};
  text = text_trim(text);
  if (text.size == 0) return false;
  if (!(format ? read_formatted(text, format, &time) : read_year_first(text, &time))) return false;
  if (!is_on_calendar(&time)) return false;
  int second = time.hour * HOUR_SECONDS + time.minute * MINUTE_SECONDS + time.second - time.offset_seconds;
  *instant = (Instant){calendar_days(time.date) * DAY_SECONDS + second, time.nanoseconds};
  if (zone && !time.has_offset) instant->seconds = zone_seconds_to_utc(zone, instant->seconds);
  return true;
}
