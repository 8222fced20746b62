#include "connector/backlog.h"

#include "base/clock.h"
#include "connector/support.h"

// Long enough for a round trip on a poor link, and short enough not to hold up a stop.
#define SYNC_PATIENCE (2 * SECOND)

// Read in this order, no more can seem settled than were added.
static size_t count_of(Generation *generation) {
  size_t settled = atomic_load(&generation->settled);
  return atomic_load(&generation->added) - settled;
}

size_t backlog_count(Backlog *backlog) {
  return count_of(&backlog->generations[0]) + count_of(&backlog->generations[1]);
}

bool backlog_turn(Backlog *backlog) {
  size_t old = 1 - atomic_load(&backlog->young);
  if (count_of(&backlog->generations[old]) > 0) return false;
  atomic_store(&backlog->young, old);
  return true;
}

bool backlog_sync(Outlet *outlet, Fault *fault) {
  int64_t deadline = clock_steady() + SYNC_PATIENCE;
  for (int turns = 0; turns < 2;) {
    if (backlog_turn(outlet->backlog)) {
      turns++;
    } else if (!nap_before(deadline)) {
      return fault_set(fault, REASON_UNDELIVERED, "%zu messages have not reached their peer; a `spool` would keep them",
                       backlog_count(outlet->backlog));
    }
  }
  return true;
}

uint64_t backlog_drain(Outlet *outlet, int64_t deadline) {
  while (backlog_count(outlet->backlog) > 0 && nap_before(deadline)) continue;
  return backlog_count(outlet->backlog);
}
