#include "time/sorter.h"

#include "row/time_text.h"
#include "step/saved.h"

enum { STAGED_BYTES = 64 * 1024 };  // wide rows are staged in shorter batches

// A freeze is detected only when the loop wakes later than planned, so a live source with event time limits each sleep.
#define LONGEST_SLEEP (2 * SECOND)

static void init_pool(Sorter *sorter, Arena *arena) {
  Step *step = sorter->intake.step;
  RowPool *pool = &sorter->intake.pool;
  row_pool_init(pool, arena, step->schema, sorter->intake.time_at, plan_optional_size(step->plan, "buffer"));
  pool->may_spill = plan_flag(step->plan, "may_spill");
  step_gauge(step, "buffer", &sorter->held, pool->capacity)->can_spill = pool->may_spill;
  sorter->intake.restarts = step_counter(step, "time_restarts");
}

void sorter_init(Sorter *sorter, Step *step, Arena *arena, Timing timing) {
  const Field *time_field = schema_find(step->schema, plan_text(step->plan, "time"));
  size_t row_bytes = step->schema->words * sizeof(Word);
  size_t capacity = min_size(BATCH_ROWS, max_size(STAGED_BYTES / row_bytes, (size_t)2 * NEIGHBOURS));
  sorter->intake = (Intake){.step = step,
                            .rules = time_rules_from_plan(step->plan),
                            .is_recorded = plan_flag(step->plan, "is_recorded"),
                            .time_at = time_field ? time_field->at : 0,
                            .capacity = capacity,
                            .first_time = TIME_MIN,
                            .staged = arena_take(arena, capacity, row_bytes)};
  sorter->timing = timing;
  sorter->is_live = plan_flag(step->plan, "is_live");
  sorter->is_awaited = plan_flag(step->plan, "is_awaited");
  sorter->arrival = TIME_MAX;
  sorter->restored = arena_take(arena, capacity, row_bytes);
  init_pool(sorter, arena);
  sorter->intake.pool.spill.directory = step->host->spill_directory;
  one_clock_init(&sorter->clock, &sorter->intake);
  if (sorter->intake.rules.has_senders) sorter->senders = sender_clocks_create(&sorter->intake, arena);
}

void sorter_close(Sorter *sorter) { spill_close(&sorter->intake.pool.spill); }

static void attend_arrival(Sorter *sorter, const Moment *now, const ClockNews *news) {
  sorter->arrival = now->arrival;
  sorter->clock.is_restarting |= news->has_restarted;
  if (news->skipped > 0 && !news->has_restarted) step_skip(sorter->intake.step, news->skipped, true);
}

void sorter_attend(Sorter *sorter, const Moment *now, Link link) {
  Intake *intake = &sorter->intake;
  ClockNews news = listening_attend(&intake->listening, now, link);
  intake->first_time = TIME_MIN;
  if (!sorter->is_live) {
    intake->listening.awaits_backlog = false;
    return;
  }
  if (sorter->timing == TIMING_ARRIVAL) attend_arrival(sorter, now, &news);
  if (news.unheard > 0 && intake->rules.is_real_time) step_skip(intake->step, news.unheard, false);
  one_clock_attend(&sorter->clock, now->wall, &news);
  if (sorter->senders) sender_clocks_attend(sorter->senders, now->wall);
}

static void restart_arrival(Sorter *sorter) {
  Step *step = sorter->intake.step;
  console_say(step->host->console,
              "%s: the machine's clock has stepped, so time restarts at %s and the open windows close", step->name,
              time_text(time_floor(sorter->arrival, MILLISECOND, 0)).text);
  step_end_line(step, 0, true);
  ++*sorter->intake.restarts;
  sorter->clock.watermark = WATERMARK_AT_START;
  sorter->clock.watermark.value = time_floor(sorter->arrival, MILLISECOND, 0);
  sorter->clock.is_restarting = false;
}

// Passes staged rows straight on, for a source without event time. Arrival times are already in order, except those of
// rows that were staged before time restarted, which are clamped. Returns whether time restarted.
static bool admit_in_order(Sorter *sorter) {
  Intake *intake = &sorter->intake;
  Watermark *watermark = &sorter->clock.watermark;
  bool restarts = sorter->clock.is_restarting && sorter->arrival != TIME_MAX;
  if (restarts) restart_arrival(sorter);
  if (!intake_has_unjudged(intake)) return restarts;
  int64_t time = sorter->timing == TIMING_NONE ? 0 : watermark->value;
  for (int64_t stamp = TIME_MIN; intake_has_unjudged(intake); intake->judged++) {
    Word *row = intake_staged_row(intake, intake->judged);
    if (sorter->timing == TIMING_ARRIVAL && row[0].integer != stamp) {
      stamp = row[0].integer;
      time = max_i64(time, time_floor(min_i64(stamp, sorter->arrival), MILLISECOND, 0));
    }
    intake_pass(intake, row, time);
  }
  watermark->newest = watermark->value = time;
  return restarts;
}

// The gauge leaves out the one row of overflow that a full buffer may hold for a moment.
static void update_gauge(Sorter *sorter) {
  const RowPool *pool = &sorter->intake.pool;
  sorter->held = pool->may_spill ? pool->count : min_size(pool->count, pool->capacity);
}

// Frees the pool slots and staging space of the emitted rows.
static void tidy(Sorter *sorter) {
  Intake *intake = &sorter->intake;
  intake->ready_at = intake->ready_count = 0;
  row_pool_recycle(&intake->pool);
  if (!intake->judged) return;
  size_t left = intake->staged_count - intake->judged;
  memmove(intake->staged, intake_staged_row(intake, intake->judged), left * intake->step->schema->words * sizeof(Word));
  intake->staged_count = left;
  intake->judged = 0;
}

