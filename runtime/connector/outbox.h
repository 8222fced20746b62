// The messages that an outlet has taken and its peer has not, oldest first, in fixed memory. It counts them in a
// backlog. Each lies whole in a ring of bytes and never moves, so one may be sent while others are added. It has no
// lock of its own.
#ifndef WEIR_CONNECTOR_OUTBOX_H
#define WEIR_CONNECTOR_OUTBOX_H

#include "connector/backlog.h"

typedef struct OutboxEntry {
  Bytes payload;
  Generation *generation;
} OutboxEntry;

typedef struct Outbox {
  Backlog backlog;
  char *bytes;
  size_t capacity;
  OutboxEntry *entries;  // a ring too
  size_t first, count;
} Outbox;

enum { OUTBOX_MESSAGES = 8192 };

// It has room for the largest batch that a sink makes under that setup's limit on messages.
void outbox_init(Outbox *outbox, const ConnectorSetup *setup);

// Adds `payload` and `suffix` as one message. DELIVERY_REFUSED, with a fault, if it would not fit an empty outbox.
Delivery outbox_add(Outbox *outbox, Bytes payload, Bytes suffix, Fault *fault);

// `index` is below `count`; the oldest has 0.
static inline Bytes outbox_at(const Outbox *outbox, size_t index) {
  return outbox->entries[(outbox->first + index) % OUTBOX_MESSAGES].payload;
}

// Settles the oldest message, and frees its room.
void outbox_remove_oldest(Outbox *outbox);

#endif
