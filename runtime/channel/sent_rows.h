// How many rows were in each of the latest messages that a channel has sent. An outlet counts only messages, and sends
// them in order, so this turns the messages that it still holds into rows.
#ifndef WEIR_CHANNEL_SENT_ROWS_H
#define WEIR_CHANNEL_SENT_ROWS_H

#include "base/arena.h"

enum { SENT_ROWS_MESSAGES = 8192 };  // as many as an outlet holds by default

// With all zeros, each message counts as one row.
typedef struct SentRows {
  uint32_t *counts;  // a ring
  uint64_t messages;
} SentRows;

static inline void sent_rows_init(SentRows *self, Arena *arena) {
  self->counts = ARENA_ARRAY(arena, uint32_t, SENT_ROWS_MESSAGES);
}

static inline void sent_rows_add(SentRows *self, size_t rows) {
  if (self->counts) self->counts[self->messages++ % SENT_ROWS_MESSAGES] = (uint32_t)rows;
}

// The rows in the latest `messages` messages. One that is too old to be known counts as one row.
static inline uint64_t sent_rows_in_latest(const SentRows *self, uint64_t messages) {
  uint64_t known = min_u64(min_u64(messages, self->messages), SENT_ROWS_MESSAGES), rows = messages - known;
  for (uint64_t age = 1; age <= known; age++) rows += self->counts[(self->messages - age) % SENT_ROWS_MESSAGES];
  return rows;
}

#endif
