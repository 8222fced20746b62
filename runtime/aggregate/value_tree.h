// Sorted bags of one field's values: AVL trees with a node for each distinct value, which share one pool of nodes.
// Every operation is O(log N), whatever the order of the values.
#ifndef WEIR_AGGREGATE_VALUE_TREE_H
#define WEIR_AGGREGATE_VALUE_TREE_H

#include "aggregate/pool.h"
#include "row/schema.h"

// All zeros is empty.
typedef struct ValueTree {
  PoolId root;
  uint32_t distinct;
} ValueTree;

typedef struct Forest {
  Field field;
  Pool nodes;
} Forest;

// `capacity` is the most values held over all trees.
void forest_init(Forest *forest, Arena *arena, const Field *field, uint64_t capacity);

// Returns the value's node, which stays the same for as long as the tree holds that value. It is not -0.0.
PoolId value_tree_add(Forest *forest, ValueTree *tree, const Word *value);

// Removes the node's value once.
void value_tree_remove(Forest *forest, ValueTree *tree, PoolId id);

// O(N).
void value_tree_clear(Forest *forest, ValueTree *tree);

const Word *value_tree_value(const Forest *forest, PoolId id);

// With repeats.
uint32_t value_tree_size(const Forest *forest, const ValueTree *tree);

typedef struct Neighbours {
  Word value, next;  // the last value is its own next
} Neighbours;

// The number that has `rank` before it, and the one after that. `rank` is less than the size.
Neighbours value_tree_select(const Forest *forest, const ValueTree *tree, uint32_t rank);

// The smallest of the most frequent values. The tree is not empty.
const Word *value_tree_mode(const Forest *forest, const ValueTree *tree);

#endif
