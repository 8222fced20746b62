// :derive adds or replaces fields with a function's results.
//
// A step that adds fields keeps its input as a prefix of its output. So in a chain of such steps only the first copies
// the row, into room for the chain's widest row, and the others append their fields in place. lua/weir/plan.lua finds
// those chains.
#include "step/row/columns.h"
#include "step/step.h"

typedef struct Derive {
  Step step;
  Function *function;
  bool fills;            // the function writes to `out` instead of returning its result
  const Field **fields;  // the output fields that the function sets
  size_t field_count;
  Projection others;
} Derive;

static bool is_derived(const Derive *derive, const Field *field) {
  for (size_t i = 0; i < derive->field_count; i++) {
    if (derive->fields[i] == field) return true;
  }
  return false;
}

static void init_copying(Derive *derive, const StepSetup *setup) {
  Step *step = &derive->step;
  const Schema *input = step->inputs[0].schema, *output = step->schema;
  projection_init(&derive->others, setup->arena, input->count);
  projection_add_time(&derive->others);
  for (size_t i = 0; i < input->count; i++) {
    if (!is_derived(derive, &output->fields[i])) projection_add(&derive->others, &input->fields[i], &output->fields[i]);
  }
  // `step_makes_rows` takes the width of its rows from the step's schema.
  const Plan *widest = plan_get(setup->plan, "widest_fields");
  if (widest->count) step->schema = schema_from_plan(setup->arena, widest);
  step_makes_rows(step, setup->arena);
  step->schema = output;
}

static void init(Step *step, const StepSetup *setup) {
  Derive *derive = (Derive *)step;
  const Plan *names = plan_get(setup->plan, "names");
  derive->function = functions_get(setup->functions, setup->plan, "fn");
  derive->fills = !plan_has(setup->plan, "field");
  derive->field_count = derive->fills ? names->count : 1;
  derive->fields = ARENA_ARRAY(setup->arena, const Field *, derive->field_count);
  for (size_t i = 0; i < derive->field_count; i++) {
    const char *name = derive->fills ? names->items[i].text.data : plan_text(setup->plan, "field");
    derive->fields[i] = schema_find(step->schema, name);
  }
  if (!plan_flag(setup->plan, "is_in_place")) init_copying(derive, setup);
}

// Returns how many rows came before the first that failed.
static size_t call(const Derive *derive, const Word *const *rows, size_t count, Word *const *targets, Fault *fault) {
  Function *function = derive->function;
  return derive->fills ? function->fill(function, rows, count, derive->fields, targets, fault)
                       : function->compute(function, rows, count, derive->fields[0], targets, fault);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Derive *derive = (Derive *)step;
  bool is_in_place = !step->made;
  Fault fault;
  for (size_t at = 0; at < count;) {
    size_t wanted = is_in_place ? count - at : min_size(count - at, step->made_capacity);
    size_t done = call(derive, rows + at, wanted, is_in_place ? (Word *const *)(rows + at) : step->made, &fault);
    if (is_in_place) {
      step_forward(step, rows + at, done);
    } else {
      columns_copy(&derive->others, rows + at, step->made, done);
      step->made_count = done;
      step_flush(step);
    }
    at += done;
    if (done < wanted) step_reject(step, port, rows[at++], &fault);
  }
}

const StepKind derive_step = {.name = "derive", .bytes = sizeof(Derive), .init = init, .push = push};
