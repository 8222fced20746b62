#include "step/step.h"

#include <assert.h>

// Wide rows move in shorter batches, so that a batch stays in the cache and its memory stays small.
enum { BATCH_BYTES = 32 * 1024 };

void step_makes_rows(Step *step, Arena *arena) {
  size_t row_bytes = step->schema->words * sizeof(Word);
  step->made_capacity = min_size(step->batch_limit, max_size(BATCH_BYTES / row_bytes, 1));
  step->made = ARENA_ARRAY(arena, Word *, step->made_capacity);
  Word *rows = arena_take(arena, step->made_capacity, row_bytes);
  for (size_t i = 0; i < step->made_capacity; i++) step->made[i] = rows + i * step->schema->words;
}

static Meter *add_meter(Step *step, Meter meter) {
  assert(step->meter_count < STEP_MAX_METERS);
  step->meters[step->meter_count] = meter;
  return &step->meters[step->meter_count++];
}

uint64_t *step_counter(Step *step, const char *name) { return &add_meter(step, (Meter){.name = name})->count; }

void step_gauge(Step *step, const char *name, const size_t *used, size_t bound) {
  add_meter(step, (Meter){.name = name, .used = used, .bound = bound});
}

static void deliver(Step *step, const Word *const *rows, size_t count) {
  step->rows_out += count;
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    Step *next = output->to;
    next->rows_in += count;
    next->inputs[output->port].last_time = row_time(rows[count - 1]);
    next->kind->push(next, output->port, rows, count);
    if (next->made_count) step_flush(next);
  }
}

void step_flush(Step *step) {
  size_t count = step->made_count;
  step->made_count = 0;
  if (count) deliver(step, (const Word *const *)step->made, count);
}

void step_forward(Step *step, const Word *const *rows, size_t count) {
  if (step->made_count) step_flush(step);
  for (size_t at = 0; at < count; at += step->batch_limit) {
    deliver(step, rows + at, min_size(count - at, step->batch_limit));
  }
}

void step_advance(Step *step, int64_t watermark) {
  if (watermark <= step->watermark) return;
  if (step->made_count) step_flush(step);
  step->watermark = watermark;
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    Step *next = output->to;
    next->inputs[output->port].watermark = watermark;
    if (next->kind->advance) {
      next->kind->advance(next, output->port, watermark);
      if (next->made_count) step_flush(next);
    } else {
      step_advance(next, watermark);
    }
  }
}

void step_reject(Step *step, size_t port, const Word *row, const Fault *fault) {
  step->host->reject(step->host, step, step->inputs[port].schema, row, fault);
}

void step_reject_output(Step *step, const Word *row, const Fault *fault) {
  step->host->reject(step->host, step, step->schema, row, fault);
}

void step_reject_as_late(Step *step, size_t port, const Word *row) {
  Fault fault;
  fault_set(&fault, REASON_LATE, "the row is older than the state that this step resumed from");
  step_reject(step, port, row, &fault);
}

static bool inputs_have_ended(const Step *step) {
  for (size_t port = 0; port < step->input_count; port++) {
    if (!step->inputs[port].ended) return false;
  }
  return true;
}

void step_end(Step *step) {
  step->ended = true;
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    Step *next = output->to;
    bool is_news = !next->inputs[output->port].ended;
    next->inputs[output->port].ended = true;
    if (is_news && next->kind->finish) next->kind->finish(next, output->port);
    step_flush(next);
    if (inputs_have_ended(next)) step_end(next);
  }
}
