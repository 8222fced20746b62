#include "input/feed.h"

#define LANE_PATIENCE SECOND

// Only a few chunks are read in a turn, so that a file of nothing but rejects does not keep a signal waiting.
enum { CHUNKS_PER_TURN = 4 };

static bool has_lanes(const Feed *feed) { return feed->lanes.items; }

static Source *source_at(const Feed *feed, size_t index) { return feed->router.routes[index].source; }

void feed_init(Feed *feed, Arena *arena, Channel *channel, Step *const *steps) {
  const Plan *sources = plan_get(channel->plan, "steps");
  *feed = (Feed){
      .channel = channel, .burst = plan_flag(channel->plan, "is_one_by_one") ? 1 : BATCH_ROWS, .needs_bytes = true};
  router_init(&feed->router, arena, sources, steps);
  const Source *first = source_at(feed, 0);
  feed->is_live = first->is_live;
  feed->is_static = plan_flag(first->step.plan, "is_static");
  uint64_t *left = &channel->context->around->messages_left;
  if (!feed->is_static && *left != UINT64_MAX) feed->messages_left = left;
  if (channel->inlet && channel->inlet->is_caught_up) {
    lanes_init(&feed->lanes, arena, channel->inlet->max_lanes, plan_int(first->step.plan, "idle", LANE_PATIENCE));
  }
}

static void exhaust_sources(Feed *feed, bool expect_tail) {
  for (size_t i = 0; i < feed->router.route_count; i++) {
    Source *source = source_at(feed, i);
    if (source->phase == SOURCE_READING) source->phase = SOURCE_EXHAUSTED;
    source->expects_tail = expect_tail;
  }
}

void feed_end(Feed *feed) {
  feed->has_ended = true;
  exhaust_sources(feed, false);
}

static void fail(Feed *feed, const Fault *fault) {
  context_fail(feed->channel->context, source_at(feed, 0)->step.name, fault);
}

// The most messages or records to take in this turn.
static size_t burst_allowed(const Feed *feed) {
  return feed_allowance(feed) < feed->burst ? (size_t)feed_allowance(feed) : feed->burst;
}

// Streams ------------------------------------------------------------------------------------------------------------

static void drop_torn_record(Feed *feed, const Fault *fault) {
  Buffer *bytes = &feed->channel->bytes;
  if (bytes->size) {
    feed_spend(feed, 1);
    source_refuse(source_at(feed, 0), fault, buffer_bytes(bytes));
  }
  bytes->size = 0;
  router_restart(&feed->router);
}

// A file that may grow keeps its unfinished last line unread until the checkpoint is taken. The exception is a run with
// a limit on records: that limit could be reached within the last line's records, and the checkpoint must then be from
// that point.
static void reach_end(Feed *feed) {
  bool may_grow =
      inlet_has_place(channel_real_inlet(feed->channel)) && !feed->is_static && !feed->is_live && !feed->messages_left;
  feed->sequel = may_grow ? SEQUEL_MAYBE_END : SEQUEL_END;
  feed->needs_bytes = may_grow;
  if (may_grow) exhaust_sources(feed, true);
}

void feed_accept_end(Feed *feed) {
  if (feed->sequel != SEQUEL_MAYBE_END) return;
  feed->sequel = SEQUEL_END;
  feed->needs_bytes = false;
}

// Reads one chunk, so that it is decoded while it is still in the cache. Returns whether the input gave anything.
static bool read_chunk(Feed *feed) {
  Channel *channel = feed->channel;
  if (channel->consumed) {
    memmove(channel->bytes.data, channel->bytes.data + channel->consumed, channel->bytes.size - channel->consumed);
  }
  channel->bytes.size -= channel->consumed;
  channel->consumed = 0;
  Buffer chunk = channel->bytes;
  chunk.capacity = min_size(chunk.capacity, chunk.size + INPUT_CHUNK_BYTES);
  Fault fault;
  Receipt receipt = channel->inlet->read(channel->inlet, &chunk, &fault);
  channel->bytes.size = chunk.size;
  feed->is_empty = receipt == RECEIPT_NOTHING;
  feed->is_deferred = receipt == RECEIPT_LATER;
  feed->needs_bytes = receipt != RECEIPT_DATA && receipt != RECEIPT_BREAK;
  if (receipt == RECEIPT_BREAK) feed->sequel = SEQUEL_BREAK;
  if (receipt == RECEIPT_REFUSED) drop_torn_record(feed, &fault);
  if (receipt == RECEIPT_END) reach_end(feed);
  if (receipt == RECEIPT_FAILED) fail(feed, &fault);
  return receipt != RECEIPT_NOTHING && receipt != RECEIPT_LATER && receipt != RECEIPT_FAILED;
}

