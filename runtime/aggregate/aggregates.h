// All the aggregates of one window, and what they share.
#ifndef WEIR_AGGREGATE_AGGREGATES_H
#define WEIR_AGGREGATE_AGGREGATES_H

#include "aggregate/aggregate.h"
#include "aggregate/summary.h"

typedef struct Aggregates {
  Aggregate *items;
  size_t count;
  Summaries summaries;
  Kept kept;                   // the window still has to reserve it
  size_t sample_count;         // in Outcome.samples
  bool carries, is_inclusive;  // whether any of them does, or is
  bool has_overflowed;         // some outcome has been `out_of_range`
} Aggregates;

// `plans` is what lua/weir/aggregate/plan.lua makes.
void aggregates_init(Aggregates *aggregates, Arena *arena, const Plan *plans, const Schema *input, const Schema *output,
                     const Functions *functions);

// Writes the results that come from kept rows. If a function fails, its result and those after it are missing.
bool aggregates_evaluate(const Aggregates *aggregates, const Holding *holding, Outcome *outcome, Fault *fault);

// Settles the summaries, and writes all other results.
void aggregates_finish(Aggregates *aggregates, Outcome *outcomes, size_t count);

// Notes the row's values in `samples`: for the aggregates that carry, or else for those that are inclusive.
void aggregates_sample(const Aggregates *aggregates, bool to_carry, const Word *row, Sample *samples);

#endif
