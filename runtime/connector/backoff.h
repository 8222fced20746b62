// When to try again after a failure: soon at first, then ever less often. All zeros means "now".
#ifndef WEIR_CONNECTOR_BACKOFF_H
#define WEIR_CONNECTOR_BACKOFF_H

#include "base/bytes.h"
#include "base/clock.h"

#define BACKOFF_FIRST (100 * MILLISECOND)

typedef struct Backoff {
  int64_t due_at;  // on the steady clock
  int64_t delay;   // the last one; 0 after a success
} Backoff;

// Doubles the delay, up to `longest`.
static inline void backoff_fail(Backoff *backoff, int64_t longest) {
  backoff->delay = min_i64(max_i64(2 * backoff->delay, BACKOFF_FIRST), longest);
  backoff->due_at = clock_steady() + backoff->delay;
}

static inline bool backoff_is_due(const Backoff *backoff) { return clock_steady() >= backoff->due_at; }

#endif