static void read_past_end(Feed *feed) {
  feed->channel->consumed = feed->channel->bytes.size;
  feed->sequel = SEQUEL_MORE;
  feed->needs_bytes = true;
}

bool feed_may_have_more(const Feed *feed) {
  const Inlet *inlet = channel_real_inlet(feed->channel);
  return inlet && feed->channel->is_stream && (inlet->is_pipe || inlet->size > inlet->position);
}

bool feed_reopen_pipe(Feed *feed) {
  const Inlet *inlet = channel_real_inlet(feed->channel);
  if (!inlet || !inlet->is_pipe || source_at(feed, 0)->phase != SOURCE_EXHAUSTED) return false;
  read_past_end(feed);
  feed->has_ended = false;
  for (size_t i = 0; i < feed->router.route_count; i++) source_at(feed, i)->phase = SOURCE_READING;
  return true;
}

static void decode_chunk(Feed *feed, const Moment *now) {
  Channel *channel = feed->channel;
  Input input = {.data = channel->bytes.data,
                 .size = channel->bytes.size,
                 .at = channel->consumed,
                 .is_last = feed->sequel != SEQUEL_MORE};
  uint64_t records = router_records(&feed->router);
  Fault fault;
  DecodeResult result = router_decode_stream(&feed->router, &input, burst_allowed(feed), now, &fault);
  channel->consumed = input.at;
  feed_spend(feed, router_records(&feed->router) - records);
  feed->needs_bytes = result == DECODE_STARVED;
  if (result == DECODE_FAILED && channel->gatherer && gatherer_skip_old_pipe(channel->gatherer)) {
    fault_prefix(&fault, "an earlier run's input cannot be read, and is dropped: ");
    source_refuse(source_at(feed, 0), &fault, (Bytes){0});
    read_past_end(feed);
    router_restart(&feed->router);
  } else if (result == DECODE_FAILED) {
    fail(feed, &fault);
  }
  if (result != DECODE_DONE) return;
  if (feed->sequel == SEQUEL_BREAK) {
    read_past_end(feed);
    router_restart(&feed->router);
  } else if (channel->gatherer && gatherer_goes_on(channel->gatherer)) {
    read_past_end(feed);
  } else {
    feed_end(feed);
  }
}

static bool pump_stream(Feed *feed, const Moment *now) {
  bool has_moved = false;
  for (int chunks = 0; chunks < CHUNKS_PER_TURN && router_has_room(&feed->router) && feed_allowance(feed); chunks++) {
    if (feed->needs_bytes && (feed->is_halted || feed->sequel != SEQUEL_MORE || !read_chunk(feed))) break;
    has_moved = true;
    if (feed->needs_bytes) continue;
    decode_chunk(feed, now);
    if (!feed->needs_bytes) break;
  }
  return has_moved;
}

// Messages -----------------------------------------------------------------------------------------------------------

// Returns whether every source is done with the message that was just received.
static inline bool take_message(Feed *feed, const Moment *now) {
  const Bytes *first = feed->router.message.frames, *last = first + feed->router.message.frame_count - 1;
  feed_spend(feed, 1);
  return router_take_lone_record(&feed->router, first < last ? first : NULL, *last, now) ||
         router_begin(&feed->router, now);
}

