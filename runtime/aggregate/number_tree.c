#include "aggregate/number_tree.h"

#include <math.h>

// A node is searched by comparing all its keys, a group at a time, so no branch depends on the numbers. A tree that can
// never outgrow WIDEST_LEAF is a single leaf. Large trees get wide nodes, which saves a level.
enum { GROUP = 8, WIDTH = 32, WIDE_WIDTH = 64, WIDEST_LEAF = 128 };

// Nodes have at least three entries, so 2^32 numbers need no more levels than this.
enum { MAX_LEVELS = 22 };

typedef struct Branch {
  PoolId child;
  uint32_t size;  // the numbers under it
} Branch;

// In a leaf the keys are the numbers. In an inner node each key is the greatest number under its branch, and the
// branches follow the keys. Places that are not in use hold infinity.
typedef struct Node {
  uint64_t count;
  double keys[];
} Node;

typedef double __attribute__((vector_size(16), aligned(8), may_alias)) TwoKeys;
typedef int64_t __attribute__((vector_size(16))) TwoCounts;

static inline Pool *pool_of(const Forest *forest, uint32_t level) {
  return (Pool *)(level ? &forest->inner_nodes : &forest->leaves);
}

static inline Node *node_of(const Forest *forest, uint32_t level, PoolId id) {
  return pool_item(pool_of(forest, level), id);
}

static inline Branch *branches_of(const Forest *forest, const Node *node) {
  return (Branch *)(node->keys + forest->width);
}

static inline double greatest_key(const Node *node) { return node->keys[node->count - 1]; }

void forest_init(Forest *forest, Arena *arena, RowRoom room) {
  uint64_t expected = room.rows_each ? room.rows_each : room.rows / room.partitions + 1;
  bool never_splits = room.rows_each && room.rows_each <= WIDEST_LEAF;
  uint32_t width = never_splits || expected < WIDTH ? ((uint32_t)expected + GROUP - 1) / GROUP * GROUP : WIDTH;
  if (expected > WIDTH * WIDTH / 2) width = WIDE_WIDTH;
  // Just under half, so that a node that has just been split is not merged again by the next removal.
  *forest = (Forest){.width = width, .least = width * 7 / 16};
  uint64_t trees = room.rows < room.partitions ? room.rows : room.partitions;
  uint64_t branched_trees = room.rows / forest->least / 2 < trees ? room.rows / forest->least / 2 : trees;
  uint64_t lower_leaves = never_splits ? 0 : room.rows / forest->least;
  size_t leaf_bytes = sizeof(Node) + width * sizeof(double);
  pool_init(&forest->leaves, arena, trees + lower_leaves, leaf_bytes);
  pool_init(&forest->inner_nodes, arena, never_splits ? 0 : branched_trees + lower_leaves / (forest->least - 1),
            leaf_bytes + width * sizeof(Branch));
}

// How many keys are less than the number.
static inline uint32_t place_for(const Forest *forest, const Node *node, double number) {
  const TwoKeys wanted = {number, number}, *keys = (const TwoKeys *)node->keys;
  TwoCounts less = {0, 0};  // a true comparison gives -1
  for (const TwoKeys *end = keys + forest->width / 2; keys < end; keys += GROUP / 2) {
    less += ((keys[0] < wanted) + (keys[1] < wanted)) + ((keys[2] < wanted) + (keys[3] < wanted));
  }
  return (uint32_t)(-less[0] - less[1]);
}

static inline void move_entries(const Forest *forest, uint32_t level, Node *to, size_t to_at, const Node *from,
                                size_t from_at, size_t count) {
  memmove(to->keys + to_at, from->keys + from_at, count * sizeof(double));
  if (level) memmove(branches_of(forest, to) + to_at, branches_of(forest, from) + from_at, count * sizeof(Branch));
}

