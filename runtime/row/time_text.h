// Times as text.
#ifndef WEIR_ROW_TIME_TEXT_H
#define WEIR_ROW_TIME_TEXT_H

#include "base/bytes.h"
#include "row/calendar.h"
#include "row/zone.h"

typedef struct TimeText {
  char text[40];
} TimeText;

// RFC 3339 in UTC, with as many digits of the fraction (0, 3, 6 or 9) as the time needs.
TimeText time_text(int64_t time);

// The same without a terminator, into room for a TimeText. Returns the end.
char *time_write(char *to, int64_t time);

// A wall-clock time, counted from 1970 as if it were UTC. If the text gave an offset, `instant` is the true instant.
typedef struct ShownTime {
  Instant instant;
  bool has_offset;
} ShownTime;

// Reads text by `format`. If that is NULL, the date must start with its year or name its month.
// A format has %Y %y %m %b %d %j %a %H %p %M %S %f %z and %%, and a space stands for any number of spaces.
bool time_read(Bytes text, const char *format, ShownTime *shown);

// The last date that was read in the form 2024-01-31. All zeros at first.
typedef struct LastDate {
  uint64_t head;  // its first 8 bytes
  uint16_t tail;  // and its last 2
  int64_t seconds;
} LastDate;

// A fast path of `time_read` for the form 2024-01-31T08:00:00, with any fraction and offset. It caches the date in
// `last`, as most times in a series share it. If it returns false, call `time_read`.
bool time_read_usual(Bytes text, LastDate *last, ShownTime *shown);

// Text that names no offset is in `zone`, or if that is NULL in UTC.
bool time_from_text(Bytes text, const char *format, const Zone *zone, Instant *instant);

#endif
