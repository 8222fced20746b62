#include "connector/backlog.h"

#include "base/clock.h"
#include "connector/support.h"

// `settled` is read before `added`, so that the difference is never negative.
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
  if (backlog->have_arrived && !backlog->have_arrived(backlog->context)) return false;
  atomic_store(&backlog->young, old);
  return true;
}

void backlog_await(Backlog *backlog, int64_t deadline) {
  for (int turns = 0; turns < 2;) {
    if (backlog_turn(backlog)) {
      turns++;
    } else if (!nap_before(deadline)) {
      return;
    }
  }
}

uint64_t backlog_drain(Outlet *outlet, int64_t deadline) {
  while (backlog_count(outlet->backlog) > 0 && nap_before(deadline)) continue;
  return backlog_count(outlet->backlog);
}

uint64_t backlog_drain_with_service(Outlet *outlet, int64_t deadline) {
  while (outlet->service(outlet, &(Fault){0}) && backlog_count(outlet->backlog) > 0 && nap_before(deadline)) continue;
  return backlog_count(outlet->backlog);
}