static inline void open_gap(const Forest *forest, uint32_t level, Node *node, size_t at, size_t count) {
  move_entries(forest, level, node, at + count, node, at, (size_t)node->count - at);
  node->count += count;
}

static inline void close_gap(const Forest *forest, uint32_t level, Node *node, size_t at, size_t count) {
  move_entries(forest, level, node, at, node, at + count, (size_t)node->count - at - count);
  while (count--) node->keys[--node->count] = INFINITY;
}

static PoolId new_node(Forest *forest, uint32_t level) {
  PoolId id = pool_take(pool_of(forest, level));
  Node *node = node_of(forest, level, id);
  node->count = 0;
  for (size_t i = 0; i < forest->width; i++) node->keys[i] = INFINITY;
  return id;
}

// Sets the key and size of a branch from its child, which is on `level`.
static void describe_child(const Forest *forest, uint32_t level, Node *parent, size_t at) {
  Branch *branch = &branches_of(forest, parent)[at];
  const Node *child = node_of(forest, level, branch->child);
  parent->keys[at] = greatest_key(child);
  branch->size = level ? 0 : (uint32_t)child->count;
  for (size_t i = 0; level && i < child->count; i++) branch->size += branches_of(forest, child)[i].size;
}

// Moves entries between the children at `at` and `at + 1`, until the first has `wanted`. Removes the second if that
// leaves it empty.
static void share_entries(Forest *forest, uint32_t level, Node *parent, size_t at, size_t wanted) {
  const Branch *branches = branches_of(forest, parent);
  Node *left = node_of(forest, level, branches[at].child), *right = node_of(forest, level, branches[at + 1].child);
  size_t had = (size_t)left->count;
  if (wanted < had) {
    open_gap(forest, level, right, 0, had - wanted);
    move_entries(forest, level, right, 0, left, wanted, had - wanted);
    close_gap(forest, level, left, wanted, had - wanted);
  } else {
    move_entries(forest, level, left, had, right, 0, wanted - had);
    left->count = wanted;
    close_gap(forest, level, right, 0, wanted - had);
  }
  describe_child(forest, level, parent, at);
  if (right->count) {
    describe_child(forest, level, parent, at + 1);
  } else {
    pool_give_back(pool_of(forest, level), branches[at + 1].child);
    close_gap(forest, level + 1, parent, at + 1, 1);
  }
}

static void split_child(Forest *forest, uint32_t level, Node *parent, size_t at) {
  open_gap(forest, level + 1, parent, at + 1, 1);
  branches_of(forest, parent)[at + 1].child = new_node(forest, level);
  share_entries(forest, level, parent, at, forest->width / 2);
}

static void split_root(Forest *forest, NumberTree *tree) {
  PoolId old_root = tree->root;
  tree->root = new_node(forest, ++tree->height);
  Node *root = node_of(forest, tree->height, tree->root);
  root->count = 1;
  branches_of(forest, root)[0].child = old_root;
  split_child(forest, tree->height - 1, root, 0);
}

// Full nodes are split on the way down, so a parent always has room for one more child.
void number_tree_add(Forest *forest, NumberTree *tree, double number) {
  if (!tree->size++) tree->root = new_node(forest, 0);
  if (node_of(forest, tree->height, tree->root)->count == forest->width) split_root(forest, tree);
  Node *node = node_of(forest, tree->height, tree->root);
  for (uint32_t level = tree->height; level--;) {
    Branch *branches = branches_of(forest, node);
    size_t at = min_size(place_for(forest, node, number), (size_t)node->count - 1);
    if (node_of(forest, level, branches[at].child)->count == forest->width) {
      split_child(forest, level, node, at);
      at += node->keys[at] < number;
    }
    branches[at].size++;
    node->keys[at] = node->keys[at] > number ? node->keys[at] : number;
    node = node_of(forest, level, branches[at].child);
  }
  size_t at = place_for(forest, node, number);
  open_gap(forest, 0, node, at, 1);
  node->keys[at] = number;
}

