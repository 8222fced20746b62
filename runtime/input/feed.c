#include "input/feed.h"

// A row that waits for its neighbours does not wait longer than this on a pipe that has gone quiet.
#define PIPE_PATIENCE (250 * MILLISECOND)
#define LANE_PATIENCE SECOND

static bool has_lanes(const Feed *feed) { return feed->lanes.items; }

void feed_init(Feed *feed, Arena *arena, Channel *channel, Step *const *steps) {
  const Plan *sources = plan_get(channel->plan, "steps");
  *feed = (Feed){
      .channel = channel, .burst = plan_flag(channel->plan, "is_one_by_one") ? 1 : BATCH_ROWS, .needs_bytes = true};
  router_init(&feed->router, arena, sources, steps);
  Source *first = feed->router.routes[0].source;
  feed->is_live = first->is_live;
  feed->is_static = plan_flag(first->step.plan, "is_static");
  uint64_t *left = &channel->context->around->messages_left;
  if (!feed->is_static && *left != UINT64_MAX) feed->messages_left = left;
  if (channel->inlet && channel->inlet->is_caught_up) {
    lanes_init(&feed->lanes, arena, channel->inlet->max_lanes, plan_int(first->step.plan, "idle", LANE_PATIENCE));
  }
}

void feed_end(Feed *feed) {
  feed->has_ended = true;
  for (size_t i = 0; i < feed->router.route_count; i++) {
    Source *source = feed->router.routes[i].source;
    if (source->phase == SOURCE_READING) source->phase = SOURCE_EXHAUSTED;
  }
}

static void fail(Feed *feed, const Fault *fault) {
  context_fail(feed->channel->context, feed->router.routes[0].source->step.name, fault);
}

// The most messages or records to take in this turn.
static size_t burst_allowed(const Feed *feed) {
  return feed_allowance(feed) < feed->burst ? (size_t)feed_allowance(feed) : feed->burst;
}

// Files --------------------------------------------------------------------------------------------------------------

// Reads a chunk at a time: it is decoded while it is still in the cache.
static bool read_more(Feed *feed, Moment now) {
  Channel *channel = feed->channel;
  if (channel->consumed)
    memmove(channel->bytes.data, channel->bytes.data + channel->consumed, channel->bytes.size - channel->consumed);
  channel->bytes.size -= channel->consumed;
  channel->consumed = 0;
  Buffer chunk = channel->bytes;
  chunk.capacity = min_size(chunk.capacity, chunk.size + INPUT_CHUNK_BYTES);
  Fault fault;
  Receipt receipt = channel->inlet->read(channel->inlet, &chunk, &fault);
  channel->bytes.size = chunk.size;
  if (receipt == RECEIPT_FAILED) fail(feed, &fault);
  feed->is_at_end = receipt == RECEIPT_END;
  feed->is_empty = receipt == RECEIPT_NOTHING;
  feed->needs_bytes = receipt != RECEIPT_DATA && receipt != RECEIPT_END;
  if (!feed->is_empty) feed->starved_since = 0;
  if (feed->is_empty && !feed->starved_since) feed->starved_since = now.steady;
  feed->router.routes[0].source->is_impatient = feed->is_empty && now.steady - feed->starved_since >= PIPE_PATIENCE;
  return !feed->needs_bytes;
}

static void decode_bytes(Feed *feed, Moment now) {
  Channel *channel = feed->channel;
  Source *source = feed->router.routes[0].source;
  Input input = {
      .data = channel->bytes.data, .size = channel->bytes.size, .at = channel->consumed, .is_last = feed->is_at_end};
  input.arrival = now.arrival;
  uint64_t records = source->decoder->records;
  Fault fault;
  DecodeResult result = source_decode(source, &input, burst_allowed(feed), 0, &fault);
  channel->consumed = input.at;
  feed_spend(feed, source->decoder->records - records);
  feed->needs_bytes = result == DECODE_STARVED;
  if (result == DECODE_DONE) feed_end(feed);
  if (result == DECODE_FAILED) fail(feed, &fault);
}

