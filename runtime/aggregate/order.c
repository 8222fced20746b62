// The aggregates that need the values in order: quantile (and so median), mode and count_distinct.
#include "aggregate/aggregate.h"

static const Forest *forest_of(const Aggregate *aggregate, const Holding *holding) {
  return &holding->kept->forests[aggregate->tree];
}

static const ValueTree *tree_of(const Aggregate *aggregate, const Holding *holding) {
  return kept_tree(holding->kept, holding->partition, aggregate->tree);
}

static double quantile_of(const Forest *forest, const ValueTree *tree, double fraction) {
  double rank = fraction * (value_tree_size(forest, tree) - 1);
  uint32_t whole = (uint32_t)rank;
  Neighbours values = value_tree_select(forest, tree, whole);
  double beyond = rank - whole;
  double below = field_real(&forest->field, *values.value), above = field_real(&forest->field, *values.next);
  return isfinite(above - below) ? below + (above - below) * beyond : below * (1 - beyond) + above * beyond;
}

static bool quantile(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  const ValueTree *tree = tree_of(aggregate, holding);
  double value = tree->distinct ? quantile_of(forest_of(aggregate, holding), tree, aggregate->fraction) : 0;
  aggregate_put_real_if(aggregate, outcome, tree->distinct, value);
  return true;
}

static bool mode(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  const ValueTree *tree = tree_of(aggregate, holding);
  if (tree->distinct) {
    aggregate_put_cell(aggregate, outcome, value_tree_mode(forest_of(aggregate, holding), tree));
  } else {
    aggregate_put_missing(aggregate, outcome);
  }
  return true;
}

static bool count_distinct(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  aggregate_put_word(aggregate, outcome, (Word){.bits = tree_of(aggregate, holding)->distinct});
  return true;
}

const AggregateKind order_aggregates[] = {
    {"quantile", .orders_values = true, .evaluate = quantile},
    {"mode", .orders_values = true, .evaluate = mode},
    {"count_distinct", .orders_values = true, .evaluate = count_distinct},
    {0},
};
