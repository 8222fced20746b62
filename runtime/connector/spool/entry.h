// An entry of a spool's log: the topic's size plus one as a varint, or 0 for no topic; then the topic, and the payload.
#ifndef WEIR_CONNECTOR_SPOOL_ENTRY_H
#define WEIR_CONNECTOR_SPOOL_ENTRY_H

#include "store/log.h"

static inline bool spool_append(Log *log, Bytes topic, Bytes payload) {
  char head[VARINT_MAX_BYTES];
  size_t size = (size_t)(varint_put(head, topic.data ? topic.size + 1 : 0) - head);
  return log_append(log, (Bytes[]){{head, size}, topic, payload}, 3);
}

// Leaves the payload in `entry`.
static inline Bytes spool_take_topic(Bytes *entry) {
  uint64_t size = varint_take(entry);
  return size ? bytes_take(entry, size - 1) : (Bytes){0};
}

#endif
