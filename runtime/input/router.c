#include "input/router.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "codec/json.h"
#include "row/packed.h"

enum { NAMED_AT_ONCE = 5, NAMED_BYTES = 200 };

#define NAMED_EVERY (10 * SECOND)

static Decoded *decoded_of(const Route *route) { return source_decoded(route->source); }

// Messages that no source takes ---------------------------------------------------------------------------------------

// Counts an unclaimed message. The first few are printed on the console, and then at most one every NAMED_EVERY.
static void count_unclaimed(Router *router, const char *why, Bytes topic, Bytes record, bool is_packed) {
  const Source *first = router->routes->source;
  ++*first->unclaimed;
  if (router->named >= NAMED_AT_ONCE && router->steady - router->named_at < NAMED_EVERY) {
    router->unnamed++;
    return;
  }
  char before[160] = "", json[NAMED_BYTES];
  Buffer text = {.data = before, .capacity = sizeof before}, shown = {.data = json, .capacity = sizeof json};
  if (topic.size) buffer_print(&text, " on \"%.*s\"", (int)min_size(topic.size, 100), topic.data);
  if (router->unnamed) buffer_print(&text, " (after %" PRIu64 " more)", router->unnamed);
  if (is_packed) json_write_packed(&shown, &(Cursor){record.data, record.data + record.size});
  if (is_packed) record = buffer_bytes(&shown);
  console_say(first->step.host->console, "%s: no source takes a message%s, as it fits no %s: %.*s%s", first->step.name,
              before, why, (int)min_size(record.size, NAMED_BYTES), record.data,
              shown.overflowed || record.size > NAMED_BYTES ? "..." : "");
  router->named++;
  router->named_at = router->steady;
  router->unnamed = 0;
}

static bool is_packed_record(Bytes payload) {
  Cursor rest = cursor_of(payload);
  return payload.size > 1 && packed_skip(&rest, PACKED_MAX_DEPTH) == SCAN_OK && rest.at == rest.end;
}

static void note_unclaimed_record(Unclaimed *self, Bytes record, bool is_packed) {
  Router *router = (Router *)self;
  router->unclaimed_records++;
  if (!router->has_other_takers) count_unclaimed(router, "`where`", router->input.topic, record, is_packed);
  if (router->goes_record_by_record) router->takers->capacity = router->takers->count;
}

// Building -----------------------------------------------------------------------------------------------------------

static void join_leader(Router *router, Route *route, Arena *arena) {
  const Plan *plan = route->source->step.plan;
  route->leader =
      &router->routes[plan_int(plan, "leader", 0) ? plan_int(plan, "leader", 0) - 1 : route - router->routes];
  assert(route->leader <= route);
  Decoded *out = decoded_of(route);
  if (route->leader == route) {
    route->topic_parts =
        ARENA_ARRAY(arena, Bytes, (1 + plan_get(plan_get(plan, "decoder"), "others")->count) * TOPIC_PARTS);
  } else {
    Route *last = route->leader;
    while (last->follower) last = last->follower;
    last->follower = route;
    out->source = decoded_of(last)->source + 1;
    route->topic_parts = last->topic_parts + TOPIC_PARTS;
  }
  out->has_where = plan_flag(plan, "has_where");
  out->unclaimed = &router->unclaimed;
}

void router_init(Router *router, Arena *arena, const Plan *sources, Step *const *steps) {
  *router = (Router){.unclaimed = {note_unclaimed_record},
                     .routes = ARENA_ARRAY(arena, Route, sources->count),
                     .route_count = sources->count,
                     .next_route = sources->count};
  for (size_t i = 0; i < sources->count; i++) {
    Step *step = steps[sources->items[i].integer - 1];
    router->routes[i] = (Route){.source = (Source *)step,
                                .topics = topics_from_plan(arena, plan_get(step->plan, "patterns")),
                                .frame = (size_t)plan_int(step->plan, "frame", 0),
                                .separator = plan_get(step->plan, "separator")->text,
                                .takes_untitled = plan_flag(step->plan, "takes_untitled")};
    router->keeps_order |= step->schema->without_order != NULL;
    join_leader(router, &router->routes[i], arena);
  }
  Source *first = router->routes[0].source;
  router->is_recorded = first->is_recorded;
  router->input.topic_parts = router->routes->topic_parts;
  bool is_framed = router->routes->frame || router->routes->separator.size;
  if (sources->count == 1 && first->decoder->decode_one && !is_framed && !router->is_recorded)
    router->plain_source = first;
}

// Decoding -----------------------------------------------------------------------------------------------------------

// Links the sources under a leader that are marked as decoding.
static void link_takers(Router *router, Route *leader) {
  Decoded **link = &router->takers;
  for (Route *route = leader; route; route = route->follower) {
    if (!route->is_decoding) continue;
    *link = decoded_of(route);
    link = &(*link)->next;
  }
  *link = NULL;
}

