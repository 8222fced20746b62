// Where the partitions of a topic end, as their brokers have lately said.
//
// librdkafka reports once that a partition has been read to its end, and not whether that still holds. After an outage
// or a pause it may not. So the client's thread asks twice a second, and an answer counts only while it is fresh.
#ifndef WEIR_CONNECTOR_KAFKA_ENDS_H
#define WEIR_CONNECTOR_KAFKA_ENDS_H

#include "connector/kafka/client.h"

typedef struct PartitionEnd {
  int32_t partition;
  _Atomic int64_t offset;  // after its last message
  atomic_bool needs_prod;
} PartitionEnd;

typedef struct Ends {
  PartitionEnd *items;
  atomic_size_t answered;       // how many of them the last answer covered
  _Atomic int64_t fresh_until;  // on the steady clock
  // The thread's own:
  int64_t next_question;  // on the steady clock
  int64_t round_trip;
  unsigned failures;  // in a row
} Ends;

// Whether the brokers have lately said where this partition ends.
static inline bool ends_are_known(Ends *ends, size_t index) {
  return index < atomic_load(&ends->answered) && clock_steady() < atomic_load(&ends->fresh_until);
}

// On the client's thread: asks about the first `count` partitions if that is due, and prods the brokers that need it.
// Returns when it is next due.
int64_t ends_tend(Ends *ends, size_t count, KafkaClient *client);

#endif
