// Checks the loaded state of :hop and of :tumble in time, and works out what was not saved. It serves every format.
#include "step/window/hop.h"

void hop_resume_line(const Hop *hop, HopLine *line, int64_t end, Archive *archive) {
  if (end > hop->periods.earliest) {
    line->current = periods_first_after(&hop->periods, end - 1);
    line->next = periods_first_after(&hop->periods, line->current.end);
  }
  archive_require(archive, line->current.end == end);
}

void hop_resume_key(Hop *hop, KeyId id, Archive *archive) {
  HopKey *key = hop_key(hop, id);
  HopLine *line = hop_line(hop);
  key->has_latest = true;
  archive_require(archive, line->current.end != TIME_MIN && (key->open.rows || !key->queue.count));
  for (uint32_t age = 0; age <= key->queue.count; age++) {
    const Slice *slice = hop_slice(hop, id, age);
    archive_require(archive, !hop->queues.capacity || slice->start <= line->current.end);
    archive_require(archive, !__builtin_add_overflow(key->rows, slice->rows, &key->rows));
  }
  line->active_count += key->rows > 0;
  uint32_t count = key->queue.count;
  for (key->queue.count = key->queue.front_count; key->queue.count < count;) {
    summary_queue_extend(&hop->queues, partition_of(id), &key->queue);
  }
  summaries_settle(window_summaries(&hop->window));
}
