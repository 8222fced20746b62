#include "time/listening.h"

#define BACKLOG_LEAST_WAIT SECOND
#define BACKLOG_MOST_WAIT (10 * SECOND)

// A wait that is already under way keeps its `backlog_latest`, so repeated absences cannot stall the watermark.
static void await_backlog(Listening *listening) {
  if (!listening->awaits_backlog) listening->backlog_latest = time_add(listening->time, BACKLOG_MOST_WAIT);
  listening->backlog_soonest = time_add(listening->time, BACKLOG_LEAST_WAIT);
  listening->awaits_backlog = true;
}

static ClockNews news_since(const Moment *seen, const Moment *now) {
  return (ClockNews){.stepped = time_subtract(now->stepped, seen->stepped),
                     .skipped = time_subtract(now->skipped, seen->skipped),
                     .has_restarted = now->restarts != seen->restarts,
                     .is_new_run = now->runs != seen->runs};
}

ClockNews listening_attend(Listening *listening, const Moment *now, Link link) {
  const Moment *seen = listening->seen.runs ? &listening->seen : now;
  ClockNews news = news_since(seen, now);
  int64_t heard = listening->link.is_cut_off ? 0 : max_i64(time_subtract(now->listened, seen->listened), 0);
  listening->time = time_add(listening->time, heard);
  bool was_absent = now->absences != seen->absences || listening->follows_format_1;
  if ((was_absent || listening->link.is_cut_off) && !news.has_restarted) {
    int64_t passed = time_subtract(time_subtract(now->arrival, seen->arrival), news.skipped);
    news.unheard = max_i64(time_subtract(passed, heard), 0);
  }
  if (was_absent || link.reconnections > listening->link.reconnections) await_backlog(listening);
  if (listening->time >= listening->backlog_latest) listening->awaits_backlog = false;
  listening->seen = *now;
  listening->link = link;
  listening->follows_format_1 = false;
  return news;
}

void listening_persist(Listening *listening, Archive *archive) {
  listening->follows_format_1 |= archive->is_format_1;
  if (!archive_enter(archive, "listening")) return;
  Moment *seen = &listening->seen;
  int64_t *const numbers[] = {&listening->time,
                              &listening->backlog_soonest,
                              &listening->backlog_latest,
                              &seen->arrival,
                              &seen->listened,
                              &seen->stepped,
                              &seen->skipped,
                              &seen->restarts,
                              &seen->absences,
                              &seen->runs};
  for (size_t i = 0; i < COUNT_OF(numbers); i++) archive_i64(archive, numbers[i]);
  archive_u64(archive, &listening->link.reconnections);
  archive_bool(archive, &listening->link.is_cut_off);
  archive_bool(archive, &listening->follows_format_1);
  archive_bool(archive, &listening->awaits_backlog);
  archive_leave(archive);
}