// Returns whether the lane gave anything.
static bool pump_lane(Feed *feed, size_t lane, const Moment *now) {
  Inlet *inlet = feed->channel->inlet;
  size_t taken = 0;
  Fault fault;
  feed->is_empty = false;
  for (size_t most = burst_allowed(feed); taken < most && router_has_room(&feed->router);) {
    Receipt receipt = inlet->receive(inlet, lane, &feed->router.message, &fault);
    feed->is_empty = receipt == RECEIPT_NOTHING;
    feed->is_deferred = receipt == RECEIPT_LATER;
    if (feed->is_empty || feed->is_deferred) break;
    taken++;
    if (receipt == RECEIPT_DATA) {
      if (!take_message(feed, now)) break;
    } else if (receipt == RECEIPT_REFUSED) {
      feed_spend(feed, 1);
      source_refuse(source_at(feed, 0), &fault, (Bytes){0});
    } else {
      if (receipt == RECEIPT_FAILED) fail(feed, &fault);
      if (receipt == RECEIPT_END) feed_end(feed);
      break;
    }
  }
  return taken;
}

// The newest plausible time among the rows that were staged in this turn.
static int64_t newest_staged(const Feed *feed, const Moment *now) {
  int64_t newest = TIME_MIN;
  for (size_t i = 0; i < feed->router.route_count; i++) {
    const Source *source = source_at(feed, i);
    const Intake *intake = &source->sorter.intake;
    if (source->sorter.timing != TIMING_EVENT || source->sorter.senders) continue;
    int64_t plausible = one_clock_plausible(&source->sorter.clock, now->wall);
    for (size_t row = source->staged_before_turn; row < intake->staged_count; row++) {
      int64_t time = intake_staged_time(intake, row);
      if (time <= plausible) newest = max_i64(newest, time);
    }
  }
  return newest;
}

static void set_ceiling(Feed *feed, const Moment *now) {
  bool has_unjudged = false;
  for (size_t i = 0; i < feed->router.route_count; i++) has_unjudged |= source_has_staged(source_at(feed, i));
  if (!has_unjudged && !feed_is_midway(feed)) lanes_update_ceiling(&feed->lanes, feed->channel->inlet, now);
  for (size_t i = 0; i < feed->router.route_count; i++) {
    Source *source = source_at(feed, i);
    source->sorter.clock.ceiling = feed->lanes.ceiling;
    source->staged_before_turn = source->sorter.intake.staged_count;
  }
}

static bool pump_lanes(Feed *feed, const Moment *now) {
  Inlet *inlet = feed->channel->inlet;
  if (inlet->lane_count == 0) return pump_lane(feed, 0, now);  // the inlet is still finding its lanes
  for (size_t lane = 0; lanes_choose(&feed->lanes, &lane); lanes_gave_nothing(&feed->lanes, inlet, lane)) {
    bool has_given = pump_lane(feed, lane, now);
    if (!has_given && feed->is_empty) continue;
    if (has_given) lanes_heard(&feed->lanes, lane, newest_staged(feed, now), now);
    feed->is_empty = false;
    return has_given;
  }
  return false;
}

// Continues to decode a half-taken message. Returns whether that made progress.
static bool finish_message(Feed *feed) {
  bool can_go_on = router_can_go_on(&feed->router);
  router_go_on(&feed->router);
  return can_go_on;
}

// The inlet's total starts again from 0 in each run.
static void count_losses(Feed *feed) {
  uint64_t lost = feed_contact(feed).lost;
  *source_at(feed, 0)->lost += lost >= feed->lost_seen ? lost - feed->lost_seen : lost;
  feed->lost_seen = lost;
}

bool feed_pump(Feed *feed, Moment now) {
  feed->is_deferred = false;
  if (feed->has_ended) return false;
  if (feed->channel->is_stream) return pump_stream(feed, &now);
  if (has_lanes(feed)) {
    lanes_begin_round(&feed->lanes, feed->channel->inlet, &now);
    set_ceiling(feed, &now);
  }
  if (feed_is_midway(feed)) return finish_message(feed);
  if (!feed->channel->inlet) feed->is_empty = true;
  if (feed->is_halted || !feed->channel->inlet) return false;
  bool has_moved = has_lanes(feed) ? pump_lanes(feed, &now) : pump_lane(feed, 0, &now);
  count_losses(feed);
  return has_moved;
}

Contact feed_contact(const Feed *feed) {
  Inlet *inlet = feed->channel->inlet;
  return inlet && inlet->contact ? inlet->contact(inlet) : (Contact){0};
}

void feed_watch(Feed *feed, Watch *watch) {
  Inlet *inlet = feed->channel->inlet;
  if (feed->is_empty && !feed->has_ended && inlet && inlet->watch) inlet->watch(inlet, watch);
}
