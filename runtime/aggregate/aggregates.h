// All the aggregates of one window, and what they share.
#ifndef WEIR_AGGREGATE_AGGREGATES_H
#define WEIR_AGGREGATE_AGGREGATES_H

#include "aggregate/aggregate.h"
#include "aggregate/columns.h"
#include "aggregate/summary.h"

// What a window keeps of its rows.
typedef enum Keeping {
  KEEPING_WHAT_IS_NEEDED,  // only the values that aggregates need beyond the summary
  KEEPING_ALL_VALUES,
  KEEPING_ALL_VALUES_AND_TIMES,
} Keeping;

typedef struct Aggregates {
  Aggregate *items;
  size_t count;
  Keeping keeping;
  Columns columns;  // the window must call `columns_reserve`
  Summaries summaries;
  Summaries carries;  // the parts that carry a value from one window into the next
  Kept kept;          // the window must call `kept_reserve`
  bool is_inclusive;  // some aggregate reads the row at the window's end
  bool is_evaluated;  // some aggregate has `evaluate`
  bool has_unfit;     // an outcome has been marked `unfit` since the window last cleared this
} Aggregates;

typedef struct AggregatesSetup {
  const Plan *plans;  // what lua/weir/aggregate/plan.lua makes
  const Schema *input, *output;
  const Functions *functions;
  Keeping keeping;
} AggregatesSetup;

void aggregates_init(Aggregates *aggregates, Arena *arena, const AggregatesSetup *setup);

// Writes the results that come from kept rows. If a function fails, its result and all later results are missing.
bool aggregates_evaluate(const Aggregates *aggregates, const Holding *holding, Outcome *outcome, Fault *fault);

// Runs the queued merges (`summaries_settle`), then writes the results of all aggregates that have `finish`.
void aggregates_finish(Aggregates *aggregates, Outcome *outcomes, size_t count);

#endif
