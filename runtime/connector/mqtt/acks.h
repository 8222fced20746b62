// Decides when QoS 1 messages are acknowledged, and tracks which acknowledgements may not have reached the broker.
//
// The library queues an acknowledgement as it reads a message, and sends its whole queue when it is told to write. So
// messages are acknowledged in groups. Times are on the steady clock.
#ifndef WEIR_CONNECTOR_MQTT_ACKS_H
#define WEIR_CONNECTOR_MQTT_ACKS_H

#include "connector/mqtt/client.h"

// The messages whose acknowledgements have not been written.
typedef struct Group {
  size_t count;
  int64_t began_at, grew_at;
  size_t window;        // how many the broker seems to send before it waits
  size_t stalled_with;  // the count of the group before, if that stopped growing early
  int64_t ended_at;     // of the group before
} Group;

// An acknowledgement has surely arrived once its connection has lasted two keepalives longer.
typedef struct Doubt {
  uint64_t received, arrived;  // messages, and those of them whose acknowledgement has surely arrived
  uint64_t written;            // how many had been acknowledged at `written_at`
  int64_t written_at;
} Doubt;

typedef struct Acks {
  const MqttClient *client;
  Group group;
  Doubt doubt;
} Acks;

void acks_init(Acks *acks, const MqttClient *client);

// Call when the broker has accepted a connection.
void acks_begin_connection(Acks *acks, int64_t now);

// How many of the messages so far the broker may send again, up to REPEATS_REMEMBERED.
uint16_t acks_in_doubt(const Acks *acks);

void acks_note_message(Acks *acks, int64_t now);

// When a group that has messages must end, if ending it costs a sync of the journal.
int64_t acks_group_deadline(const Acks *acks);

// Call before the group's acknowledgements are written. `due_at` is when it was found to be over.
void acks_end_group(Acks *acks, int64_t due_at);

// Call after they were written. `heard_at` is when the broker was last heard.
void acks_note_written(Acks *acks, int64_t heard_at);

#endif
