#include "step/join/merge.h"

#include "step/join/static_table.h"

void merge_init(Merge *merge, const StepSetup *setup, size_t first, void (*drain)(Merge *merge)) {
  static const char *const gauges[] = {"left_rows", "right_rows"};
  const Plan *pacing = plan_get(setup->plan, "pacing");
  size_t capacity = plan_size(setup->plan, "max_rows");
  merge->first = first;
  merge->drain = drain;
  merge->sides[!first].loses_ties = plan_flag(pacing, "waits_for_ties");
  for (size_t port = LEFT; port <= RIGHT; port++) {
    MergeSide *side = &merge->sides[port];
    row_ring_init(&side->ring, setup->arena, merge->step.inputs[port].schema, capacity);
    side->bound = plan_flag(setup->plan, "waits") ? TIME_MIN : 0;  // rows without time all have 0
    side->reserve = plan_size(&plan_get(pacing, "sides")->items[port], "reserve");
    side->is_one_by_one = plan_flag(&plan_get(pacing, "sides")->items[port], "is_one_by_one");
    step_gauge(&merge->step, gauges[port], &side->ring.count, capacity);
  }
}

static void drain_and_advance(Merge *merge) {
  merge->drain(merge);
  if (!merge_has_ended(merge)) step_advance(&merge->step, merge_now(merge));
}

// Whether the other input's progress could free room on this side. It is never true of both.
static bool leads(const Merge *merge, size_t port) {
  const MergeSide *side = &merge->sides[port];
  return !merge->step.inputs[!port].ended && (merge_has_waiting(side) || merge->sides[!port].bound < side->bound);
}

static void reject_for_room(Merge *merge, size_t port, const Word *row) {
  static const char *const names[] = {"left", "right"};
  Fault fault;
  const char *cause = leads(merge, port) ? ", as the other side lags and this one could not be paused in time" : "";
  fault_set(&fault, REASON_MAX_ROWS, "the %s side is full%s: raise `max_rows` (now %zu)", names[port], cause,
            merge->sides[port].ring.capacity);
  step_reject(&merge->step, port, row, &fault);
}

void merge_push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Merge *merge = (Merge *)step;
  MergeSide *side = &merge->sides[port];
  for (size_t i = 0; i < count; i++) {
    if (row_time(rows[i]) < side->bound) {
      step_reject_as_late(step, port, rows[i]);
      continue;
    }
    side->bound = row_time(rows[i]);
    if (side->ring.count == side->ring.capacity) merge->drain(merge);
    if (side->ring.count < side->ring.capacity) {
      row_ring_add(&side->ring, rows[i]);
    } else {
      reject_for_room(merge, port, rows[i]);
    }
  }
  drain_and_advance(merge);
}

void merge_advance(Step *step, size_t port, int64_t watermark) {
  Merge *merge = (Merge *)step;
  if (watermark <= merge->sides[port].bound) return;
  merge->sides[port].bound = watermark;
  drain_and_advance(merge);
}

void merge_finish(Step *step, size_t port) { drain_and_advance((Merge *)step); }

static bool has_repeats_above(const Step *step) {
  while (step->input_count && !table_join_repeats_rows(step)) step = step->inputs[LEFT].from;
  return step->input_count > 0;
}

size_t merge_room(const Step *step, size_t port) {
  const Merge *merge = (const Merge *)step;
  const MergeSide *side = &merge->sides[port];
  bool has_repeats = has_repeats_above(step->inputs[port].from);
  size_t room = side->ring.capacity - side->ring.count;
  room -= min_size(room, has_repeats ? side->ring.capacity / 2 : side->reserve);
  // A full side that nothing can empty takes one more row, to reject it.
  if (room == 0) return leads(merge, port) ? 0 : 1;
  return side->is_one_by_one || has_repeats ? 1 : room;
}

void merge_persist(Step *step, Archive *archive) {
  for (MergeSide *side = ((Merge *)step)->sides, *end = side + 2; side < end; side++) {
    archive_i64(archive, &side->bound);
    row_ring_persist(&side->ring, side->bound, archive);
  }
}
