#include "codec/read/repeated_hour.h"

#include "base/clock.h"

void repeated_hour_note(RepeatedHour *self, int64_t time) {
  if (self->rows && time == self->last) {
    self->rows++;
    return;
  }
  if (self->rows && time > self->last && __builtin_sub_overflow(time, self->last, &self->gap)) self->gap = TIME_MAX;
  *self = (RepeatedHour){time, self->gap, 1, self->rows};
}

// Whether the local time means its second occurrence rather than `first`. `shift` is how far the clocks go back.
static bool means_second(const RepeatedHour *self, int64_t first, int64_t shift) {
  if (self->rows == 0 || self->last < first || self->last > time_add(first, 2 * shift)) return false;
  // Several devices may share each time. In an hourly feed, the same local time means the second occurrence once it has
  // had as many rows as the previous time had.
  if (self->last == first) return self->gap >= shift && self->rows >= self->rows_before;
  // Otherwise choose the occurrence nearer to when the next row is due, so that jitter never moves a row by an hour.
  return self->last - first + min_i64(self->gap, shift) >= shift / 2;
}

Instant repeated_hour_choose(const RepeatedHour *self, const Zone *zone, Instant first) {
  int64_t shift = zone_repeats_after(zone, first.seconds), time = 0;
  if (shift && instant_to_time(first, &time) && means_second(self, time, shift * SECOND)) first.seconds += shift;
  return first;
}

void repeated_hour_persist(RepeatedHour *self, Archive *archive) {
  archive_i64(archive, &self->last);
  archive_i64(archive, &self->gap);
  archive_u64(archive, &self->rows);
  archive_u64(archive, &self->rows_before);
  archive_require(archive, self->gap >= 0);
}
