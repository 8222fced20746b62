// :select keeps, orders and renames fields.
#include "step/row/columns.h"
#include "step/step.h"

typedef struct Select {
  Step step;
  Projection chosen;
} Select;

static void init(Step *step, const StepSetup *setup) {
  Projection *chosen = &((Select *)step)->chosen;
  const Plan *from = plan_get(setup->plan, "from");
  projection_init(chosen, setup->arena, from->count);
  projection_add_time(chosen);
  for (size_t i = 0; i < from->count; i++) {
    projection_add(chosen, schema_find(step->inputs[0].schema, from->items[i].text.data), &step->schema->fields[i]);
  }
  step_makes_rows(step, setup->arena);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  for (size_t at = 0; at < count; at += step->made_capacity) {
    step->made_count = min_size(count - at, step->made_capacity);
    columns_copy(&((Select *)step)->chosen, rows + at, step->made, step->made_count);
    step_flush(step);
  }
}

const StepKind select_step = {.name = "select", .bytes = sizeof(Select), .init = init, .push = push};
