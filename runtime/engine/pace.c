#include "engine/pace.h"

#define STALL_NOTICE_AFTER SECOND
#define STALL_NOTICE_EVERY (60 * SECOND)

// How many rows a source may send before a step below it with two inputs is full.
typedef struct Room {
  size_t rows;
  const Plan *awaited;  // the sources that the tightest port waits for
} Room;

static Room room_for(const Source *source) {
  Room room = {.rows = SIZE_MAX};
  for (size_t i = 0; i < source->port_count; i++) {
    const Port *port = &source->ports[i];
    size_t rows = port->step->kind->room ? port->step->kind->room(port->step, port->number) : SIZE_MAX;
    if (rows < room.rows) room = (Room){rows, port->others};
  }
  return room;
}

static Source *other_source(const Engine *engine, const Plan *others, size_t index) {
  return (Source *)engine_step(engine, &others->items[index]);
}

// Whether the source will emit, now or once those that it waits for have. Joins can make a circle of waits.
static bool can_move(const Engine *engine, const Source *source, size_t depth) {
  if (source->step.ended || depth > engine->source_count) return false;
  Room room = source_has_ready(source) ? room_for(source) : (Room){.rows = 1};
  for (size_t i = 0; room.rows == 0 && i < room.awaited->count; i++) {
    if (can_move(engine, other_source(engine, room.awaited, i), depth + 1)) return true;
  }
  return room.rows > 0;
}

// The host program waits in its call until the message that it pushes has been taken.
static bool holds_up_host(const Engine *engine, const Source *source) {
  const Feed *feed = engine_feed_of(engine, source);
  return !feed->channel->inlet && (feed_is_midway(feed) || !source_room(source));
}

// Whether a source with an earlier row is stuck too. The earlier source must send its row first, which may make room
// for `source`.
static bool has_earlier_stuck_source(const Engine *engine, const Source *source) {
  for (size_t i = 0; i < engine->source_count; i++) {
    const Source *other = engine->sources[i];
    bool is_earlier = source_has_ready(other) && source_next_time(other) < source_next_time(source);
    if (is_earlier && !can_move(engine, other, 0)) return true;
  }
  return false;
}

// Whether a source that finds a step below it full may wait for room. It may not if the wait could never end.
static bool may_pause(const Engine *engine, const Source *source) {
  return !holds_up_host(engine, source) && (can_move(engine, source, 0) || has_earlier_stuck_source(engine, source));
}

// How many ready rows the source may emit now. A source that may not pause emits one row even without room, for the
// full step to reject.
static size_t allowed_rows(const Engine *engine, const Source *source) {
  size_t room = room_for(source).rows;
  if (room == 0) return may_pause(engine, source) ? 0 : 1;
  return engine->is_lockstep ? 1 : room;
}

static bool emit_freely(const Engine *engine, Source *source) {
  bool has_moved = false;
  for (;;) {
    int64_t before = source->step.watermark;
    step_advance(&source->step, source_next_time(source));
    has_moved |= source->step.watermark != before;
    size_t rows = source_has_ready(source) ? allowed_rows(engine, source) : 0;
    if (rows == 0) return has_moved;
    source_emit(source, rows);
    has_moved = true;
  }
}

static bool is_on_timeline(const Engine *engine, const Source *source) {
  return engine->is_timeline && source->is_finite && source_has_time(source) && !source->sorter.senders &&
         !source->step.ended;
}

// The file that is to emit next: the one with the earliest time, and at equal times the first declared. A file that a
// full step has paused is passed over.
static Source *next_on_timeline(const Engine *engine) {
  Source *next = NULL;
  for (size_t i = 0; i < engine->source_count; i++) {
    Source *source = engine->sources[i];
    if (!is_on_timeline(engine, source) || (next && source_next_time(source) >= source_next_time(next))) continue;
    if (!source_has_ready(source) || source->step.watermark < source_next_time(source) ||
        allowed_rows(engine, source)) {
      next = source;
    }
  }
  return next;
}

// Returns `source` if it has a row ready, or else a source on the same feed that has, or NULL. That other source must
// emit first: until it does, the feed cannot read on to the row that `source` waits for.
static Source *ready_beside(const Engine *engine, Source *source) {
  const Feed *feed = engine_feed_of(engine, source);
  for (size_t i = 0; !source_has_ready(source) && i < feed->router.route_count; i++)
    source = feed->router.routes[i].source;
  return source_has_ready(source) ? source : NULL;
}

