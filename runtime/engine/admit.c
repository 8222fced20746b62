#include "engine/admit.h"

#include "row/time_text.h"

typedef enum Verdict { VERDICT_ACCEPT, VERDICT_REJECT, VERDICT_WAIT } Verdict;

static int64_t staged_time(const Source *source, size_t index) {
  return source_staged_row(source, index)[source->time_field->at].integer;
}

static bool has_ready_room(const Source *source) { return source->ready_count < source->staged.capacity; }

// Seconds that are read as a finer unit land in the first weeks of 1970, yet are too large to be a count from zero.
static void mention_1970(const Source *source, int64_t time) {
  const Field *field = source->time_field;
  if (field->type != TYPE_TIME || time > 365 * (86400 * SECOND) || time / field->unit < 300000000) return;
  console_say(source->step.host->console, "%s: the times are in 1970 (the first is %s); is `%s` in a coarser unit?",
              source->step.name, time_text(time).text, field->name);
}

static void mention_backwards(Source *source) {
  size_t count = source->staged.count;
  if (source->notices.backwards || source->is_live || source->is_recorded || count < 3) return;
  for (size_t i = 1; i < count; i++) {
    if (staged_time(source, i) > staged_time(source, i - 1)) return;
  }
  if (staged_time(source, count - 1) == staged_time(source, 0)) return;
  source->notices.backwards = true;
  console_say(source->step.host->console,
              "%s: the file runs backwards, newest row first; sort it by `%s`, or make `lateness` as long as the time "
              "that it covers and `buffer` as large as its number of rows",
              source->step.name, source->time_field->name);
}

static Verdict judge_by_neighbours(const Source *source, int64_t time, Fault *fault) {
  size_t count = min_size(source->staged.count - source->admitted - 1, NEIGHBOURS);
  if (count < NEIGHBOURS && source->phase == SOURCE_READING && !source->is_impatient) return VERDICT_WAIT;
  int64_t next[NEIGHBOURS];
  for (size_t i = 0; i < count; i++) next[i] = staged_time(source, source->admitted + 1 + i);
  return watermark_check_neighbours(&source->watermark, time, next, count, fault) ? VERDICT_ACCEPT : VERDICT_REJECT;
}

// For the few rows whose time is not plainly good.
static Verdict judge(Source *source, int64_t time, int64_t wall) {
  const Watermark *watermark = &source->watermark;
  Fault fault;
  Verdict verdict = VERDICT_REJECT;
  if (watermark_check_late(watermark, time, &fault)) {
    if (watermark->guard == GUARD_NEIGHBOURS) {
      verdict = judge_by_neighbours(source, time, &fault);
    } else if (watermark_check_clock(watermark, time, wall, source->reorder.count >= source->reorder.capacity,
                                     &fault)) {
      verdict = VERDICT_ACCEPT;
    }
  }
  if (verdict == VERDICT_REJECT) {
    mention_backwards(source);
    step_reject_output(&source->step, source_staged_row(source, source->admitted), &fault);
  }
  return verdict;
}

// Returns whether the ready list still has room.
static bool release_held(Source *source) {
  Reorder *reorder = &source->reorder;
  Watermark *watermark = &source->watermark;
  while (reorder->count && has_ready_room(source)) {
    int64_t oldest = reorder->oldest;
    if (oldest > watermark->value) {
      if (reorder->count <= reorder->capacity && source->phase != SOURCE_CLOSING) break;
      watermark->value = oldest;
    }
    source->ready[source->ready_count++] = reorder_take(reorder);
  }
  return has_ready_room(source);
}

// A recording's clock is its arrival times: until this row came, the feed was silent.
static bool replay_silence(Source *source, int64_t arrival) {
  watermark_hear_nothing(&source->watermark, (Moment){arrival, arrival, arrival});
  return release_held(source);
}

static void accept(Source *source, Word *row, int64_t time, int64_t wall) {
  Watermark *watermark = &source->watermark;
  if (watermark->newest == TIME_MIN) mention_1970(source, time);
  watermark_accept(watermark, time, wall);
  row[0].integer = time;
  if (source->reorder.count == 0 && time <= watermark->value) {
    source->ready[source->ready_count++] = row;
  } else {
    reorder_put(&source->reorder, row);
  }
}

// With no lateness and nothing held, a row that is in order goes straight on. Such runs are taken in one sweep.
static void pass_rows_in_order(Source *source) {
  Watermark *watermark = &source->watermark;
  size_t words = source->step.schema->words, time_at = source->time_field->at, passed = 0;
  size_t most = min_size(source->staged.count - source->admitted, source->staged.capacity - source->ready_count);
  Word *row = source_staged_row(source, source->admitted);
  const Word **ready = source->ready + source->ready_count;
  for (int64_t reached = watermark->value, latest = TIME_MIN; passed < most; passed++, row += words) {
    int64_t time = row[time_at].integer;
    if (time < reached) break;
    if (time > latest) {
      if (passed) watermark->newest = reached;
      latest = min_i64(watermark->ceiling, watermark_plausible(watermark, row[0].integer));
      if (time > latest) break;
    }
    row[0].integer = reached = time;
    ready[passed] = row;
  }
  if (passed) watermark->value = watermark->newest = row_time(ready[passed - 1]);
  source->admitted += passed;
  source->ready_count += passed;
}

static void admit_by_event_time(Source *source) {
  Watermark *watermark = &source->watermark;
  bool may_sweep = watermark->lateness == 0 && !source->is_recorded;
  while (release_held(source) && source_has_staged(source)) {
    if (may_sweep && source->reorder.count == 0 && watermark->newest != TIME_MIN) pass_rows_in_order(source);
    if (!source_has_staged(source) || !has_ready_room(source)) return;
    Word *row = source_staged_row(source, source->admitted);
    int64_t wall = row[0].integer, time = row[source->time_field->at].integer;
    if (source->is_recorded && !replay_silence(source, wall)) return;
    bool is_plain = time >= watermark->value && time <= watermark_plausible(watermark, wall);
    Verdict verdict = is_plain ? VERDICT_ACCEPT : judge(source, time, wall);
    if (verdict == VERDICT_WAIT) return;
    if (verdict == VERDICT_ACCEPT) accept(source, row, time, wall);
    source->admitted++;
    if (source->is_recorded) {
      watermark->silent_since = wall;
      watermark->idle_start = watermark->value;
    }
  }
}

// Arrival times are in order by construction, and without time every row is at 0.
static void admit_in_order(Source *source) {
  Watermark *watermark = &source->watermark;
  for (; source_has_staged(source); source->admitted++) {
    Word *row = source_staged_row(source, source->admitted);
    int64_t time = source->timing == TIMING_NONE ? 0 : time_floor(row[0].integer, MILLISECOND, 0);
    row[0].integer = watermark->newest = watermark->value = max_i64(time, watermark->value);
    source->ready[source->ready_count++] = row;
  }
}

void admit_rows(Source *source) {
  if (source->timing == TIMING_EVENT) {
    admit_by_event_time(source);
  } else {
    admit_in_order(source);
  }
}
