// Finds the messages that a broker delivers twice.
//
// After a lost connection it sends again each QoS 1 message whose acknowledgement it has not got. And with version 5 it
// sends a copy of a message for each filter that matches, one right after the other. All zeros knows of no message.
#ifndef WEIR_CONNECTOR_MQTT_REPEATS_H
#define WEIR_CONNECTOR_MQTT_REPEATS_H

#include "base/archive.h"

// Twice as many as a broker may leave unacknowledged.
enum { REPEATS_REMEMBERED = 2048, REPEATS_MAX_COPIES = 16 };

typedef struct Repeats {
  uint64_t recent[REPEATS_REMEMBERED];  // a ring of QoS 1 messages: the packet id in the low 16 bits, the hash above
  uint64_t count;
  uint64_t last_hash;                   // of the last message with an identifier of its filter
  uint32_t copies[REPEATS_MAX_COPIES];  // the identifiers with which that has come
  size_t copy_count;
} Repeats;

uint64_t repeats_hash(Bytes topic, Bytes payload);

void repeats_remember(Repeats *repeats, uint16_t id, uint64_t hash);

// Whether the last message with this id is the same, and is among the last `in_doubt` that were remembered.
bool repeats_has(const Repeats *repeats, uint16_t id, uint64_t hash, size_t in_doubt);

// Whether this is the last message again, for another filter.
bool repeats_is_copy(Repeats *repeats, uint64_t hash, uint32_t identifier);

void repeats_persist(Repeats *repeats, Archive *archive, bool omits_last);

#endif
