// Sorted multisets of finite numbers: B+trees that count the numbers under each branch, and share two pools of nodes.
// Every operation is O(log N), whatever the order of the numbers.
#ifndef WEIR_AGGREGATE_NUMBER_TREE_H
#define WEIR_AGGREGATE_NUMBER_TREE_H

#include "aggregate/block_queue.h"

// All zeros is empty.
typedef struct NumberTree {
  PoolId root;
  uint32_t size;
  uint32_t height;  // levels above the leaves
} NumberTree;

typedef struct Forest {
  Pool leaves, inner_nodes;
  uint32_t width;  // the most entries of a node
  uint32_t least;  // the fewest entries of a node that is not a root
} Forest;

// Each of the room's partitions is a tree.
void forest_init(Forest *forest, Arena *arena, RowRoom room);

void number_tree_add(Forest *forest, NumberTree *tree, double number);

// Removes one occurrence of the number, which must be present.
void number_tree_remove(Forest *forest, NumberTree *tree, double number);

void number_tree_clear(Forest *forest, NumberTree *tree);

// Prefetches the node that lies `depth` levels below the root on the way to the number, if there is one.
void number_tree_prefetch(const Forest *forest, const NumberTree *tree, double number, uint32_t depth);

typedef struct Neighbours {
  double number, next;  // for the greatest number, `next` equals `number`
} Neighbours;

// The number at `rank`, from 0, and the next number in order. `rank` is less than the size.
Neighbours number_tree_select(const Forest *forest, const NumberTree *tree, uint32_t rank);

#endif