static bool emit_timeline(const Engine *engine) {
  bool has_moved = false;
  for (Source *next = NULL; (next = next_on_timeline(engine)) && (next = ready_beside(engine, next));) {
    int64_t time = source_next_time(next);
    for (size_t i = 0; i < engine->source_count; i++) {
      Source *source = engine->sources[i];
      if (is_on_timeline(engine, source)) step_advance(&source->step, min_i64(time, source_next_time(source)));
    }
    if (allowed_rows(engine, next)) source_emit(next, 1);
    has_moved = true;
  }
  return has_moved;
}

bool pace_emit(Engine *engine) {
  bool has_moved = engine->is_timeline && emit_timeline(engine);
  for (size_t i = 0; i < engine->source_count; i++) {
    Source *source = engine->sources[i];
    if (!source->step.ended && !is_on_timeline(engine, source)) has_moved |= emit_freely(engine, source);
  }
  return has_moved;
}

// Whether a state that began at `since` has lasted long enough to mention. If not yet, watches for when it has.
static bool has_lasted(const Engine *engine, int64_t since, Watch *watch) {
  int64_t due = time_add(since, STALL_NOTICE_AFTER);
  if (engine->context.now.steady < due) watch_until(watch, due);
  return engine->context.now.steady >= due;
}

static void mention_pause(const Engine *engine, Source *source, Watch *watch) {
  SourceNotices *notices = &source->notices;
  Room room = source_has_ready(source) ? room_for(source) : (Room){.rows = 1};
  if (room.rows || !notices->paused_since) notices->paused_since = room.rows ? 0 : engine->context.now.steady;
  if (room.rows || engine->context.now.steady < notices->quiet_until ||
      !has_lasted(engine, notices->paused_since, watch))
    return;
  notices->quiet_until = engine->context.now.steady + STALL_NOTICE_EVERY;
  for (size_t i = 0; i < room.awaited->count; i++) {
    console_say(
        source->step.host->console,
        "%s is paused: the step that joins it is full (see `max_rows`), and waits for %s, which is silent or lags",
        source->step.name, other_source(engine, room.awaited, i)->step.name);
  }
}

static bool has_partner_ahead(const Engine *engine, const Source *source) {
  for (const Port *port = source->ports; port < source->ports + source->port_count; port++) {
    for (size_t i = 0; port->step->kind->room && i < port->others->count; i++) {
      if (source_newest(other_source(engine, port->others, i)) > source->sorter.clock.watermark.value) return true;
    }
  }
  return false;
}

static void mention_silence(const Engine *engine, Source *source, Watch *watch) {
  const Sorter *sorter = &source->sorter;
  const Intake *intake = &sorter->intake;
  if (source->notices.has_mentioned_silence || sorter->timing != TIMING_EVENT || sorter->senders) return;
  if (!source->is_live || intake->rules.idle != TIME_MAX) return;
  if (!engine_feed_of(engine, source)->is_empty || source_has_ready(source)) return;
  bool holds_windows = source_newest(source) != TIME_MIN && sorter->is_awaited;
  bool holds_rows = intake->pool.count && !one_clock_will_move(&sorter->clock);
  if (!holds_rows && !holds_windows && !has_partner_ahead(engine, source)) return;
  int64_t wait =
      listening_wait_for(&intake->listening, time_add(sorter->clock.watermark.silent_since, STALL_NOTICE_AFTER));
  if (wait > 0) {
    watch_until(watch, time_add(engine->context.now.steady, wait));
    return;
  }
  source->notices.has_mentioned_silence = true;
  console_say(source->step.host->console,
              "%s is silent, and as `idle` is false its watermark stands still: %zu held %s, and any open windows or "
              "joins, wait for its next message",
              source->step.name, intake->pool.count, intake->pool.count == 1 ? "row" : "rows");
}

void pace_mention_stalls(Engine *engine, Watch *watch) {
  for (size_t i = 0; i < engine->source_count; i++) {
    mention_pause(engine, engine->sources[i], watch);
    mention_silence(engine, engine->sources[i], watch);
  }
}
