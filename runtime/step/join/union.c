// :union emits the rows of two streams as one timeline.
#include "step/join/merge.h"

typedef struct Union {
  Merge merge;
  Transfer fields[2];  // by side, to the output
} Union;

static void drain(Merge *merge) {
  for (size_t port = 0; (port = merge_next(merge)) != NEITHER;) {
    RowRing *ring = &merge->sides[port].ring;
    transfer_apply(&((Union *)merge)->fields[port], row_ring_oldest(ring)->row, step_row(&merge->step));
    row_ring_drop_oldest(ring);
    step_emit(&merge->step);
  }
}

static void init(Step *step, const StepSetup *setup) {
  Union *self = (Union *)step;
  merge_init(&self->merge, setup, LEFT, drain);
  for (size_t port = LEFT; port <= RIGHT; port++) {
    Transfer *transfer = &self->fields[port];
    transfer_init(transfer, setup->arena, step->schema->count);
    projection_add_time(&transfer->alike);
    for (const Field *to = step->schema->fields; to < step->schema->fields + step->schema->count; to++) {
      transfer_add(transfer, schema_find(step->inputs[port].schema, to->name), to);
    }
  }
  step_makes_rows(step, setup->arena);
}

const StepKind union_step = {
    .name = "union", .bytes = sizeof(Union), .init = init, .persist = merge_persist, MERGE_CALLBACKS};
