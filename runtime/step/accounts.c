// What a step accounts for: its meters, and the rows that it rejects.
#include <assert.h>

#include "step/step.h"

static Meter *add_meter(Step *step, Meter meter) {
  assert(step->meter_count < STEP_MAX_METERS);
  step->meters[step->meter_count] = meter;
  return &step->meters[step->meter_count++];
}

uint64_t *step_counter(Step *step, const char *name) { return &add_meter(step, (Meter){.name = name})->count; }

Meter *step_gauge(Step *step, const char *name, const size_t *used, size_t bound) {
  return add_meter(step, (Meter){.name = name, .used = used, .bound = bound});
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
