// The exact quantile, and so the median, from the values in order.
#include "aggregate/aggregate.h"
#include "aggregate/number_tree.h"

typedef struct Ordering {
  Index index;
  Forest forest;
  NumberTree *trees;  // by partition
} Ordering;

// The result is a float, so integers lose nothing by being ordered as floats. Adding zero turns -0.0 into 0.0.
static double number_of(const Index *index, const Word *value) { return field_real(&index->in.x, *value) + 0.0; }

static void reserve(Index *index, Arena *arena, RowRoom room, bool slides) {
  Ordering *ordering = (Ordering *)index;
  forest_init(&ordering->forest, arena, room);
  ordering->trees = ARENA_ARRAY(arena, NumberTree, room.partitions);
}

static void add(Index *index, size_t partition, const Word *value, uint64_t number) {
  Ordering *ordering = (Ordering *)index;
  number_tree_add(&ordering->forest, &ordering->trees[partition], number_of(index, value));
}

static void remove_value(Index *index, size_t partition, const Word *value) {
  Ordering *ordering = (Ordering *)index;
  number_tree_remove(&ordering->forest, &ordering->trees[partition], number_of(index, value));
}

static void clear(Index *index, size_t partition) {
  Ordering *ordering = (Ordering *)index;
  number_tree_clear(&ordering->forest, &ordering->trees[partition]);
}

static void prefetch(const Index *index, size_t partition, const Word *coming, const Word *leaving, int round) {
  const Ordering *ordering = (const Ordering *)index;
  const NumberTree *tree = &ordering->trees[partition];
  number_tree_prefetch(&ordering->forest, tree, number_of(index, coming), (uint32_t)round);
  if (leaving && round) number_tree_prefetch(&ordering->forest, tree, number_of(index, leaving), (uint32_t)round);
}

static const IndexKind ordering_index = {sizeof(Ordering),       reserve,        add,
                                         .remove = remove_value, .clear = clear, .prefetch = prefetch};

static bool quantile(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  const Ordering *ordering = (const Ordering *)aggregate->index;
  const NumberTree *tree = &ordering->trees[holding->rows.partition];
  if (!tree->size) {
    aggregate_put_missing(aggregate, outcome);
    return true;
  }
  double rank = aggregate->fraction * (tree->size - 1), beyond = rank - (uint32_t)rank;
  Neighbours values = number_tree_select(&ordering->forest, tree, (uint32_t)rank);
  double below = values.number, above = values.next, distance = above - below;
  aggregate_put_real(aggregate, outcome,
                     isfinite(distance) ? below + distance * beyond : below * (1 - beyond) + above * beyond);
  return true;
}

const AggregateKind quantile_aggregates[] = {{"quantile", .index = &ordering_index, .evaluate = quantile}, {0}};
