// A source's client id, and the filters that its session at the broker has.
//
// Subscribing again would bring the retained messages again, so only the filters that the session lacks are asked for.
// With a state directory, the id and the filters are kept in a file there. A source that has been renamed takes over
// the file that it had under its old name.
#ifndef WEIR_CONNECTOR_MQTT_SUBSCRIPTIONS_H
#define WEIR_CONNECTOR_MQTT_SUBSCRIPTIONS_H

#include "connector/mqtt/client.h"

typedef struct Subscriptions {
  MqttClient *client;
  const Plan *filters;  // that the script wants
  // The contents of the file: the hash of the plan's `peer` in hex, and the client id; then each filter that the
  // session has, after its QoS as a digit, or after `?` if it may or may not have it. The id and each filter end in a
  // NUL.
  Buffer known;
  int *requests;  // by filter: the packet id of the request for it
  size_t unanswered;
} Subscriptions;

void subscriptions_init(Subscriptions *self, Arena *arena, MqttClient *client);

// Gives the client its id and its kind of session.
bool subscriptions_open(Subscriptions *self, Fault *fault);

// The rest is for the client's thread, or for the loop while it has the connection on loan.

// The broker has no session for this client.
void subscriptions_lose_session(Subscriptions *self);

// Asks for the filters that the session lacks, or with `wants_retained` for all, and gives up those that are not
// wanted.
void subscriptions_update(Subscriptions *self, bool wants_retained);

// The broker has answered one of those requests.
void subscriptions_note_answer(Subscriptions *self, int id, bool is_granted);

// Whether the session has several filters now, if only for the moment in which one replaces another.
bool subscriptions_may_overlap(const Subscriptions *self);

// The identifier of the first filter that matches, which is never 0; or 0 if none does.
uint32_t subscriptions_match(const Subscriptions *self, const char *topic);

#endif
