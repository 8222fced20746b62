// A zone's yearly rule, as a POSIX TZ string such as "CET-1CEST,M3.5.0,M10.5.0/3" gives it.
#ifndef WEIR_ROW_ZONE_RULE_H
#define WEIR_ROW_ZONE_RULE_H

#include "base/bytes.h"

// When in a year the clocks change.
typedef struct ZoneRuleDay {
  char form;  // 'M': a weekday of a month; 'J': a day from 1, never counting 29 February; 0: a day from 0
  int month, week, day;
  int second;  // of that day, by the clocks before the change
} ZoneRuleDay;

typedef struct ZoneRule {
  int standard_offset, summer_offset;  // seconds ahead of UTC
  bool has_summer;
  ZoneRuleDay summer_start, summer_end;
} ZoneRule;

bool zone_rule_parse(Bytes text, ZoneRule *rule);

// The local time of that change, in seconds.
int64_t zone_rule_change(const ZoneRuleDay *day, int year);

#endif
