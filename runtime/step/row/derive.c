// :derive adds or replaces one field with a function's result.
#include "step/row/columns.h"
#include "step/step.h"

typedef struct Derive {
  Step step;
  Function *function;
  const Field *field;  // in the output
  Projection others;
} Derive;

static void init(Step *step, const StepSetup *setup) {
  Derive *derive = (Derive *)step;
  const Schema *input = step->inputs[0].schema;
  derive->function = functions_get(setup->functions, setup->plan, "fn");
  derive->field = schema_find(step->schema, plan_text(setup->plan, "field"));
  projection_init(&derive->others, setup->arena, input->count);
  projection_add_time(&derive->others);
  for (size_t i = 0; i < input->count; i++) {
    const Field *to = &step->schema->fields[i];
    if (to != derive->field) projection_add(&derive->others, &input->fields[i], to);
  }
  step_makes_rows(step, setup->arena);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Derive *derive = (Derive *)step;
  Fault fault;
  for (size_t at = 0; at < count;) {
    size_t wanted = min_size(count - at, step->made_capacity);
    size_t made = derive->function->compute(derive->function, rows + at, wanted, derive->field, step->made, &fault);
    columns_copy(&derive->others, rows + at, step->made, made);
    step->made_count = made;
    step_flush(step);
    at += made;
    if (made < wanted) step_reject(step, port, rows[at++], &fault);
  }
}

const StepKind derive_step = {.name = "derive", .bytes = sizeof(Derive), .init = init, .push = push};
