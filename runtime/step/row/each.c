// :each hands every row to a function, and ends its branch.
#include "step/step.h"

typedef struct Each {
  Step step;
  Function *handler;
} Each;

static void init(Step *step, const StepSetup *setup) {
  ((Each *)step)->handler = functions_get(setup->functions, setup->plan, "fn");
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Function *handler = ((Each *)step)->handler;
  bool ignored[BATCH_ROWS];
  Fault fault;
  for (size_t at = 0; at < count; at++) {
    at += handler->test(handler, rows + at, count - at, ignored, &fault);
    if (at < count) step_reject(step, port, rows[at], &fault);
  }
}

const StepKind each_step = {.name = "each", .bytes = sizeof(Each), .init = init, .push = push};
