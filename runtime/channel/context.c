#include "channel/context.h"

#include <limits.h>
#include <sys/eventfd.h>

#define STOP_GRACE SECOND

bool context_fail(Context *context, const char *at, const Fault *fault) {
  if (context->has_failed) return false;
  context->has_failed = true;
  context->failure = *fault;
  return fault_prefix(&context->failure, "%s: ", at);
}

int64_t context_stop_deadline(Context *context) {
  Surroundings *around = context->around;
  if (!atomic_load_explicit(&around->stop_asked, memory_order_relaxed)) return TIME_MAX;
  if (!around->stop_seen_at) around->stop_seen_at = clock_steady();
  return around->stop_seen_at + STOP_GRACE;
}

bool context_is_overdue(Context *context) {
  int64_t deadline = context_stop_deadline(context);
  bool is_overdue = deadline != TIME_MAX && clock_steady() >= deadline;
  const Journal *journal = context->around->journal;
  context->was_cut_short |= is_overdue;
  context->is_abandoned |= is_overdue && journal && (journal->trace || journal_can_make_up(journal));
  return is_overdue;
}

int watch_timeout(const Watch *watch) {
  if (watch->deadline == TIME_MAX) return -1;
  int64_t wait = max_i64(time_subtract(watch->deadline, clock_steady()), 0);
  return (int)min_i64(time_add(wait, MILLISECOND - 1) / MILLISECOND, INT_MAX);
}

void context_sleep(Context *context, Watch *watch) {
  size_t wake = watch->count;
  watch_descriptor(watch, context->around->wake_descriptor, POLLIN);
  // An interrupted poll only wakes the caller early.
  if (poll(watch->descriptors, watch->count, watch_timeout(watch)) < 0) return;
  eventfd_t count = 0;
  if (wake == watch->count || watch->descriptors[wake].revents) eventfd_read(context->around->wake_descriptor, &count);
}

void context_await_peer(Context *context, Watch *watch) {
  const Surroundings *around = context->around;
  if (!around->on_wait) {
    context_sleep(context, watch);
    return;
  }
  watch_descriptor(watch, around->wake_descriptor, POLLIN);
  around->on_wait(around->owner, watch);
  eventfd_read(around->wake_descriptor, &(eventfd_t){0});
}
