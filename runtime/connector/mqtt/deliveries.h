// Carries messages from the client's thread to the loop. The thread fills one buffer while the loop reads the other.
#ifndef WEIR_CONNECTOR_MQTT_DELIVERIES_H
#define WEIR_CONNECTOR_MQTT_DELIVERIES_H

#include "connector/mqtt/client.h"

// What the thread knows of a message. In a buffer, its topic and its payload follow.
typedef struct Delivered {
  uint32_t payload_size;  // its true size; a payload that is over the limit is left out
  uint32_t identifier;    // of the filter for which it came; 0 if the broker names none
  uint16_t topic_size;
  uint16_t id;        // 0 at QoS 0
  uint16_t in_doubt;  // if it may be a repeat: how many messages before it have acknowledgements that may be lost
  bool is_retained, is_wanted;
  bool may_be_copy;  // it came while the session had several filters
} Delivered;

typedef struct Deliveries {
  size_t message_limit;
  pthread_mutex_t lock;  // guards the next two
  Buffer filling;
  bool awaits_swap;  // a message has found no room

  // The loop's own.
  Buffer reading;
  Bytes unread;  // the rest of `reading`
} Deliveries;

// An empty buffer has room for any message.
void deliveries_init(Deliveries *deliveries, Arena *arena, size_t message_limit);

// Returns false if there is no room until the next swap.
bool deliveries_add(Deliveries *deliveries, const Delivered *head, Bytes topic, const char *payload);

// The rest is for the loop.

// Whether a swap would give any message.
bool deliveries_have_more(Deliveries *deliveries);

// Call once `unread` is empty. Returns whether a message waits for the room that this has made.
bool deliveries_swap(Deliveries *deliveries);

// Takes the first message of `unread`. Its topic and payload last until the next swap.
Delivered deliveries_take(Deliveries *deliveries, Bytes *topic, Bytes *payload);

#endif
