#include "engine/loop.h"

#include "engine/pace.h"
#include "input/listeners.h"

#define FLUSH_EVERY (100 * MILLISECOND)  // the longest that a row stays in a file's buffer while the loop is busy

typedef struct Loop {
  Listeners listeners;
  Moment last;     // of the last turn; all zeros before the first
  bool has_moved;  // in the last turn
  bool has_live_feed;
  bool is_endless;  // the script has no source, and lives on its timers until it is stopped
} Loop;

void loop_init(Engine *engine) {
  engine->loop = ARENA_NEW(engine->arena, Loop);
  engine->loop->is_endless = plan_flag(engine->plan, "is_endless");
  for (size_t i = 0; i < engine->feed_count; i++) engine->loop->has_live_feed |= engine->feeds[i].is_live;
  listeners_init(&engine->loop->listeners, engine->arena, engine->steps, engine->step_count, engine->feeds);
}

int64_t loop_newest(StepHost *host, const Step *step) { return newest_above(step); }

static bool any_source_is(const Engine *engine, SourcePhase phase) {
  for (size_t i = 0; i < engine->source_count; i++) {
    if (engine->sources[i]->phase == phase) return true;
  }
  return false;
}

// Whether an exhausted source may close. The last source to be exhausted must wait for the run's last checkpoint, which
// follows TURN_EXHAUSTED. The others close at once.
static bool may_close(const Engine *engine) {
  return engine->has_told_exhaustion || any_source_is(engine, SOURCE_READING);
}

// Reading ------------------------------------------------------------------------------------------------------------

// A file or list without time is read before all others, unless a join below has paused it. A pipe or a terminal,
// which has no size, may stay open for ever, so it does not go first where that would hold a live feed back.
static const Feed *feed_that_goes_first(const Engine *engine) {
  for (const Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    const Source *source = feed->router.routes[0].source;
    if (!feed->channel->is_stream || source_has_time(source) || source_has_ready(source)) continue;
    if (engine->loop->has_live_feed && feed->channel->inlet->size == 0) continue;
    if (!feed->has_ended || source_has_staged(source)) return feed;
  }
  return NULL;
}

static bool pump_feeds(Engine *engine) {
  const Feed *first = feed_that_goes_first(engine);
  bool has_moved = false;
  for (Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    if (!first || feed == first) has_moved |= feed_pump(feed, engine->context.now);
    if (feed->sequel != SEQUEL_MAYBE_END || !may_close(engine)) continue;
    feed_accept_end(feed);
    has_moved |= feed_pump(feed, engine->context.now);
  }
  for (Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    if ((engine->is_ending || engine->context.around->messages_left == 0) && !feed_is_midway(feed)) feed_end(feed);
  }
  return has_moved;
}

// The clocks ---------------------------------------------------------------------------------------------------------

// Applies clock steps to the stream of rejects, whose rows have arrival time. A time restart from before the first turn
// is detected by the stream's watermark being ahead of arrival time.
static void attend_rejects(Step *rejects, const Moment *last, const Moment *now) {
  if (now->restarts != last->restarts || rejects->watermark > now->arrival) {
    step_end_line(rejects, 0, true);
  } else if (now->skipped > last->skipped) {
    step_skip(rejects, time_subtract(now->skipped, last->skipped), true);
  }
}

static void attend_clocks(Engine *engine, const Moment *now) {
  Loop *loop = engine->loop;
  Step *rejects = engine->rejects.stream;
  listeners_attend(&loop->listeners, now);
  if (rejects && !rejects->ended) attend_rejects(rejects, loop->last.runs ? &loop->last : now, now);
  loop->last = *now;
}

static void tick_clocks(Engine *engine) {
  listeners_tick(&engine->loop->listeners);
  for (size_t i = 0; i < engine->timer_count; i++) timer_tick(engine->timers[i], &engine->context.now);
  Step *rejects = engine->rejects.stream;
  if (!rejects || rejects->ended) return;
  rejects_emit(&engine->rejects);
  step_advance(rejects, time_floor(engine->context.now.arrival, MILLISECOND, 0));
}

// A step without gauges is assumed to hold something.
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

