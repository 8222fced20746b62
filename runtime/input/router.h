// Hands each message of one input to the sources that take it.
//
// Sources that read the input in the same way share a decoder, so a message is parsed once for them all. The first of
// them, their leader, owns it. All the sources of a stream share one.
#ifndef WEIR_INPUT_ROUTER_H
#define WEIR_INPUT_ROUTER_H

#include "codec/topic.h"
#include "connector/connector.h"
#include "input/source.h"

// How one source finds its topic and payload in a message.
typedef struct Route {
  Source *source;
  Topics topics;
  Bytes *topic_parts;  // this source's slice of the array that its leader's decoder reads
  size_t frame;        // from 1; 0 is the last
  Bytes separator;
  bool takes_untitled;  // a message without a topic, as a test may push one
  struct Route *leader;
  struct Route *follower;  // the next that has the same leader
  // For the message at hand.
  bool is_done, is_decoding;
  uint64_t received_before;
} Route;

typedef struct Router {
  Unclaimed unclaimed;
  Route *routes;
  size_t route_count;
  bool is_recorded, keeps_order;
  uint64_t message_number;
  Source *plain_source;  // the only source, if it reads each message's last frame and has `decode_one`; else NULL

  Message message;
  Bytes offered[2];  // the frames of `message`, if the host program pushed it
  Moment received_at;
  size_t next_route;  // the leader that is to decode the message next; `route_count` once the message is finished
  Input input;
  Decoded *takers;                             // a list, while that leader's decoder is at work; else NULL
  bool is_claimed;                             // some source took all or part of the message
  bool has_other_takers;                       // sources under more than one leader take the message
  uint64_t records_before, unclaimed_records;  // of that leader's decoder, in this message
  bool goes_record_by_record;
  bool is_restored;            // the message came from saved state, and its takers have yet to be chosen
  struct SavedMessage *saved;  // holds a half-taken message that came with saved state

  int64_t steady, named_at;  // on the steady clock: this turn, and when a message was last named as unclaimed
  uint64_t named, unnamed;
} Router;

// `sources` lists their numbers among `steps`.
void router_init(Router *router, Arena *arena, const Plan *sources, Step *const *steps);

// The fast path for a message that gives one row to one source, and so is never left half taken. `topic` is NULL if the
// message has only one frame. After false, pass the message to `router_begin` or `router_offer`.
static inline __attribute__((always_inline)) bool router_take_lone_record(Router *router, const Bytes *topic,
                                                                          Bytes payload, const Moment *now) {
  Source *source = router->plain_source;
  const Route *route = router->routes;
  if (!source || !source_room(source)) return false;
  router->input.topic = topic ? *topic : bytes_of("");
  if (route->topics.count &&
      !topics_match(&route->topics, router->input.topic, topic ? *topic : payload, route->topic_parts))
    return false;
  router->input.arrival = now->arrival;
  router->input.is_retained = router->message.is_retained;
  return source_decode_one(source, payload, &router->input, source_clock(source, now));
}

// `router_begin` for a message that the host program pushes. Its bytes are borrowed until `router_is_midway` is false.
void router_offer(Router *router, const Bytes *topic, Bytes payload, const Moment *now);

static inline bool router_is_midway(const Router *router) { return router->next_route < router->route_count; }

// Starts to decode `message` for the sources that take it. Returns whether every source is done with it.
bool router_begin(Router *router, const Moment *now);

// Goes on with a message that is half taken, and returns whether every source is done with it.
bool router_go_on(Router *router);

// Whether `router_go_on` would get any further.
bool router_can_go_on(const Router *router);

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