static DecodeResult decode(Route *leader, Decoded *takers, Input *input, size_t max_records, const Moment *moment,
                           Fault *fault) {
  for (Route *route = leader; route; route = route->follower) {
    if (route->is_decoding) source_begin_decoding(route->source, max_records, source_clock(route->source, moment));
  }
  DecodeResult result = leader->source->decoder->decode(leader->source->decoder, input, takers, fault);
  for (Route *route = leader; route; route = route->follower) {
    if (route->is_decoding) source_end_decoding(route->source, result);
  }
  return result;
}

bool router_has_room(const Router *router) {
  for (size_t i = 0; i < router->route_count; i++) {
    if (!source_room(router->routes[i].source)) return false;
  }
  return true;
}

// Streams ------------------------------------------------------------------------------------------------------------

DecodeResult router_decode_stream(Router *router, Input *input, size_t max_records, const Moment *now, Fault *fault) {
  for (Route *route = router->routes; route < router->routes + router->route_count; route++) {
    assert(route->leader == router->routes);
    route->is_decoding = true;
  }
  link_takers(router, router->routes);
  input->arrival = now->arrival;
  router->steady = now->steady;
  // A limit on the rows of each source bounds the records only if every record is for every source.
  router->goes_record_by_record = max_records < BATCH_ROWS && (router->route_count > 1 || router->takers->has_where);
  return decode(router->routes, router->takers, input, router->goes_record_by_record ? 1 : max_records, now, fault);
}

uint64_t router_records(const Router *router) { return router->routes->source->decoder->records; }

void router_restart(Router *router) {
  Decoder *decoder = router->routes->source->decoder;
  decoder->restart(decoder);
}

// Messages -----------------------------------------------------------------------------------------------------------

typedef struct Framing {
  Bytes topic, payload;
  Bytes start;        // what a prefix is compared with
  const char *fault;  // why it has no payload, or NULL
} Framing;

static Framing frame(const Message *message, const Route *route) {
  const Bytes *frames = message->frames;
  size_t count = message->frame_count;
  Framing framing = {{frames[0].data, count > 1 ? frames[0].size : 0}, frames[count - 1], frames[0], NULL};
  if (count == 1 && route->separator.size) {
    const char *cut = memmem(frames->data, frames->size, route->separator.data, route->separator.size);
    if (!cut) return framing.fault = "the message has no `separator`", framing;
    framing.start = framing.topic = text_between(frames->data, cut);
    framing.payload = text_between(cut + route->separator.size, frames->data + frames->size);
  } else if (route->frame > count) {
    framing.fault = "the message has no such `frame`";
  } else if (route->frame) {
    framing.payload = frames[route->frame - 1];
  }
  return framing;
}

static bool takes(const Route *route, const Message *message, const Framing *framing) {
  if (!route->takes_untitled || message->frame_count > 1) {
    return topics_match(&route->topics, framing->topic, framing->start, route->topic_parts);
  }
  memset(route->topic_parts, 0, TOPIC_PARTS * sizeof(Bytes));
  return true;
}

// Marks the sources that take the message, and refuses it for those that cannot find its payload.
static void choose_takers(Router *router) {
  const Route *first_leader = NULL;
  router->has_other_takers = false;
  for (Route *leader = router->routes; leader < router->routes + router->route_count; leader++) {
    if (leader->leader != leader) continue;
    Framing framing = frame(&router->message, leader);
    for (Route *route = leader; route; route = route->follower) {
      route->is_decoding = !route->is_done && takes(route, &router->message, &framing);
      if (!route->is_decoding) continue;
      router->has_other_takers |= first_leader && first_leader != leader;
      first_leader = leader;
      if (framing.fault) {
        Fault fault;
        fault_set(&fault, REASON_MALFORMED, "%s", framing.fault);
        source_refuse(route->source, &fault, framing.payload);
        route->is_decoding = false;
        route->is_done = router->is_claimed = true;
      }
      route->received_before = *route->source->received - route->source->repeats;
    }
  }
}

// Returns whether any source under this leader takes the message.
static bool open_input(Router *router, Route *leader) {
  link_takers(router, leader);
  if (!router->takers) return false;
  Framing framing = frame(&router->message, leader);
  router->input = (Input){.data = framing.payload.data,
                          .size = framing.payload.size,
                          .is_last = true,
                          .topic = framing.topic,
                          .frames = router->message.frames,
                          .frame_count = router->message.frame_count,
                          .arrival = router->received_at.arrival,
                          .number = router->message_number,
                          .is_retained = router->message.is_retained,
                          .topic_parts = leader->topic_parts};
  router->records_before = leader->source->decoder->records;
  router->unclaimed_records = 0;
  return true;
}

static void close_input(Router *router, Route *leader) {
  uint64_t records = leader->source->decoder->records - router->records_before;
  router->is_claimed |= !router->has_other_takers || records == 0 || router->unclaimed_records < records;
  router->takers = NULL;
  for (Route *route = leader; route; route = route->follower) route->is_done = true, route->is_decoding = false;
}

bool router_can_go_on(const Router *router) {
  for (const Route *route = &router->routes[router->next_route]; router->takers && route; route = route->follower) {
    if (route->is_decoding && !source_room(route->source)) return false;
  }
  return true;
}

