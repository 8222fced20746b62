// The aggregates that need the values in order: quantile (and so median), mode and count_distinct.
#include "aggregate/aggregate.h"

static const Ordering *ordering_of(const Aggregate *aggregate, const Holding *holding) {
  return &holding->kept->orderings[aggregate->ordering];
}

static bool quantile(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  const Ordering *ordering = ordering_of(aggregate, holding);
  bool has_values = ordering_distinct(ordering, holding->partition);
  double value = has_values ? ordering_quantile(ordering, holding->partition, aggregate->fraction) : 0;
  aggregate_put_real_if(aggregate, outcome, has_values, value);
  return true;
}

static bool mode(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  const Ordering *ordering = ordering_of(aggregate, holding);
  if (ordering_distinct(ordering, holding->partition)) {
    aggregate_put_cell(aggregate, outcome, ordering_mode(ordering, holding->partition));
  } else {
    aggregate_put_missing(aggregate, outcome);
  }
  return true;
}

static bool count_distinct(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  uint32_t distinct = ordering_distinct(ordering_of(aggregate, holding), holding->partition);
  aggregate_put_word(aggregate, outcome, (Word){.bits = distinct});
  return true;
}

const AggregateKind order_aggregates[] = {
    {"quantile", .orders_values = true, .evaluate = quantile},
    {"mode", .orders_values = true, .reads_mode = true, .evaluate = mode},
    {"count_distinct", .orders_values = true, .evaluate = count_distinct},
    {0},
};