// Merges a child that has too few entries with a neighbour, or evens the two out.
static void refill_child(Forest *forest, uint32_t level, Node *parent, size_t at) {
  const Branch *branches = branches_of(forest, parent);
  at -= at + 1 == parent->count;
  size_t both = (size_t)(node_of(forest, level, branches[at].child)->count +
                         node_of(forest, level, branches[at + 1].child)->count);
  share_entries(forest, level, parent, at, both < forest->width ? both : both / 2);
}

void number_tree_remove(Forest *forest, NumberTree *tree, double number) {
  Node *path[MAX_LEVELS];
  uint32_t places[MAX_LEVELS];
  PoolId id = tree->root;
  for (uint32_t level = tree->height; level; level--) {
    path[level] = node_of(forest, level, id);
    places[level] = place_for(forest, path[level], number);
    Branch *branch = &branches_of(forest, path[level])[places[level]];
    branch->size--;
    id = branch->child;
  }
  Node *node = node_of(forest, 0, id);
  size_t at = place_for(forest, node, number);
  assert(at < node->count && node->keys[at] == number);
  close_gap(forest, 0, node, at, 1);
  for (uint32_t level = 1; level <= tree->height; node = path[level++]) {
    path[level]->keys[places[level]] = greatest_key(node);
    if (node->count < forest->least) refill_child(forest, level - 1, path[level], places[level]);
  }
  tree->size--;
  if (node->count > (tree->height ? 1U : 0U)) return;
  PoolId only_child = tree->height ? branches_of(forest, node)[0].child : 0;
  pool_give_back(pool_of(forest, tree->height), tree->root);
  *tree = (NumberTree){only_child, tree->size, tree->height ? tree->height - 1 : 0};
}

// NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than MAX_LEVELS
static void give_back_subtree(Forest *forest, uint32_t level, PoolId id) {
  const Node *node = node_of(forest, level, id);
  for (size_t i = 0; level && i < node->count; i++) {
    give_back_subtree(forest, level - 1, branches_of(forest, node)[i].child);
  }
  pool_give_back(pool_of(forest, level), id);
}

void number_tree_clear(Forest *forest, NumberTree *tree) {
  if (tree->size) give_back_subtree(forest, tree->height, tree->root);
  *tree = (NumberTree){0};
}

void number_tree_prefetch(const Forest *forest, const NumberTree *tree, double number, uint32_t depth) {
  if (!tree->size || depth > tree->height) return;
  uint32_t level = tree->height;
  const Node *node = node_of(forest, level, tree->root);
  while (level > tree->height - depth) {
    size_t at = min_size(place_for(forest, node, number), (size_t)node->count - 1);
    node = node_of(forest, --level, branches_of(forest, node)[at].child);
  }
  pool_prefetch(pool_of(forest, level), node);
}

// Returns the leaf that has the number of that rank, and changes `rank` to its place there.
static inline const Node *leaf_at(const Forest *forest, const NumberTree *tree, uint32_t *rank) {
  const Node *node = node_of(forest, tree->height, tree->root);
  for (uint32_t level = tree->height; level--;) {
    const Branch *branch = branches_of(forest, node);
    for (; *rank >= branch->size; branch++) *rank -= branch->size;
    node = node_of(forest, level, branch->child);
  }
  return node;
}

Neighbours number_tree_select(const Forest *forest, const NumberTree *tree, uint32_t rank) {
  assert(rank < tree->size);
  uint32_t place = rank, next_rank = rank + (rank + 1 < tree->size);
  const Node *leaf = leaf_at(forest, tree, &place);
  if (place + 1 < leaf->count) return (Neighbours){leaf->keys[place], leaf->keys[place + 1]};
  const Node *next_leaf = leaf_at(forest, tree, &next_rank);
  return (Neighbours){leaf->keys[place], next_leaf->keys[next_rank]};
}
