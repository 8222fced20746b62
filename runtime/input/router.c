#include "input/router.h"

#include <stdlib.h>

void router_init(Router *router, Arena *arena, const Plan *sources, Step *const *steps) {
  *router = (Router){
      .routes = ARENA_ARRAY(arena, Route, sources->count), .route_count = sources->count, .next_route = sources->count};
  for (size_t i = 0; i < sources->count; i++) {
    Step *step = steps[sources->items[i].integer - 1];
    router->routes[i] = (Route){.source = (Source *)step,
                                .topics = plan_get(step->plan, "topics"),
                                .frame = plan_size(step->plan, "frame"),
                                .separator = plan_get(step->plan, "separator")->text};
  }
  Source *first = router->routes[0].source;
  router->is_recorded = first->is_recorded;
  bool is_framed = router->routes->frame || router->routes->separator.size;
  if (sources->count == 1 && first->decoder->decode_one && !is_framed && !router->is_recorded)
    router->plain_source = first;
}

// Finds the route's topic and payload. Returns whether there is something for it to decode.
static bool frame_input(Router *router, const Route *route) {
  const Bytes *frames = router->message.frames;
  size_t count = router->message.frame_count;
  Bytes topic = {frames[0].data, count > 1 ? frames[0].size : 0}, payload = frames[count - 1];
  bool splits = count == 1 && route->separator.size;
  const char *cut = splits ? memmem(payload.data, payload.size, route->separator.data, route->separator.size) : NULL;
  if (cut) {
    topic.size = (size_t)(cut - payload.data);
    payload = (Bytes){cut + route->separator.size, payload.size - topic.size - route->separator.size};
  }
  // As in ZeroMQ itself, a frame with no topic of its own is matched by how it starts.
  if (!route_takes_topic(route, cut ? topic : frames[0])) return false;
  router->is_claimed = true;
  if (splits ? !cut : route->frame > count) {
    Fault fault;
    fault_set(&fault, REASON_MALFORMED, splits ? "the message has no `separator`" : "the message has no such `frame`");
    source_refuse(route->source, &fault, payload);
    return false;
  }
  if (route->frame && !cut) payload = frames[route->frame - 1];
  router->input = (Input){.data = payload.data,
                          .size = payload.size,
                          .is_last = true,
                          .topic = topic,
                          .frames = frames,
                          .frame_count = count,
                          .arrival = router->received_at.arrival};
  return true;
}

// Returns whether every source is done with the message.
bool router_go_on(Router *router) {
  for (; router_is_midway(router); router->next_route++) {
    const Route *route = &router->routes[router->next_route];
    Source *source = route->source;
    if (!router->is_decoding) {
      if (!frame_input(router, route)) continue;
      router->is_decoding = true;
      router->received_before = *source->received - source->repeats;
    }
    int64_t clock = source_clock(source, &router->received_at);
    Fault fault;
    if (!source_room(source) || source_decode(source, &router->input, BATCH_ROWS, clock, &fault) == DECODE_FULL) {
      return false;
    }
    router->is_decoding = false;
  }
  if (!router->is_claimed) ++*router->routes[0].source->unclaimed;
  return true;
}

bool router_begin(Router *router, const Moment *now) {
  int64_t recorded = router->message.arrival;
  router->received_at = router->is_recorded ? moment_recorded(recorded) : *now;
  router->next_route = 0;
  router->is_claimed = false;
  return router_go_on(router);
}

void router_offer(Router *router, const Bytes *topic, Bytes payload, const Moment *now) {
  router->offered[0] = topic ? *topic : payload;
  router->offered[1] = payload;
  router->message = (Message){.frames = router->offered, .frame_count = topic ? 2 : 1};
  router_begin(router, now);
}

bool router_has_room(const Router *router) {
  for (size_t i = 0; i < router->route_count; i++) {
    if (!source_room(router->routes[i].source)) return false;
  }
  return true;
}

DecodeResult router_decode_stream(Router *router, Input *input, size_t max_records, const Moment *now, Fault *fault) {
  Source *source = router->routes->source;
  input->arrival = now->arrival;
  return source_decode(source, input, max_records, source_clock(source, now), fault);
}

uint64_t router_records(const Router *router) { return router->routes->source->decoder->records; }

void router_restart(Router *router) {
  Decoder *decoder = router->routes->source->decoder;
  if (decoder->restart) decoder->restart(decoder);
}

// A message that is half taken ----------------------------------------------------------------------------------------

typedef struct SavedMessage {
  Bytes frames[MESSAGE_MAX_FRAMES];
  char bytes[];
} SavedMessage;

static void load_frames(Router *router, size_t count, Archive *archive) {
  router->saved = malloc(sizeof(SavedMessage) + archive->end - archive->at);
  if (!archive_require(archive, router->saved)) return;
  router->message = (Message){.frames = router->saved->frames, .frame_count = count};
  Buffer copies = {.data = router->saved->bytes, .capacity = archive->end - archive->at};
  for (Bytes *frame = router->saved->frames; frame < router->saved->frames + count; frame++) {
    *frame = (Bytes){0};
    archive_bytes(archive, frame);
    buffer_append(&copies, *frame);
    frame->data = copies.data + copies.size - frame->size;
  }
}

// A decoder cannot be saved in the middle of a message. So the message is saved whole, and decoded again from its
// start.
void router_persist(Router *router, Archive *archive) {
  size_t count = archive_count(archive, router_is_midway(router) ? router->message.frame_count : 0, MESSAGE_MAX_FRAMES);
  if (count == 0) return;
  router->next_route = min_size(archive_count(archive, router->next_route, SIZE_MAX), router->route_count - 1);
  Source *source = router->routes[router->next_route].source;
  uint64_t taken = router->is_decoding ? *source->received - router->received_before : source->repeats;
  archive_u64(archive, &taken);
  archive_i64(archive, &router->received_at.wall);
  archive_i64(archive, &router->received_at.arrival);
  if (archive->loading) {
    source->repeats = taken;
    router->is_claimed = true;
    load_frames(router, count, archive);
  }
  for (size_t i = 0; !archive->loading && i < count; i++)
    archive_bytes(archive, &(Bytes){router->message.frames[i].data, router->message.frames[i].size});
}

void router_close(Router *router) {
  free(router->saved);
  router->saved = NULL;
}
