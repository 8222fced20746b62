// Input from the host program.
#include "engine/loop.h"
#include "library/session.h"

static weir_status refuse(weir *session, const char *why, const char *source) {
  Fault fault;
  fault_set(&fault, REASON_ERROR, "`%s` %s", source, why);
  return session_error(session, WEIR_MISUSED, &fault);
}

static weir_status check_running(weir *session, const char *name) {
  if (session->is_calling_back) return session_refuse_reentry(session);
  if (session->status == WEIR_FAILED || session->status == WEIR_MISUSED) return session->status;
  if (session->status != WEIR_RUNNING) return refuse(session, "takes no input: the pipeline is not running", name);
  return WEIR_OK;
}

static weir_status change_feed(weir *session, const char *name) {
  weir_status status = check_running(session, name);
  if (status != WEIR_OK) return status;
  Engine *engine = session_engine(session);
  const Source *source = (const Source *)engine_find(engine, &source_step, name);
  if (!source) return refuse(session, "is no source of the script", name);
  if (engine_feed_of(engine, source)->channel->inlet)
    return refuse(session, "reads a connector, so it takes no pushes", name);
  // Rows of different sources go on in the order in which they were pushed.
  if (session->pushed_feed) session_turn(session);
  session->pushed_feed = engine_feed_of(engine, source);
  session->pushed_name = source->step.name;
  return session->status == WEIR_RUNNING ? WEIR_OK : session->status;
}

// Tells the clock that the time since the last call was spent in the host program. However long it was, it must not be
// taken for a freeze of the process.
static inline void resume_from_host(weir *session) { moment_expect(&session->around.clock, TIME_MAX); }

// On success `pushed_feed` is that of the source.
static inline weir_status find_feed(weir *session, const char *name) {
  bool is_same = session->status == WEIR_RUNNING && !session->is_calling_back && session->pushed_feed &&
                 strcmp(session->pushed_name, name) == 0;
  return is_same ? WEIR_OK : change_feed(session, name);
}

static weir_status outcome(const weir *session) { return session->status == WEIR_FAILED ? WEIR_FAILED : WEIR_OK; }

// Takes turns until the message is all decoded, and there is room for another row.
static weir_status make_room(weir *session, const Feed *feed) {
  while (session->status == WEIR_RUNNING && (feed_is_midway(feed) || !source_room(feed->router.routes[0].source))) {
    session_turn(session);
    session->is_busy = true;
  }
  return outcome(session);
}

// `topic` is NULL if there is none.
static inline __attribute__((always_inline)) weir_status push(weir *session, const char *source, const Bytes *topic,
                                                              Bytes payload) {
  resume_from_host(session);
  weir_status status = find_feed(session, source);
  if (status != WEIR_OK) return status;
  Feed *feed = session->pushed_feed;
  Engine *engine = session_engine(session);
  if (feed->has_ended || !feed_allowance(feed)) return refuse(session, "has ended", source);
  feed_spend(feed, 1);
  // The clock is read once for a batch, as on a socket.
  if (!source_has_staged(feed->router.routes[0].source)) engine->context.now = moment_read(&session->around.clock);
  session->is_busy = true;
  if (!router_take_lone_record(&feed->router, topic, payload, &engine->context.now)) {
    router_offer(&feed->router, topic, payload.size ? payload : bytes_of(""), &engine->context.now);
  } else if (source_room(feed->router.plain_source)) {
    return WEIR_OK;
  }
  return make_room(session, feed);
}

weir_status weir_push(weir *pipeline, const char *source, const void *data, size_t size) {
  return push(pipeline, source, NULL, (Bytes){data, size});
}

weir_status weir_push_topic(weir *pipeline, const char *source, const char *topic, const void *data, size_t size) {
  return push(pipeline, source, topic ? &(Bytes){topic, strlen(topic)} : NULL, (Bytes){data, size});
}

weir_status session_advance(weir *session, const char *source, const Value *time) {
  resume_from_host(session);
  weir_status status = source ? find_feed(session, source) : check_running(session, "advance");
  if (status != WEIR_OK) return status;
  Source *moved = source ? session->pushed_feed->router.routes[0].source : NULL;
  if (moved && !source_has_time(moved)) return refuse(session, "has no time to advance", source);
  bool moves_clock = !moved || moved->sorter.timing == TIMING_ARRIVAL;
  Field field = moves_clock ? (Field){"time", TYPE_TIME, .value_words = 1, .unit = MILLISECOND}
                            : *intake_time_field(&moved->sorter.intake);
  field.at = 0;
  Word cell;
  Fault fault;
  if (!field_store(&field, &cell, time, &fault)) return session_error(session, WEIR_MISUSED, &fault);
  session_turn(session);  // so that the rows pushed earlier are checked against the old watermark
  if (session->status != WEIR_RUNNING) return outcome(session);
  if (moves_clock) session->around.clock.time = max_i64(session->around.clock.time, cell.integer);
  if (moved) sorter_advance(&moved->sorter, cell.integer);
  session_turn(session);
  return outcome(session);
}

weir_status weir_advance(weir *pipeline, const char *source, int64_t time) {
  return session_advance(pipeline, source, &(Value){VALUE_INTEGER, .integer = time});
}
