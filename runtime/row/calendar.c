#include "row/calendar.h"

#include "base/clock.h"

// Years here start in March, which puts the leap day last. The calendar repeats every 400 years.
enum { CYCLE_YEARS = 400, CYCLE_DAYS = 146097, DAYS_BEFORE_1970 = 719468 };

static int days_before_year(int year_of_cycle) {
  return year_of_cycle * 365 + year_of_cycle / 4 - year_of_cycle / 100 + year_of_cycle / CYCLE_YEARS;
}

// From March on, every five months have 153 days.
static int days_before_month(int months_since_march) { return (153 * months_since_march + 2) / 5; }

int calendar_month_days(int year, int month) {
  static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

int64_t calendar_days(Date date) {
  int year = date.year - (date.month <= 2);
  int64_t cycle = floor_divide(year, CYCLE_YEARS);
  int day_of_year = days_before_month((date.month + 9) % 12) + date.day - 1;
  return cycle * CYCLE_DAYS + days_before_year((int)(year - cycle * CYCLE_YEARS)) + day_of_year - DAYS_BEFORE_1970;
}

Date calendar_date(int64_t days) {
  int64_t cycle = floor_divide(days + DAYS_BEFORE_1970, CYCLE_DAYS);
  int day = (int)(days + DAYS_BEFORE_1970 - cycle * CYCLE_DAYS);
  int year = day / 365;
  if (days_before_year(year) > day) year--;
  day -= days_before_year(year);
  int months = (5 * day + 2) / 153, month = (months + 2) % 12 + 1;
  return (Date){(int)(cycle * CYCLE_YEARS) + year + (month <= 2), month, day - days_before_month(months) + 1};
}

Instant instant_of_time(int64_t time) {
  int64_t rest = time % SECOND;
  return (Instant){floor_divide(time, SECOND), (uint32_t)(rest < 0 ? rest + SECOND : rest)};
}
