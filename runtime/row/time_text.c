#include "row/time_text.h"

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
  int day_of_year;  // from 1; 0 unless it is given
  int hour, minute, second;
  char half_of_day;  // 'a', 'p' or 0
  uint32_t nanoseconds;
  bool has_offset;
  int offset_seconds;
} WrittenTime;

// Digits past the ninth are dropped.
static inline bool read_fraction(Cursor *cursor, uint32_t *nanoseconds) {
  static const uint32_t weights[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
  const char *start = cursor->at;
  int digits = 0;
  cursor_take_digits(cursor, 0, 9, &digits);
  *nanoseconds = (uint32_t)digits * weights[cursor->at - start];
  while (is_digit(cursor_peek(cursor))) cursor->at++;
  return cursor->at > start;
}

static bool read_year_first_date(Cursor *cursor, Date *date) {
  if (!cursor_take_digits(cursor, 4, 4, &date->year)) return false;
  char mark = cursor_peek(cursor);
  if (mark != '-' && mark != '/' && mark != '.') {
    // Eight digits alone are a number, so a date like 20240131 must be followed by `T` and a time of day.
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
  if (cursor_take_word(cursor, "am")) time->half_of_day = 'a';
  if (!time->half_of_day && cursor_take_word(cursor, "pm")) time->half_of_day = 'p';
  return time->half_of_day;
}

static bool read_offset(Cursor *cursor, WrittenTime *time) {
  time->has_offset = cursor_take(cursor, 'Z') || cursor_take(cursor, 'z') || cursor_take_word(cursor, "utc") ||
                     cursor_take_word(cursor, "gmt");
  bool is_west = cursor_take(cursor, '-');
  if (!is_west && !cursor_take(cursor, '+')) return true;
  int hours = 0, minutes = 0;
  if (!cursor_take_digits(cursor, 2, 2, &hours)) return false;
  bool has_minutes = cursor_take(cursor, ':') || is_digit(cursor_peek(cursor));
  if (has_minutes && !cursor_take_digits(cursor, 2, 2, &minutes)) return false;
  time->has_offset = true;
  time->offset_seconds = (is_west ? -1 : 1) * (hours * HOUR_SECONDS + minutes * MINUTE_SECONDS);
  return hours < 24 && minutes < 60;
}

// A two-digit year means 1969 to 2068, as in POSIX.
static bool read_short_year(Cursor *cursor, int *year) {
  if (!cursor_take_digits(cursor, 2, 2, year)) return false;
  *year += *year < 69 ? 2000 : 1900;
  return true;
}

// English names, in full or by their first three letters. `number` counts from 1.
static bool read_name(Cursor *cursor, const char *const *names, int count, int *number) {
  for (*number = 1; *number <= count; ++*number) {
    const char *name = names[*number - 1];
    if (cursor_take_word(cursor, name) || cursor_take_word(cursor, (char[]){name[0], name[1], name[2], '\0'}))
      return true;
  }
  return false;
}

static bool read_directive(Cursor *cursor, char letter, WrittenTime *time) {
  static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                       "July",    "August",   "September", "October", "November", "December"};
  static const char *const weekdays[] = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
  switch (letter) {
    case 'Y':
      return cursor_take_digits(cursor, 4, 4, &time->date.year);
    case 'y':
      return read_short_year(cursor, &time->date.year);
    case 'm':
      return cursor_take_digits(cursor, 1, 2, &time->date.month);
    case 'b':
      return read_name(cursor, months, COUNT_OF(months), &time->date.month);
    case 'd':
      return cursor_take_digits(cursor, 1, 2, &time->date.day);
    case 'j':
      return cursor_take_digits(cursor, 1, 3, &time->day_of_year) && time->day_of_year;
    case 'a':
      return read_name(cursor, weekdays, COUNT_OF(weekdays), &(int){0});
    case 'H':
      return cursor_take_digits(cursor, 1, 2, &time->hour);
    case 'p':
      return read_half_of_day(cursor, time);
    case 'M':
      return cursor_take_digits(cursor, 1, 2, &time->minute);
    case 'S':
      return cursor_take_digits(cursor, 1, 2, &time->second);
    case 'f':
      return read_fraction(cursor, &time->nanoseconds);
    case 'z':
      return read_offset(cursor, time) && time->has_offset;
    default:
      return cursor_take(cursor, letter);
  }
}

// Not strptime: that knows no fractions, follows the locale, and takes several times as long.
static bool follow_format(Cursor *cursor, const char *format, WrittenTime *time) {
  time->date = (Date){1970, 1, 1};
  for (; *format; format++) {
    if (*format == ' ') {
      while (cursor_take(cursor, ' ')) continue;
    } else if (!(*format == '%' && format[1] ? read_directive(cursor, *++format, time)
                                             : cursor_take(cursor, *format))) {
      return false;
    }
  }
  return true;
}

// A date that can be read in one way only: it starts with its year, or names its month.
static bool read_plain_date(Cursor *cursor, WrittenTime *time) {
  static const char *const named[] = {"%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y"};
  const char *start = cursor->at;
  if (read_year_first_date(cursor, &time->date)) return true;
  for (size_t i = 0; i < COUNT_OF(named); i++) {
    cursor->at = start;
    if (follow_format(cursor, named[i], time)) return true;
  }
  return false;
}

static bool read_plain_time(Cursor *cursor, WrittenTime *time) {
  if (!read_plain_date(cursor, time)) return false;
  if (!cursor_take(cursor, 'T') && !cursor_take(cursor, ' ') && !cursor_take(cursor, 't')) return true;
  if (!read_clock(cursor, time)) return false;
  cursor_take(cursor, ' ');
  if (read_half_of_day(cursor, time)) cursor_take(cursor, ' ');
  return read_offset(cursor, time);
}

// Applies am/pm to the hour, and the day of the year to the date. False if either is out of range.
static bool settle(WrittenTime *time) {
  if (time->half_of_day && time->hour > 12) return false;
  if (time->half_of_day) time->hour = time->hour % 12 + (time->half_of_day == 'p' ? 12 : 0);
  int year = time->date.year;
  if (time->day_of_year) time->date = calendar_date(calendar_days((Date){year, 1, 1}) + time->day_of_year - 1);
  return time->date.year == year;
}

// Whether the date and time of day exist. A leap second and 24:00 are accepted, and mean the instant that follows.
static bool is_on_calendar(const WrittenTime *time) {
  const Date *date = &time->date;
  bool is_end_of_day = time->hour == 24 && time->minute == 0 && time->second == 0 && time->nanoseconds == 0;
  return date->month >= 1 && date->month <= 12 && date->day >= 1 &&
         date->day <= calendar_month_days(date->year, date->month) && (time->hour < 24 || is_end_of_day) &&
         time->minute < 60 && time->second <= 60;
}

bool time_read(Bytes text, const char *format, ShownTime *shown) {
  WrittenTime time = {0};
  Cursor cursor = cursor_of(text_trim(text));
  if (cursor_left(&cursor) == 0) return false;
  if (!(format ? follow_format(&cursor, format, &time) : read_plain_time(&cursor, &time))) return false;
  if (cursor_left(&cursor) > 0 || !settle(&time) || !is_on_calendar(&time)) return false;
  int second = time.hour * HOUR_SECONDS + time.minute * MINUTE_SECONDS + time.second - time.offset_seconds;
  *shown = (ShownTime){{calendar_days(time.date) * DAY_SECONDS + second, time.nanoseconds}, time.has_offset};
  return true;
}

bool time_from_text(Bytes text, const char *format, const Zone *zone, Instant *instant) {
  ShownTime shown;
  if (!time_read(text, format, &shown)) return false;
  *instant = shown.instant;
  if (zone && !shown.has_offset) instant->seconds = zone_seconds_to_utc(zone, instant->seconds);
  return true;
}

// Times in a series ---------------------------------------------------------------------------------------------------

enum { DATE_BYTES = sizeof "2024-01-31" - 1, DATE_TIME_BYTES = sizeof "2024-01-31T08:00:00" - 1 };

__attribute__((noinline)) static bool learn_date(const char *text, uint16_t tail, LastDate *last) {
  ShownTime midnight;
  bool has_form = text[4] == '-' && text[7] == '-' && is_digit(text[0]) && is_digit(text[DATE_BYTES - 1]);
  if (!has_form || !time_read((Bytes){text, DATE_BYTES}, NULL, &midnight)) return false;
  *last = (LastDate){load_word(text), tail, midnight.instant.seconds};
  return true;
}

static inline bool know_date(const char *text, LastDate *last) {
  uint16_t tail = 0;
  memcpy(&tail, text + sizeof last->head, sizeof tail);
  if (load_word(text) == last->head && tail == last->tail && tail) return true;
  return learn_date(text, tail, last);
}

// Reads 08:00:00 as one word. False for any other form, and for 24:00:00 and leap seconds.
static inline bool read_usual_clock(const char *text, int *second) {
  const uint64_t zeros = UINT64_C(0x30303a30303a3030), largest = UINT64_C(0x0905000905000902);
  uint64_t digits = load_text_word(text) ^ zeros;
  if ((digits | (digits + (EACH_BYTE(0x7f) - largest))) & EACH_BYTE(0x80)) return false;
  uint64_t pairs = digits * 10 + (digits >> 8);
  *second = (uint8_t)pairs * HOUR_SECONDS + (uint8_t)(pairs >> 24) * MINUTE_SECONDS + (uint8_t)(pairs >> 48);
  return *second < DAY_SECONDS;
}

// Reads a fraction of a second, with a fast path for exactly three digits.
static inline bool read_usual_fraction(Cursor *cursor, uint32_t *nanoseconds) {
  const char *at = cursor->at;
  if (cursor_left(cursor) < 3 || !is_digit(at[0]) || !is_digit(at[1]) || !is_digit(at[2]) ||
      (at + 3 < cursor->end && is_digit(at[3]))) {
    return read_fraction(cursor, nanoseconds);
  }
  *nanoseconds = (uint32_t)((at[0] * 100 + at[1] * 10 + at[2] - '0' * 111) * MILLISECOND);
  cursor->at += 3;
  return true;
}

__attribute__((noinline)) static bool apply_offset(Cursor rest, ShownTime *shown) {
  WrittenTime time = {0};
  if (!read_offset(&rest, &time) || rest.at < rest.end) return false;
  shown->instant.seconds -= time.offset_seconds;
  return true;
}

bool time_read_usual(Bytes text, LastDate *last, ShownTime *shown) {
  int second = 0;
  bool is_usual = text.size >= DATE_TIME_BYTES && (text.data[DATE_BYTES] == 'T' || text.data[DATE_BYTES] == ' ') &&
                  read_usual_clock(text.data + DATE_BYTES + 1, &second) && know_date(text.data, last);
  if (!is_usual) return false;
  Cursor rest = {text.data + DATE_TIME_BYTES, text.data + text.size};
  uint32_t nanoseconds = 0;
  if (cursor_take(&rest, '.') && !read_usual_fraction(&rest, &nanoseconds)) return false;
  *shown = (ShownTime){{last->seconds + second, nanoseconds}, rest.at < rest.end};
  return rest.at == rest.end || (rest.at + 1 == rest.end && *rest.at == 'Z') || apply_offset(rest, shown);
}