static bool pump_file(Feed *feed, Moment now) {
  bool has_moved = false;
  // A few chunks at most, so that a file of nothing but rejects does not keep a signal waiting.
  for (int chunks = 0; chunks < 4 && source_room(feed->router.routes[0].source) && feed_allowance(feed); chunks++) {
    if (feed->needs_bytes && (feed->is_halted || !read_more(feed, now))) break;
    decode_bytes(feed, now);
    has_moved = true;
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

static bool sources_have_room(const Feed *feed) {
  for (size_t i = 0; i < feed->router.route_count; i++) {
    if (!source_room(feed->router.routes[i].source)) return false;
  }
  return true;
}

// Returns how many messages it took.
static size_t pump_lane(Feed *feed, size_t lane, Moment now) {
  Inlet *inlet = feed->channel->inlet;
  size_t taken = 0;
  Fault fault;
  feed->is_empty = false;
  for (size_t most = burst_allowed(feed); taken < most && sources_have_room(feed);) {
    Receipt receipt = inlet->receive(inlet, lane, &feed->router.message, &fault);
    feed->is_empty = receipt == RECEIPT_NOTHING;
    if (feed->is_empty) break;
    taken++;
    if (receipt == RECEIPT_DATA) {
      if (!take_message(feed, &now)) break;
    } else if (receipt == RECEIPT_REFUSED) {
      feed_spend(feed, 1);
      source_refuse(feed->router.routes[0].source, &fault, (Bytes){0});
    } else {
      if (receipt == RECEIPT_FAILED) fail(feed, &fault);
      if (receipt == RECEIPT_END) feed_end(feed);
      break;
    }
  }
  return taken;
}

// The newest time among the staged rows that the clock can vouch for.
static int64_t newest_staged(const Feed *feed, Moment now) {
  int64_t newest = TIME_MIN;
  for (const Route *route = feed->router.routes; route < feed->router.routes + feed->router.route_count; route++) {
    const Source *source = route->source;
    for (size_t i = 0; source->time_field && i < source->staged.count; i++) {
      int64_t time = source_staged_row(source, i)[source->time_field->at].integer;
      if (time <= watermark_plausible(&source->watermark, now.wall)) newest = max_i64(newest, time);
    }
  }
  return newest;
}

// Staged rows are credited to the lane just read, so a lane is read only when none are left.
static bool pump_lanes(Feed *feed, Moment now) {
  Inlet *inlet = feed->channel->inlet;
  lanes_begin_round(&feed->lanes, inlet, now);
  for (size_t i = 0; i < feed->router.route_count; i++) {
    if (feed->router.routes[i].source->staged.count) return feed->is_empty = false;
  }
  int64_t ceiling = lanes_ceiling(&feed->lanes, inlet, now);
  for (size_t i = 0; i < feed->router.route_count; i++) feed->router.routes[i].source->watermark.ceiling = ceiling;
  if (feed->lanes.count == 0) return pump_lane(feed, 0, now);  // the inlet is still finding its lanes
  for (size_t lane = 0; lanes_choose(&feed->lanes, &lane); lanes_gave_nothing(&feed->lanes, inlet, lane, now)) {
    if (!pump_lane(feed, lane, now)) continue;
    lanes_heard(&feed->lanes, lane, newest_staged(feed, now), now);
    feed->is_empty = false;
    return true;
  }
  return false;
}

bool feed_pump(Feed *feed, Moment now) {
  if (feed->has_ended) return false;
  if (feed->channel->is_file) return pump_file(feed, now);
  if (feed_is_midway(feed)) {
    size_t route = feed->router.next_route;
    bool has_room = source_room(feed->router.routes[route].source);
    return router_go_on(&feed->router) || has_room || feed->router.next_route != route;
  }
  if (!feed->channel->inlet) feed->is_empty = true;
  if (feed->is_halted || !feed->channel->inlet) return false;
  return has_lanes(feed) ? pump_lanes(feed, now) : pump_lane(feed, 0, now);
}

void feed_tick(Feed *feed, Moment now) {
  if (!feed->is_live || !feed->is_empty || feed->has_ended || feed_is_midway(feed)) return;
  bool is_manual = feed->channel->context->around->clock.is_manual;
  for (const Route *route = feed->router.routes; route < feed->router.routes + feed->router.route_count; route++) {
    if (!is_manual || route->source->timing == TIMING_ARRIVAL) source_hear_nothing(route->source, now);
  }
}

// When the clock may next let a held row go on, or close what waits below.
static int64_t next_tick(const Source *source, Moment now, bool steps_wait) {
  const Watermark *watermark = &source->watermark;
  bool is_awaited = steps_wait && source->is_awaited;
  if (!source->is_live || (!is_awaited && !source->reorder.count)) return TIME_MAX;
  if (source->timing == TIMING_ARRIVAL) return now.steady + CLOCK_TICK;
  int64_t tick = max_i64(watermark_moves_at(watermark), now.steady + CLOCK_TICK);
  int64_t due = time_add(source->reorder.oldest, watermark->lateness);
  if (due > watermark->newest || due <= now.wall || watermark->guard != GUARD_CLOCK) return tick;
  // The oldest row only waits for the machine's clock, which may also step.
  return min_i64(is_awaited ? tick : TIME_MAX, now.steady + min_i64(due - now.wall, SECOND));
}

void feed_watch(Feed *feed, Watch *watch, Moment now, bool steps_wait) {
  if (!feed->is_empty || feed->has_ended) return;
  Inlet *inlet = feed->channel->inlet;
  if (inlet && inlet->watch) inlet->watch(inlet, watch);
  for (size_t i = 0; i < feed->router.route_count; i++)
    watch_until(watch, next_tick(feed->router.routes[i].source, now, steps_wait));
  if (feed->starved_since && source_has_staged(feed->router.routes[0].source)) {
    watch_until(watch, feed->starved_since + PIPE_PATIENCE);
  }
}

void feed_persist(Feed *feed, Archive *archive, bool keeps_channel) {
  Channel *channel = feed->channel;
  router_persist(&feed->router, archive);
  for (size_t i = 0; channel->is_file && i < feed->router.route_count; i++) {
    Decoder *decoder = feed->router.routes[i].source->decoder;
    if (decoder->persist) decoder->persist(decoder, archive);
  }
  if (keeps_channel) {
    feed->needs_bytes = channel->consumed == channel->bytes.size;
  } else if (channel->inlet && channel->inlet->persist) {
    channel->inlet->persist(channel->inlet, archive, channel->bytes.size - channel->consumed);
  }
}
