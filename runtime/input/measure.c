#include "input/measure.h"

static void init(Step *step, const StepSetup *setup) {
  ((Measure *)step)->longest = ARENA_ARRAY(setup->arena, size_t, step->schema->count);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  size_t *longest = ((Measure *)step)->longest;
  for (size_t f = 0; f < step->schema->count; f++) {
    const Field *field = &step->schema->fields[f];
    for (size_t i = 0; field->type == TYPE_STRING && i < count; i++) {
      longest[f] = max_size(longest[f], field_text(field, rows[i]).size);
    }
  }
}

const StepKind measure_step = {.name = "measure", .bytes = sizeof(Measure), .init = init, .push = push};
