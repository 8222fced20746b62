#include "connector/file/date_pattern.h"

#include "row/calendar.h"

enum { YEAR, MONTH, DAY, HOUR, MINUTE, PART_COUNT };
enum { HOUR_MINUTES = 60, DAY_MINUTES = 24 * HOUR_MINUTES, YEAR_MONTHS = 12 };

static const char LETTERS[PART_COUNT] = {'Y', 'm', 'd', 'H', 'M'};

static int digits_of(int part) { return part == YEAR ? 4 : 2; }

// Moves past the pattern's next item. Returns the part of the date that it stands for, or PART_COUNT for a plain
// character, which is then the one just before `*pattern`.
static int take_item(const char **pattern) {
  if (*(*pattern)++ != '%') return PART_COUNT;
  const char *letter = memchr(LETTERS, *(*pattern)++, PART_COUNT);
  return letter ? (int)(letter - LETTERS) : PART_COUNT;
}

void date_pattern_fill(const char *pattern, int64_t minute, DatedName *name) {
  int64_t days = floor_divide(minute, DAY_MINUTES);
  int of_day = (int)(minute - days * DAY_MINUTES);
  Date date = calendar_date(days);
  const int parts[PART_COUNT] = {date.year, date.month, date.day, of_day / HOUR_MINUTES, of_day % HOUR_MINUTES};
  Buffer out = {.data = name->text, .capacity = sizeof name->text - 1};
  while (*pattern) {
    int part = take_item(&pattern);
    if (part == PART_COUNT) {
      buffer_append(&out, (Bytes){pattern - 1, 1});
    } else {
      buffer_print(&out, "%0*d", digits_of(part), parts[part]);
    }
  }
  name->text[out.size] = '\0';
}

// Reads the characters at the digits' positions unchecked, then validates by formatting the date and comparing paths.
bool date_pattern_read(const char *pattern, const char *path, int64_t *minute) {
  int parts[PART_COUNT + 1] = {[YEAR] = 1970, [MONTH] = 1, [DAY] = 1};
  const char *at = path;
  for (const char *rest = pattern; *rest;) {
    int part = take_item(&rest);
    parts[part] = 0;
    for (int left = part == PART_COUNT ? 1 : digits_of(part); left > 0 && *at; left--) {
      parts[part] = parts[part] * 10 + (*at++ - '0');
    }
  }
  if (parts[YEAR] < 1 || parts[MONTH] < 1 || parts[MONTH] > YEAR_MONTHS) return false;
  int64_t days = calendar_days((Date){parts[YEAR], parts[MONTH], 1}) + parts[DAY] - 1;
  *minute = days * DAY_MINUTES + (int64_t)parts[HOUR] * HOUR_MINUTES + parts[MINUTE];
  DatedName name;
  date_pattern_fill(pattern, *minute, &name);
  return strcmp(name.text, path) == 0;
}

void date_pattern_glob(const char *pattern, DatedName *glob) {
  Buffer out = {.data = glob->text, .capacity = sizeof glob->text - 1};
  while (*pattern) {
    int part = take_item(&pattern);
    if (part != PART_COUNT) {
      buffer_append(&out, (Bytes){"????", (size_t)digits_of(part)});
    } else {
      buffer_print(&out, "%s%c", strchr("*?[\\", pattern[-1]) ? "\\" : "", pattern[-1]);
    }
  }
  glob->text[out.size] = '\0';
}
