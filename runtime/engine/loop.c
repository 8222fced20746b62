#include "engine/loop.h"

#include "engine/pace.h"

#define FLUSH_EVERY (100 * MILLISECOND)  // the longest that a row stays in a file's buffer while the loop is busy

void loop_init(Engine *engine) {}

int64_t loop_newest(StepHost *host, const Step *step) {
  const Plan *origins = plan_get(step->plan, "origins");
  int64_t newest = TIME_MIN;
  for (size_t i = 0; i < origins->count; i++) {
    const Step *origin = engine_step((Engine *)host, &origins->items[i]);
    newest = max_i64(newest, origin->watermark);
    if (origin->kind == &source_step) newest = max_i64(newest, source_newest((const Source *)origin));
  }
  return newest;
}

void loop_flush_files(Engine *engine) {
  engine->flushed_at = engine->context.now.steady;
  for (size_t i = engine->feed_count; i < engine->channel_count; i++) channel_flush(&engine->channels[i]);
}

static void tend_outputs(Engine *engine) {
  for (size_t i = 0; i < engine->sink_count; i++) {
    if (engine->context.now.steady >= engine->sinks[i]->due_at) sink_flush(engine->sinks[i]);
  }
  for (size_t i = engine->feed_count; i < engine->channel_count; i++) channel_service(&engine->channels[i]);
  if (engine->context.now.steady - engine->flushed_at >= FLUSH_EVERY) loop_flush_files(engine);
}

// A file or list without time is read before all others.
static const Feed *feed_that_goes_first(const Engine *engine) {
  for (const Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    const Source *source = feed->router.routes[0].source;
    if (feed->channel->is_file && source->timing == TIMING_NONE && !feed->has_ended) return feed;
    if (feed->channel->is_file && source->timing == TIMING_NONE && source_has_staged(source)) return feed;
  }
  return NULL;
}

static bool pump_feeds(Engine *engine) {
  const Feed *first = feed_that_goes_first(engine);
  bool has_moved = false;
  for (Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    if (!first || feed == first) has_moved |= feed_pump(feed, engine->context.now);
  }
  for (Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    if ((engine->is_ending || engine->context.around->messages_left == 0) && !feed_is_midway(feed)) feed_end(feed);
  }
  return has_moved;
}

static bool any_source_is(const Engine *engine, SourcePhase phase) {
  for (size_t i = 0; i < engine->source_count; i++) {
    if (engine->sources[i]->phase == phase) return true;
  }
  return false;
}

static bool move_source(Engine *engine, Source *source) {
  bool is_first = source->step.rows_out == 0 && !source_has_ready(source);
  bool has_moved = source_release(source);
  if (is_first && source_has_ready(source)) pace_lend_start(engine, source);
  if (source->phase == SOURCE_EXHAUSTED && !source_has_staged(source) &&
      (engine->has_told_exhaustion || any_source_is(engine, SOURCE_READING))) {
    source->phase = SOURCE_CLOSING;
    return true;
  }
  if (!source_is_spent(source)) return has_moved;
  step_end(&source->step);
  return true;
}

// Moves rows from the staging areas to the sinks until nothing more can.
static bool move_rows(Engine *engine) {
  bool has_moved = false;
  for (bool is_moving = true; is_moving; has_moved |= is_moving) {
    is_moving = false;
    for (size_t i = 0; i < engine->source_count; i++) {
      if (!engine->sources[i]->step.ended) is_moving |= move_source(engine, engine->sources[i]);
    }
    is_moving |= pace_emit(engine);
    is_moving |= rejects_emit(&engine->rejects);
  }
  return has_moved;
}

static void tick_clocks(Engine *engine) {
  for (size_t i = 0; i < engine->feed_count; i++) feed_tick(&engine->feeds[i], engine->context.now);
  for (size_t i = 0; i < engine->timer_count; i++) timer_tick(engine->timers[i], engine->context.now);
  Step *stream = engine->rejects.stream;
  if (!stream || stream->ended) return;
  rejects_emit(&engine->rejects);
  step_advance(stream, time_floor(engine->context.now.arrival, MILLISECOND, 0));
}

