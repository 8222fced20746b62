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

// Reads text by `format`. If that is NULL, the date must start with its year or name its month.
// A format has %Y %y %m %b %d %j %a %H %p %M %S %f %z and %%, and a space stands for any number of them.
// Text that names no offset is in `zone`, or if that is NULL in UTC.
bool time_from_text(Bytes text, const char *format, const Zone *zone, Instant *instant);

#endif
