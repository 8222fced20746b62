#include "connector/support.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"

static void copy_plan(Arena *arena, Plan *copy, const Plan *plan) {
  *copy = *plan;
  if (plan->key) copy->key = arena_text(arena, bytes_of(plan->key));
  if (plan->text.data) copy->text.data = arena_text(arena, plan->text);
  if (plan->count == 0) return;
  Plan *items = ARENA_ARRAY(arena, Plan, plan->count);
  for (size_t i = 0; i < plan->count; i++) copy_plan(arena, &items[i], &plan->items[i]);
  copy->items = items;
}

ConnectorSetup setup_keep(const ConnectorSetup *setup) {
  Plan *plan = ARENA_NEW(setup->arena, Plan);
  copy_plan(setup->arena, plan, setup->plan);
  ConnectorSetup kept = *setup;
  kept.plan = plan;
  kept.arena = NULL;
  return kept;
}

Receipt refuse_oversize(Fault *fault, uint64_t size, size_t limit) {
  fault_set(fault, REASON_MALFORMED, "a message of %" PRIu64 " bytes is over the limit of %s; raise `message` in %s",
            size, size_text(limit).text, "weir.limits");
  return RECEIPT_REFUSED;
}

bool nap_before(int64_t deadline) {
  if (clock_steady() >= deadline) return false;
  nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
  return true;
}
