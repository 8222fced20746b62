// Counts the messages that an outlet has handed to its library and that have not yet left, or been acknowledged.
//
// They may leave in any order, so they are counted in two generations. New ones join the young generation, and the
// two swap only when the old one is empty. Two swaps therefore prove that all sent before the first has left, however
// many are sent meanwhile. Any thread may settle; one thread adds, and one turns. All zeros is an empty backlog.
#ifndef WEIR_CONNECTOR_BACKLOG_H
#define WEIR_CONNECTOR_BACKLOG_H

#include <stdatomic.h>

#include "connector/connector.h"

// Two threads that count on one cache line would pass it to and fro for each message.
enum { CACHE_LINE_BYTES = 64 };

typedef struct Generation {
  atomic_size_t added;
  char before[CACHE_LINE_BYTES];
  atomic_size_t settled;
  char after[CACHE_LINE_BYTES];
} Generation;

typedef struct Backlog {
  Generation generations[2];
  atomic_size_t young;
  atomic_size_t losses;  // rises when messages may have been settled without arriving
  // For a library that settles messages once the kernel has them. Polled when the old generation is empty. It returns
  // true once the peer's kernel has every byte that had been written at the first poll. May be NULL.
  bool (*have_arrived)(void *context);
  void *context;
} Backlog;

static inline Generation *backlog_young(Backlog *backlog) {
  return &backlog->generations[atomic_load(&backlog->young)];
}

static inline void generation_add(Generation *generation) {
  atomic_store_explicit(&generation->added, atomic_load(&generation->added) + 1, memory_order_release);
}

// Counts one message in. Give the result to `backlog_settle` when it has left.
static inline Generation *backlog_add(Backlog *backlog) {
  Generation *generation = backlog_young(backlog);
  generation_add(generation);
  return generation;
}

static inline void backlog_settle(Generation *generation) { atomic_fetch_add(&generation->settled, 1); }

size_t backlog_count(Backlog *backlog);

// Swaps the generations if all that was added before the last swap has left. Returns whether it did.
bool backlog_turn(Backlog *backlog);

// Waits until all that has been added has left, or `deadline` on the steady clock has passed.
void backlog_await(Backlog *backlog, int64_t deadline);

// An outlet's `drain`, for one whose library settles messages from a thread of its own.
uint64_t backlog_drain(Outlet *outlet, int64_t deadline);

// The `drain` of an outlet whose messages move on only while its `service` is called. It stops early if `service`
// fails.
uint64_t backlog_drain_with_service(Outlet *outlet, int64_t deadline);

#endif
