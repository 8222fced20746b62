// :union emits the rows of two streams in one order of time.
#include "step/join/interleave.h"

typedef struct Union {
  Interleave both;
  Transfer fields[2];  // by side, to the output
  Word *ordered_row;   // room for an input row and its order; NULL unless ties keep the order of their messages
} Union;

static inline void emit_oldest(Interleave *both, size_t port) {
  RowQueue *queue = &both->sides[port].queue;
  transfer_apply(&((Union *)both)->fields[port], row_queue_oldest(queue)->row, step_row(&both->step));
  side_drop_oldest(&both->sides[port]);
  step_emit(&both->step);
}

static void drain(Interleave *both) {
  for (size_t port = 0; (port = interleave_next(both)) != NEITHER;) emit_oldest(both, port);
}

static int64_t first_order(const Side *side) {
  return row_order(side->queue.schema, interleave_first_waiting(side)->row);
}

// Emits rows of equal time in the order of their messages. Each row is flushed alone, with `host->order` set, so that a
// union further down can read its order.
static void drain_in_order(Interleave *both) {
  StepHost *host = both->step.host;
  int64_t pushed = host->order;
  for (size_t port = 0; (port = interleave_next(both)) != NEITHER;) {
    const Side *other = &both->sides[!port];
    int64_t time = row_time(interleave_first_waiting(&both->sides[port])->row);
    bool is_tied = interleave_has_waiting(other) && row_time(interleave_first_waiting(other)->row) == time;
    if (is_tied && first_order(other) < first_order(&both->sides[port])) port = !port;
    host->order = first_order(&both->sides[port]);
    emit_oldest(both, port);
    step_flush(&both->step);
  }
  host->order = pushed;
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Word *ordered = ((Union *)step)->ordered_row;
  if (!ordered) {
    interleave_push(step, port, rows, count);
    return;
  }
  size_t words = schema_as_seen(step->inputs[port].schema)->words;
  for (size_t i = 0; i < count; i++) {
    words_copy(ordered, rows[i], words);
    ordered[words].integer = step->host->order;
    interleave_push(step, port, (const Word *[]){ordered}, 1);
  }
}

static void init_sides(Union *self, const StepSetup *setup) {
  StepInput *inputs = self->both.step.inputs;
  if (!plan_flag(setup->plan, "keeps_order")) {
    interleave_init(&self->both, setup, LEFT, drain);
    return;
  }
  for (size_t port = LEFT; port <= RIGHT; port++)
    inputs[port].schema = schema_with_order(setup->arena, inputs[port].schema);
  self->ordered_row =
      ARENA_ARRAY(setup->arena, Word, max_size(inputs[LEFT].schema->words, inputs[RIGHT].schema->words));
  interleave_init(&self->both, setup, LEFT, drain_in_order);
  self->both.sides[LEFT].loses_ties = self->both.sides[RIGHT].loses_ties = true;
}

static void init(Step *step, const StepSetup *setup) {
  Union *self = (Union *)step;
  init_sides(self, setup);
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
                             .push = push,
                             .advance = interleave_advance,
                             .finish = interleave_finish,
                             .room = interleave_room,
                             .close = interleave_close};