bool router_go_on(Router *router) {
  if (router->is_restored) choose_takers(router);
  router->is_restored = false;
  for (; router_is_midway(router); router->next_route++) {
    Route *leader = &router->routes[router->next_route];
    if (leader->leader != leader || (!router->takers && !open_input(router, leader))) continue;
    Fault fault;
    if (!router_can_go_on(router)) return false;
    if (decode(leader, router->takers, &router->input, BATCH_ROWS, &router->received_at, &fault) == DECODE_FULL)
      return false;
    close_input(router, leader);
  }
  if (router->is_claimed) return true;
  Framing framing = frame(&router->message, router->routes);
  count_unclaimed(router, router->has_other_takers ? "`where`" : "`topic`", framing.topic, framing.payload,
                  is_packed_record(framing.payload));
  return true;
}

bool router_begin(Router *router, const Moment *now) {
  router->received_at = router->is_recorded ? moment_recorded(router->message.arrival) : *now;
  router->steady = now->steady;
  router->message_number++;
  router->next_route = 0;
  router->is_claimed = false;
  for (size_t i = 0; i < router->route_count; i++) router->routes[i].is_done = false;
  choose_takers(router);
  return router_go_on(router);
}

void router_offer(Router *router, const Bytes *topic, Bytes payload, const Moment *now) {
  router->offered[0] = topic ? *topic : payload;
  router->offered[1] = payload;
  router->message = (Message){.frames = router->offered, .frame_count = topic ? 2 : 1};
  router_begin(router, now);
}

// A message that is half taken ----------------------------------------------------------------------------------------

typedef struct SavedMessage {
  Bytes frames[MESSAGE_MAX_FRAMES];
  char bytes[];
} SavedMessage;

static void load_frames(Router *router, size_t count, Archive *archive) {
  Bytes frames[MESSAGE_MAX_FRAMES] = {0};
  size_t size = 0;
  for (size_t i = 0; i < count; i++) {
    archive_bytes(archive, &frames[i]);
    size += frames[i].size;
  }
  router->saved = malloc(sizeof(SavedMessage) + size);
  if (!archive_require(archive, router->saved)) return;
  router->message.frames = router->saved->frames;
  router->message.frame_count = count;
  Buffer copies = {.data = router->saved->bytes, .capacity = size};
  for (size_t i = 0; i < count; i++) {
    router->saved->frames[i] = (Bytes){copies.data + copies.size, frames[i].size};
    buffer_append(&copies, frames[i]);
  }
  router->next_route = 0;
  router->is_restored = router->is_claimed = true;
}

// In format 1 the sources took a message one after another.
static void load_format_1_progress(Router *router, Archive *archive) {
  size_t next = min_size(archive_count(archive, 0, SIZE_MAX), router->route_count - 1);
  archive_u64(archive, &router->routes[next].source->repeats);
  for (size_t i = 0; i < next; i++) router->routes[i].is_done = true;
}

// For each source: whether it is done with the message, and else how many rows and rejects it has had of it.
static void persist_progress(Router *router, Archive *archive) {
  size_t count = archive_count(archive, router->route_count, SIZE_MAX);
  for (size_t i = 0; i < count && !archive->failed; i++) {
    Route *route = i < router->route_count ? &router->routes[i] : NULL;
    bool is_done = route && route->is_done;
    uint64_t taken = !route               ? 0
                     : route->is_decoding ? *route->source->received - route->received_before
                                          : route->source->repeats;
    archive_bool(archive, &is_done);
    archive_u64(archive, &taken);
    if (!route || !archive->loading) continue;
    route->is_done = is_done;
    route->source->repeats = taken;
  }
  archive_bool(archive, &router->message.is_retained);
}

// A decoder cannot be saved in the middle of a message. So the message is saved whole, and decoded again from its
// start.
static void persist_message(Router *router, Archive *archive) {
  size_t count = archive_count(archive, router_is_midway(router) ? router->message.frame_count : 0, MESSAGE_MAX_FRAMES);
  if (count == 0) return;
  (archive->is_format_1 ? load_format_1_progress : persist_progress)(router, archive);
  archive_i64(archive, &router->received_at.wall);
  archive_i64(archive, &router->received_at.arrival);
  if (archive->loading) load_frames(router, count, archive);
  for (size_t i = 0; !archive->loading && i < count; i++) {
    archive_bytes(archive, &(Bytes){router->message.frames[i].data, router->message.frames[i].size});
  }
}

void router_persist(Router *router, Archive *archive) {
  persist_message(router, archive);
  if (router->keeps_order) archive_named_u64(archive, "\xff messages", &router->message_number);
  for (Route *route = router->routes; route < router->routes + router->route_count; route++) {
    Decoder *decoder = route->source->decoder;
    if (!decoder->persist_between_messages || !archive_enter(archive, route->source->step.name)) continue;
    decoder->persist_between_messages(decoder, archive);
    archive_leave(archive);
  }
}

void router_close(Router *router) {
  free(router->saved);
  router->saved = NULL;
}