static void watch_clocks(const Engine *engine, Watch *watch) {
  const Moment *now = &engine->context.now;
  bool is_awaited = steps_wait(engine);
  watch_until(watch, time_add(now->steady, listeners_patience(&engine->loop->listeners, is_awaited)));
  for (size_t i = 0; i < engine->timer_count; i++) timer_watch(engine->timers[i], now, watch);
  const Step *rejects = engine->rejects.stream;
  if (rejects && is_awaited && plan_flag(rejects->plan, "is_awaited")) watch_until(watch, now->steady + CLOCK_TICK);
}

// Moving rows --------------------------------------------------------------------------------------------------------

static bool move_source(Engine *engine, Source *source) {
  bool has_moved = source_release(source);
  if (source->phase == SOURCE_EXHAUSTED && !source->expects_tail && !source_has_staged(source) && may_close(engine)) {
    source->phase = SOURCE_CLOSING;
    return true;
  }
  if (source->phase != SOURCE_CLOSING || source_holds_rows(source)) return has_moved;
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

static bool take_in(Engine *engine, Moment now) {
  engine->context.now = now;
  bool has_moved = pump_feeds(engine);
  attend_clocks(engine, &now);
  return move_rows(engine) || has_moved;
}

bool loop_take_in(Engine *engine, Moment now) { return take_in(engine, now) && !engine->context.has_failed; }

// Writing ------------------------------------------------------------------------------------------------------------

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

// A whole turn -------------------------------------------------------------------------------------------------------

static bool is_done(const Engine *engine) {
  for (size_t i = 0; i < engine->source_count; i++) {
    if (!engine->sources[i]->step.ended) return false;
  }
  return engine->has_told_exhaustion || !engine->loop->is_endless;
}

static bool has_unread_input(const Engine *engine) {
  for (const Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    if (!feed->is_empty && !feed->has_ended) return true;
  }
  return false;
}

// An inlet that has deferred input to a later turn does not wake the loop, so the loop must not sleep.
static bool has_deferred_input(const Engine *engine) {
  for (const Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    if (feed->is_deferred) return true;
  }
  return false;
}

Turn loop_turn(Engine *engine, Moment now) {
  bool has_moved = take_in(engine, now);
  tick_clocks(engine);
  has_moved |= move_rows(engine);
  engine->loop->has_moved = has_moved;
  tend_outputs(engine);
  if (engine->context.has_failed) return TURN_FAILED;
  if (!may_close(engine) && any_source_is(engine, SOURCE_EXHAUSTED)) {
    engine->has_told_exhaustion = true;
    return TURN_EXHAUSTED;
  }
  if (!is_done(engine))
    return (has_moved && has_unread_input(engine)) || has_deferred_input(engine) ? TURN_BUSY : TURN_IDLE;
  if (engine->rejects.stream) step_end(engine->rejects.stream);
  return TURN_DONE;
}

bool loop_has_moved(const Engine *engine) { return engine->loop->has_moved; }

void loop_watch(Engine *engine, Watch *watch) {
  watch->count = 0;
  watch->deadline = engine->context.has_failed ? 0 : TIME_MAX;
  for (size_t i = 0; i < engine->feed_count; i++) feed_watch(&engine->feeds[i], watch);
  for (size_t i = engine->feed_count; i < engine->channel_count; i++) {
    Outlet *outlet = engine->channels[i].outlet;
    if (outlet && outlet->watch) outlet->watch(outlet, watch, false);
  }
  for (size_t i = 0; i < engine->sink_count; i++) watch_until(watch, engine->sinks[i]->due_at);
  watch_clocks(engine, watch);
  pace_mention_stalls(engine, watch);
  moment_expect(&engine->context.around->clock, watch->deadline);
}

// Ending -------------------------------------------------------------------------------------------------------------

void loop_halt(Engine *engine, Halt halt) {
  for (Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    feed->is_halted = halt == HALT_ALL || (halt == HALT_FINITE && !feed->is_live);
  }
}

void loop_end_input(Engine *engine) {
  loop_halt(engine, HALT_ALL);
  engine->is_ending = true;
  if (engine->loop->is_endless) engine->has_told_exhaustion = true;
}

bool loop_reopen_pipes(Engine *engine) {
  bool has_any = false;
  for (size_t i = 0; engine->has_told_exhaustion && i < engine->feed_count; i++)
    has_any |= feed_reopen_pipe(&engine->feeds[i]);
  if (has_any) engine->has_told_exhaustion = false;
  return has_any;
}

void loop_empty_source(Engine *engine, Source *source) { sorter_emit_all(&source->sorter, SUPPLY_CLOSING); }
