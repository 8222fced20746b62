// When clocks go back, they show an hour's times twice. A source's earlier rows tell which of the two a text means.
#ifndef WEIR_CODEC_READ_REPEATED_HOUR_H
#define WEIR_CODEC_READ_REPEATED_HOUR_H

#include "base/archive.h"
#include "row/calendar.h"
#include "row/zone.h"

// All zeros before the first row.
typedef struct RepeatedHour {
  int64_t last;          // the time of the last row
  int64_t gap;           // the last increase of the time
  uint64_t rows;         // consecutive rows that had the time `last`
  uint64_t rows_before;  // the same for the time before that
} RepeatedHour;

// Notes the time of a row that the source has taken.
void repeated_hour_note(RepeatedHour *self, int64_t time);

// Returns `first`, or the later instant that has the same local time, whichever better continues from the last row.
Instant repeated_hour_choose(const RepeatedHour *self, const Zone *zone, Instant first);

void repeated_hour_persist(RepeatedHour *self, Archive *archive);

#endif
