// Hands each message of one input to the sources that take it.
#ifndef WEIR_INPUT_ROUTER_H
#define WEIR_INPUT_ROUTER_H

#include "connector/connector.h"
#include "input/source.h"

// How one source finds its topic and payload in a message.
typedef struct Route {
  Source *source;
  const Plan *topics;  // prefixes; none takes all
  size_t frame;        // from 1; 0 is the last
  Bytes separator;
} Route;

static inline bool route_takes_topic(const Route *route, Bytes topic) {
  for (size_t i = 0; i < route->topics->count; i++) {
    if (bytes_start_with(topic, route->topics->items[i].text)) return true;
  }
  return route->topics->count == 0;
}

typedef struct Router {
  Route *routes;
  size_t route_count;
  bool is_recorded;
  Source *plain_source;  // its only one, if that reads each message's last frame and has a short way to decode it

  Message message;
  Bytes offered[2];  // its frames, if the host gave it
  Moment received_at;
  size_t next_route;  // of that message; `route_count` when it is done with
  bool is_decoding, is_claimed;
  Input input;
  uint64_t received_before;    // by the route that is decoding it
  struct SavedMessage *saved;  // holds a half-taken message that came with saved state
} Router;

// `sources` lists their numbers among `steps`.
void router_init(Router *router, Arena *arena, const Plan *sources, Step *const *steps);

// A message that gives one row to one source is never left half taken, and so needs none of that bookkeeping.
// `topic` is NULL if it has only one frame. After false, it must go the long way.
static inline __attribute__((always_inline)) bool router_take_lone_record(Router *router, const Bytes *topic,
                                                                          Bytes payload, const Moment *now) {
  Source *source = router->plain_source;
  if (!source || !source_room(source) || !route_takes_topic(router->routes, topic ? *topic : payload)) return false;
  router->input.topic = topic ? *topic : bytes_of("");
  router->input.arrival = now->arrival;
  return source_decode_one(source, payload, &router->input, source_clock(source, now));
}

// The long way for a message of the host program's. It is borrowed until `router_is_midway` turns false.
void router_offer(Router *router, const Bytes *topic, Bytes payload, const Moment *now);

static inline bool router_is_midway(const Router *router) { return router->next_route < router->route_count; }

// Takes `message` the long way. Returns whether every source is done with it.
bool router_begin(Router *router, const Moment *now);

// Goes on with a message that is half taken, and returns the same.
bool router_go_on(Router *router);

// Whether every source can take a row.
bool router_has_room(const Router *router);

// Decodes at most `max_records` of a stream, for all its sources.
DecodeResult router_decode_stream(Router *router, Input *input, size_t max_records, const Moment *now, Fault *fault);

// The records of a stream that have been read, good or bad.
uint64_t router_records(const Router *router);

// The next bytes of a stream begin a new file.
void router_restart(Router *router);

void router_persist(Router *router, Archive *archive);
void router_close(Router *router);

#endif
