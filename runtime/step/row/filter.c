// :filter keeps the rows that a function passes. It copies no rows.
#include "step/step.h"

typedef struct Filter {
  Step step;
  Function *predicate;
} Filter;

static void init(Step *step, const StepSetup *setup) {
  ((Filter *)step)->predicate = functions_get(setup->functions, setup->plan, "fn");
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Function *predicate = ((Filter *)step)->predicate;
  const Word *kept[BATCH_ROWS];
  bool passed[BATCH_ROWS];
  Fault fault;
  for (size_t at = 0; at < count; at++) {
    size_t tested = predicate->test(predicate, rows + at, count - at, passed, &fault), kept_count = 0;
    for (size_t i = 0; i < tested; i++) {
      kept[kept_count] = rows[at + i];
      kept_count += passed[i];
    }
    step_forward(step, kept, kept_count);
    at += tested;
    if (at < count) step_reject(step, port, rows[at], &fault);
  }
}

const StepKind filter_step = {.name = "filter", .bytes = sizeof(Filter), .init = init, .push = push};
