// How a connector's own thread reaches the loop: with news, lines for the console, or a failure.
//
// Any thread may post; only the loop takes. All inboxes wake it through one descriptor, as each one that it sleeps on
// adds to the delay of every message.
#ifndef WEIR_CONNECTOR_INBOX_H
#define WEIR_CONNECTOR_INBOX_H

#include <pthread.h>
#include <stdatomic.h>

#include "connector/connector.h"

// News is a set of bits. Each connector defines its own bits above NEWS_ANY.
enum { NEWS_ANY = 1 };

enum { INBOX_LINES = 4, INBOX_LINE_BYTES = 384 };

typedef struct Inbox {
  int wake_descriptor;
  atomic_uint news;
  atomic_bool is_awaited;
  pthread_mutex_t lock;
  char lines[INBOX_LINES][INBOX_LINE_BYTES];
  size_t line_count;
  Fault failure;
} Inbox;

void inbox_init(Inbox *inbox, const Transports *transports);

// Prevents a sleep while news is pending: only the first news wakes the loop, and an earlier sleep may have consumed
// that wake-up.
static inline void inbox_watch(Inbox *inbox, Watch *watch) {
  if (atomic_load(&inbox->news)) watch_until(watch, 0);
}

void inbox_post(Inbox *inbox, unsigned news);

// If the loop is too busy to keep up, the newest line replaces the one before it.
void inbox_say(Inbox *inbox, const char *format, ...) PRINTF_LIKE(2, 3);

// Ends the run. The first failure is the one that is reported.
void inbox_fail(Inbox *inbox, const char *format, ...) PRINTF_LIKE(2, 3);

// For what happens too often to post each time, such as room in a queue. The loop calls `inbox_await`, checks its
// condition once more, and sleeps. The other thread changes the condition, and then calls `inbox_nudge`.
static inline void inbox_await(Inbox *inbox) { atomic_store(&inbox->is_awaited, true); }

static inline void inbox_nudge(Inbox *inbox) {
  if (atomic_load(&inbox->is_awaited) && atomic_exchange(&inbox->is_awaited, false)) inbox_post(inbox, NEWS_ANY);
}

// Prints the queued lines, and returns the news since the last call.
unsigned inbox_take(Inbox *inbox, const Console *console);

// Like `inbox_take`, but returns whether the run can go on. A failure is reported again by every later call.
bool inbox_check(Inbox *inbox, const Console *console, Fault *fault);

#endif
