// The steps that count their input: :number adds each row's position, and :slice keeps a run of positions.
#include "step/step.h"

typedef struct Position {
  Step step;
  uint64_t seen;
  uint64_t skipped, last;  // a slice keeps the positions after `skipped`, up to `last`
} Position;

static void persist(Step *step, Archive *archive) { archive_u64(archive, &((Position *)step)->seen); }

static void init_number(Step *step, const StepSetup *setup) { step_makes_rows(step, setup->arena); }

static void push_number(Step *step, size_t port, const Word *const *rows, size_t count) {
  size_t words = step->inputs[0].schema->words;
  for (size_t i = 0; i < count; i++) {
    Word *output = step_row(step);
    words_copy(output, rows[i], words);
    output[words].bits = ++((Position *)step)->seen;
    step_emit(step);
  }
}

static void init_slice(Step *step, const StepSetup *setup) {
  Position *slice = (Position *)step;
  slice->skipped = (uint64_t)plan_integer(setup->plan, "first") - 1;
  slice->last = (uint64_t)plan_int(setup->plan, "last", INT64_MAX);
}

// How many of the next `count` rows have a position up to `position`.
static size_t rows_up_to(const Position *slice, uint64_t position, size_t count) {
  if (position <= slice->seen) return 0;
  return position - slice->seen < count ? (size_t)(position - slice->seen) : count;
}

static void push_slice(Step *step, size_t port, const Word *const *rows, size_t count) {
  Position *slice = (Position *)step;
  size_t start = rows_up_to(slice, slice->skipped, count), end = rows_up_to(slice, slice->last, count);
  slice->seen += count;
  step_forward(step, rows + start, end - start);
}

const StepKind number_step = {
    .name = "number", .bytes = sizeof(Position), .init = init_number, .push = push_number, .persist = persist};

const StepKind slice_step = {
    .name = "slice", .bytes = sizeof(Position), .init = init_slice, .push = push_slice, .persist = persist};
