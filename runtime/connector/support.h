// Small things that several connectors need.
#ifndef WEIR_CONNECTOR_SUPPORT_H
#define WEIR_CONNECTOR_SUPPORT_H

#include "base/checksum.h"
#include "base/thread.h"
#include "connector/connector.h"

// Sizes in recordings and spools. They lie in memory as they do on disk: little-endian, at any alignment.
static inline uint32_t u32_at(const char *at) {
  uint32_t value = 0;
  memcpy(&value, at, sizeof value);
  return value;
}

static inline void buffer_append_u32(Buffer *buffer, uint32_t value) {
  buffer_append(buffer, (Bytes){(const char *)&value, sizeof value});
}

// Appends a part: its size, then its bytes.
static inline void buffer_append_part(Buffer *buffer, Bytes part) {
  buffer_append_u32(buffer, (uint32_t)part.size);
  buffer_append(buffer, part);
}

// Takes such a part from the front of `rest`. Returns false if `rest` does not start with a whole one.
static inline bool bytes_take_part(Bytes *rest, Bytes *part) {
  if (rest->size < sizeof(uint32_t) || u32_at(rest->data) > rest->size - sizeof(uint32_t)) return false;
  *part = (Bytes){rest->data + sizeof(uint32_t), u32_at(rest->data)};
  *rest = (Bytes){part->data + part->size, rest->size - sizeof(uint32_t) - part->size};
  return true;
}

static inline void buffer_drop_front(Buffer *buffer, size_t size) {
  memmove(buffer->data, buffer->data + size, buffer->size - size);
  buffer->size -= size;
}

// A copy of `setup`, and of its plan, that lives as long as the connector.
ConnectorSetup setup_keep(const ConnectorSetup *setup);

// Refuses a message of `size` bytes, naming the limit that would admit it.
Receipt refuse_oversize(Fault *fault, uint64_t size, size_t limit);

// Sleeps for a moment, unless `deadline` on the steady clock has passed. Returns whether it slept.
bool nap_before(int64_t deadline);

#endif
