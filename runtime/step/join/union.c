// :union emits the rows of two streams in one order of time.
#include "step/join/interleave.h"

typedef struct Union {
  Interleave both;
  Transfer fields[2];  // by side, to the output
} Union;

static void drain(Interleave *both) {
  for (size_t port = 0; (port = interleave_next(both)) != NEITHER;) {
    RowQueue *queue = &both->sides[port].queue;
    transfer_apply(&((Union *)both)->fields[port], row_queue_oldest(queue)->row, step_row(&both->step));
    side_drop_oldest(&both->sides[port]);
    step_emit(&both->step);
  }
}

static void init(Step *step, const StepSetup *setup) {
  Union *self = (Union *)step;
  interleave_init(&self->both, setup, LEFT, drain);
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

const StepKind union_step = {.name = "union",
                             .bytes = sizeof(Union),
                             .init = init,
                             .persist = interleave_persist,
                             .restart = interleave_restart,
                             INTERLEAVE_CALLBACKS};