// A script with no source lives on its timers until it is stopped.
static bool is_done(const Engine *engine) {
  for (size_t i = 0; i < engine->source_count; i++) {
    if (!engine->sources[i]->step.ended) return false;
  }
  return engine->has_told_exhaustion || !plan_flag(engine->plan, "is_endless");
}

static bool has_unread_input(const Engine *engine) {
  for (const Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    if (!feed->is_empty && !feed->has_ended) return true;
  }
  return false;
}

Turn loop_turn(Engine *engine, Moment now) {
  engine->context.now = now;
  bool has_moved = pump_feeds(engine);
  has_moved |= move_rows(engine);
  tick_clocks(engine);
  has_moved |= move_rows(engine);
  tend_outputs(engine);
  if (engine->context.has_failed) return TURN_FAILED;
  if (!engine->has_told_exhaustion && !any_source_is(engine, SOURCE_READING) &&
      any_source_is(engine, SOURCE_EXHAUSTED)) {
    engine->has_told_exhaustion = true;
    return TURN_EXHAUSTED;
  }
  if (!is_done(engine)) return has_moved && has_unread_input(engine) ? TURN_BUSY : TURN_IDLE;
  if (engine->rejects.stream) step_end(engine->rejects.stream);
  return TURN_DONE;
}

static bool holds_anything(const Step *step) {
  bool has_gauge = false;
  for (const Meter *meter = step->meters; meter < step->meters + step->meter_count; meter++) {
    if (meter->used && *meter->used) return true;
    has_gauge |= meter->used != NULL;
  }
  return !has_gauge;
}

static bool steps_wait(const Engine *engine) {
  for (size_t i = 0; i < engine->step_count; i++) {
    if (engine->steps[i]->waits && holds_anything(engine->steps[i])) return true;
  }
  return false;
}

void loop_watch(Engine *engine, Watch *watch) {
  watch->count = 0;
  watch->deadline = TIME_MAX;
  if (engine->context.has_failed) watch_until(watch, 0);
  bool is_awaited = steps_wait(engine);
  for (size_t i = 0; i < engine->feed_count; i++) feed_watch(&engine->feeds[i], watch, engine->context.now, is_awaited);
  for (size_t i = engine->feed_count; i < engine->channel_count; i++) {
    Outlet *outlet = engine->channels[i].outlet;
    if (outlet && outlet->watch) outlet->watch(outlet, watch, false);
  }
  for (size_t i = 0; i < engine->sink_count; i++) watch_until(watch, engine->sinks[i]->due_at);
  for (size_t i = 0; i < engine->timer_count; i++) timer_watch(engine->timers[i], watch);
  const Step *stream = engine->rejects.stream;
  if (stream && is_awaited && plan_flag(stream->plan, "is_awaited"))
    watch_until(watch, engine->context.now.steady + CLOCK_TICK);
  pace_mention_stalls(engine, watch);
  moment_expect(&engine->context.around->clock, watch->deadline);
}

void loop_halt(Engine *engine, Halt halt) {
  for (Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    feed->is_halted = halt == HALT_ALL || (halt == HALT_FINITE && !feed->is_live);
  }
}

bool loop_take_in(Engine *engine, Moment now) {
  engine->context.now = now;
  bool has_moved = pump_feeds(engine);
  has_moved |= move_rows(engine);
  return has_moved && !engine->context.has_failed;
}

void loop_end_input(Engine *engine) {
  loop_halt(engine, HALT_ALL);
  engine->is_ending = true;
  if (plan_flag(engine->plan, "is_endless")) engine->has_told_exhaustion = true;
}

void loop_empty_source(Engine *engine, Source *source) {
  SourcePhase phase = source->phase;
  source->phase = SOURCE_CLOSING;
  while (source_release(source) || source_has_ready(source)) {
    if (source_has_ready(source)) step_advance(&source->step, source_next_time(source));
    source_emit(source, 1);
  }
  source->phase = phase;
}
