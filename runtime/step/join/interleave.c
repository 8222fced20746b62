#include "step/join/interleave.h"

#include "step/join/static_table.h"

// A side's bound before its first row. In streams without time, every row has the time 0.
static int64_t first_bound(const Step *step) { return step->waits ? TIME_MIN : 0; }

void interleave_init(Interleave *both, const StepSetup *setup, size_t first, void (*drain)(Interleave *both)) {
  const Plan *pacing = plan_get(setup->plan, "pacing");
  both->first = first;
  both->drain = drain;
  both->sides[!first].loses_ties = plan_flag(pacing, "waits_for_ties");
  for (size_t port = LEFT; port <= RIGHT; port++) {
    Side *side = &both->sides[port];
    side_init(side, &both->step, port, setup->arena);
    side->bound = first_bound(&both->step);
    side->nearest_table_join = table_join_at_or_above(both->step.inputs[port].from);
    side->reserve = plan_size(&plan_get(pacing, "sides")->items[port], "reserve");
    side->is_one_by_one = plan_flag(&plan_get(pacing, "sides")->items[port], "is_one_by_one");
  }
}

size_t interleave_fetch(Side *side, const JoinKey *key, const KeyTable *table, KeyId *ids) {
  size_t count = min_size(side->queue.count - side->held, FETCHED_ROWS);
  if (count < 2) return 0;
  const Word *rows[FETCHED_ROWS];
  for (size_t i = 0; i < count; i++) rows[i] = row_queue_at(&side->queue, side->held + i)->row;
  join_key_find_all(key, table, rows, count, ids);
  side->fetched = count - 1;
  return count;
}

static void drain_and_advance(Interleave *both) {
  both->drain(both);
  if (!interleave_has_ended(both)) step_advance(&both->step, interleave_now(both));
}

// Whether this side is ahead of the other, so that more input on the other side could free room on this one. It is
// never true of both sides.
static bool leads(const Interleave *both, size_t port) {
  const Side *side = &both->sides[port];
  return !both->step.inputs[!port].ended && (interleave_has_waiting(side) || both->sides[!port].bound < side->bound);
}

static void reject_for_room(Interleave *both, size_t port, const Word *row) {
  static const char *const names[] = {"left", "right"};
  Fault fault;
  const char *cause = leads(both, port) ? ", as the other side lags and this one could not be paused in time" : "";
  const Side *side = &both->sides[port];
  fault_set(&fault, REASON_MAX_ROWS, "the %s side is full%s%s: raise `max_rows` (now %zu)", names[port],
            side->can_spill ? ", and its file has no room for more" : "", cause, side->queue.capacity);
  step_reject(&both->step, port, row, &fault);
}

void interleave_push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Interleave *both = (Interleave *)step;
  Side *side = &both->sides[port];
  for (size_t i = 0; i < count; i++) {
    if (row_time(rows[i]) < side->bound) {
      step_reject_as_late(step, port, rows[i]);
      continue;
    }
    side->bound = row_time(rows[i]);
    if (side->queue.count == side->queue.capacity) both->drain(both);
    QueuedRow *added = side_add(side);
    if (added) {
      words_copy(added->row, rows[i], side->queue.schema->words);
    } else {
      reject_for_room(both, port, rows[i]);
    }
  }
  drain_and_advance(both);
}

void interleave_advance(Step *step, size_t port, int64_t watermark) {
  Interleave *both = (Interleave *)step;
  if (watermark <= both->sides[port].bound) return;
  both->sides[port].bound = watermark;
  drain_and_advance(both);
}

void interleave_finish(Step *step, size_t port) { drain_and_advance((Interleave *)step); }

void interleave_restart(Step *step, size_t port) {
  step_empty(step, false);
  for (size_t i = LEFT; i <= RIGHT; i++) ((Interleave *)step)->sides[i].bound = first_bound(step);
  step->inputs[!port].watermark = TIME_MIN;
}

void interleave_close(Step *step) {
  for (size_t port = LEFT; port <= RIGHT; port++) spill_close(&((Interleave *)step)->sides[port].spill);
}

static bool has_repeats_above(const Step *step) {
  while (step && !table_join_repeats_rows(step)) step = table_join_at_or_above(step->inputs[LEFT].from);
  return step;
}

size_t interleave_room(const Step *step, size_t port) {
  const Interleave *both = (const Interleave *)step;
  const Side *side = &both->sides[port];
  bool has_repeats = has_repeats_above(side->nearest_table_join);
  size_t room = side->queue.capacity - side->queue.count;
  room -= min_size(room, has_repeats ? side->queue.capacity / 2 : side->reserve);
  // If waiting for the other side cannot make room, pausing the source would stall the run. So a full side then takes
  // one more row, which goes to its spill file or is rejected.
  if (room == 0) return leads(both, port) ? 0 : 1;
  return side->is_one_by_one || has_repeats ? 1 : room;
}

void interleave_persist(Step *step, Archive *archive) {
  side_persist(&((Interleave *)step)->sides[LEFT], "left", archive);
  side_persist(&((Interleave *)step)->sides[RIGHT], "right", archive);
}
