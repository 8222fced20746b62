// Rows of a pool, ordered by time and then by arrival, which can be taken from either end.
//
// It is a splay tree, so it needs no memory but the rows' own links, and every operation is O(log N), amortised.
#ifndef WEIR_TIME_ROW_TREE_H
#define WEIR_TIME_ROW_TREE_H

#include "time/row_pool.h"

// All zeros is empty.
typedef struct RowTree {
  Slot root;
  uint32_t count;
  int64_t oldest;  // meaningless while it is empty
} RowTree;

static inline int64_t row_tree_oldest(const RowTree *tree) { return tree->root ? tree->oldest : TIME_MAX; }

void row_tree_put(RowTree *tree, const RowPool *pool, Slot slot);

// The tree must not be empty.
Slot row_tree_pop_oldest(RowTree *tree, const RowPool *pool);
Slot row_tree_pop_newest(RowTree *tree, const RowPool *pool);
int64_t row_tree_newest(RowTree *tree, const RowPool *pool);

// `scratch` has room for one row.
void row_tree_persist(RowTree *tree, RowPool *pool, Word *scratch, Archive *archive);

#endif
