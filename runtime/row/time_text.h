// Times as text.
#ifndef WEIR_ROW_TIME_TEXT_H
#define WEIR_ROW_TIME_TEXT_H

#include "base/bytes.h"

typedef struct TimeText {
  char text[40];
} TimeText;

// RFC 3339 in UTC, with as many digits of the fraction (0, 3, 6 or 9) as the time needs.
TimeText time_text(int64_t time);

#endif
