#include "connector/outbox.h"

#include <assert.h>

// A batch is sent once it has passed the limit on messages, so it is longer than that by its last record.
enum { LAST_RECORD_BYTES = 256 * 1024 };

void outbox_init(Outbox *outbox, const ConnectorSetup *setup) {
  Buffer ring = arena_buffer(setup->arena, (uint64_t)setup->message_limit + LAST_RECORD_BYTES);
  outbox->bytes = ring.data;
  outbox->capacity = ring.capacity;
  outbox->entries = ARENA_ARRAY(setup->arena, OutboxEntry, OUTBOX_MESSAGES);
}

// Where a message of that size can go, or NULL. The newest message always ends short of the oldest, so that their order
// in memory tells whether the ring has wrapped.
static char *room_for(const Outbox *outbox, size_t size) {
  if (outbox->count == 0) return outbox->bytes;
  Bytes newest = outbox_at(outbox, outbox->count - 1);
  size_t start = (size_t)(outbox_at(outbox, 0).data - outbox->bytes);
  size_t end = (size_t)(newest.data - outbox->bytes) + newest.size;
  if (end < start) return end + size < start ? outbox->bytes + end : NULL;
  if (size <= outbox->capacity - end) return outbox->bytes + end;
  return size < start ? outbox->bytes : NULL;
}

Delivery outbox_add(Outbox *outbox, Bytes payload, Bytes suffix, Fault *fault) {
  size_t size = payload.size + suffix.size;
  if (size > outbox->capacity) {
    fault_set(fault, REASON_UNDELIVERED, "a message of %zu bytes is too large to queue; raise `message` in weir.limits",
              size);
    return DELIVERY_REFUSED;
  }
  Buffer room = {.data = outbox->count < OUTBOX_MESSAGES ? room_for(outbox, size) : NULL, .capacity = size};
  if (!room.data) return DELIVERY_FULL;
  buffer_append(&room, payload);
  buffer_append(&room, suffix);
  outbox->entries[(outbox->first + outbox->count++) % OUTBOX_MESSAGES] =
      (OutboxEntry){buffer_bytes(&room), backlog_add(&outbox->backlog)};
  return DELIVERY_SENT;
}

void outbox_remove_oldest(Outbox *outbox) {
  assert(outbox->count > 0);
  backlog_settle(outbox->entries[outbox->first].generation);
  outbox->first = (outbox->first + 1) % OUTBOX_MESSAGES;
  outbox->count--;
}