static bool drain_senders(Sorter *sorter) {
  if (!intake_is_draining(&sorter->intake) || !sorter->intake.pool.count) return false;
  sender_clocks_drain(sorter->senders);
  return true;
}

static bool admit(Sorter *sorter) {
  if (sorter->senders) return drain_senders(sorter);
  return sorter->timing == TIMING_EVENT ? one_clock_admit(&sorter->clock) : admit_in_order(sorter);
}

bool sorter_release(Sorter *sorter, Supply supply) {
  Intake *intake = &sorter->intake;
  if (intake_has_ready(intake)) return false;
  intake->supply = supply;
  bool has_moved = admit(sorter) || intake->judged || intake->ready_count;
  update_gauge(sorter);
  if (has_moved && !intake->ready_count) tidy(sorter);
  return has_moved;
}

static void forward(Step *step, const Word *const *rows, size_t count) {
  if (!step->schema->without_order) {
    step_forward(step, rows, count);
    return;
  }
  for (size_t i = 0; i < count; i++) {
    step->host->order = row_order(step->schema, rows[i]);
    step_forward(step, &rows[i], 1);
  }
}

void sorter_emit(Sorter *sorter, size_t count) {
  Intake *intake = &sorter->intake;
  if (sorter->senders) {
    sender_clocks_admit(sorter->senders, count);
    update_gauge(sorter);
  } else {
    count = min_size(count, intake->ready_count - intake->ready_at);
    if (intake->ready_at == 0 && count == 1) step_announce(intake->step, intake->ready, intake->ready_count);
    forward(intake->step, intake->ready + intake->ready_at, count);
    intake->ready_at += count;
  }
  if (!intake_has_ready(intake)) tidy(sorter);
}

void sorter_emit_all(Sorter *sorter, Supply supply) {
  for (bool is_moving = true; is_moving;) {
    is_moving = sorter_release(sorter, supply) || sorter_has_ready(sorter);
    step_advance(sorter->intake.step, sorter_next_time(sorter));
    if (sorter_has_ready(sorter)) sorter_emit(sorter, BATCH_ROWS);
  }
}

void sorter_advance(Sorter *sorter, int64_t time) {
  if (sorter->senders) {
    sender_clocks_advance(sorter->senders, time);
    update_gauge(sorter);
  } else {
    watermark_raise(&sorter->clock.watermark, time, CAUSE_HOST);
  }
}

void sorter_borrow_start(Sorter *sorter, const Sorter *partner) {
  int64_t first = partner->intake.first_time, time = first != TIME_MIN ? first : partner->clock.watermark.value;
  if (time == TIME_MIN) return;
  watermark_fall_silent(&sorter->clock.watermark, &sorter->intake.rules, sorter->intake.listening.time, time);
}

void sorter_hear_nothing(Sorter *sorter) {
  Intake *intake = &sorter->intake;
  Watermark *watermark = &sorter->clock.watermark;
  bool has_unjudged = intake_has_unjudged(intake);
  if (!has_unjudged) listening_hear_nothing(&intake->listening);
  if (sorter->senders) {
    if (!has_unjudged) sender_clocks_hear_nothing(sorter->senders);
    update_gauge(sorter);
  } else if (sorter->timing == TIMING_EVENT) {
    one_clock_hear_nothing(&sorter->clock);
  } else if (sorter->timing == TIMING_ARRIVAL && !has_unjudged && !sorter->clock.is_restarting) {
    watermark->value = max_i64(watermark->value, time_floor(sorter->arrival, MILLISECOND, 0));
  }
}

int64_t sorter_patience(const Sorter *sorter, bool steps_wait) {
  bool is_awaited = steps_wait && sorter->is_awaited;
  if (sorter->timing != TIMING_EVENT) return sorter->timing == TIMING_ARRIVAL && is_awaited ? CLOCK_TICK : TIME_MAX;
  int64_t patience =
      sorter->senders ? sender_clocks_patience(sorter->senders) : one_clock_patience(&sorter->clock, is_awaited);
  return sorter->is_live ? min_i64(patience, LONGEST_SLEEP) : patience;
}

void sorter_persist_watermark(Sorter *sorter, Archive *archive) {
  archive_i64(archive, &sorter->clock.watermark.value);
  archive_i64(archive, &sorter->clock.watermark.newest);
}

static void persist_passing_rows(Sorter *sorter, Archive *archive) {
  Intake *intake = &sorter->intake;
  const Schema *schema = intake->step->schema;
  size_t ready = archive_count(archive, intake->ready_count - intake->ready_at, intake->capacity);
  for (size_t i = 0; i < ready; i++) {
    if (archive->loading) intake->ready[intake->ready_count++] = sorter->restored + i * schema->words;
    saved_row_persist(schema, (Word *)intake->ready[intake->ready_at + i], archive);
  }
  size_t staged = archive_count(archive, intake->staged_count - intake->judged, intake->capacity);
  // Judged rows keep their room until they are emitted. A replay must not read further ahead than the run did.
  uint64_t judged = intake->judged;
  archive_named_u64(archive, "judged", &judged);
  intake->judged = (size_t)min_u64(judged, intake->capacity - staged);
  intake->staged_count = intake->judged + staged;
  for (size_t i = 0; i < staged; i++) saved_row_persist(schema, intake_staged_row(intake, intake->judged + i), archive);
}

void sorter_persist_rows(Sorter *sorter, Archive *archive) {
  if (sorter->senders) {
    sender_clocks_persist(sorter->senders, archive);
  } else {
    one_clock_persist(&sorter->clock, sorter->restored, archive);
  }
  persist_passing_rows(sorter, archive);
  listening_persist(&sorter->intake.listening, archive);
  update_gauge(sorter);
}
