#include "aggregate/value_tree.h"

// An AVL tree of 2^32 nodes is at most 46 high.
enum { MAX_HEIGHT = 48 };

enum { SMALLER, LARGER };

// Node 0 stands for every absent child.
typedef struct Node {
  PoolId child[2];
  uint32_t repeats;       // of its own value
  uint32_t size;          // values in its subtree, with repeats
  uint32_t most_repeats;  // of any value in its subtree
  uint32_t height;
  Word value[];
} Node;

// The links that lead from the root to some node.
typedef struct Path {
  PoolId *links[MAX_HEIGHT];
  size_t length;
} Path;

static inline Node *node_of(const Forest *forest, PoolId id) { return pool_item(&forest->nodes, id); }

static inline uint32_t max_u32(uint32_t a, uint32_t b) { return a > b ? a : b; }

void forest_init(Forest *forest, Arena *arena, const Field *field, uint64_t capacity) {
  forest->field = *field;
  pool_init(&forest->nodes, arena, capacity, sizeof(Node) + field->value_words * sizeof(Word));
}

static inline void refresh(const Forest *forest, Node *node) {
  const Node *smaller = node_of(forest, node->child[SMALLER]), *larger = node_of(forest, node->child[LARGER]);
  node->size = smaller->size + node->repeats + larger->size;
  node->most_repeats = max_u32(node->repeats, max_u32(smaller->most_repeats, larger->most_repeats));
  node->height = 1 + max_u32(smaller->height, larger->height);
}

// Lifts the child on `side` into its parent's place.
static void rotate(const Forest *forest, PoolId *link, int side) {
  Node *parent = node_of(forest, *link);
  PoolId lifted = parent->child[side];
  Node *child = node_of(forest, lifted);
  parent->child[side] = child->child[!side];
  child->child[!side] = *link;
  *link = lifted;
  refresh(forest, parent);
  refresh(forest, child);
}

static inline int lean(const Forest *forest, const Node *node) {
  return (int)node_of(forest, node->child[LARGER])->height - (int)node_of(forest, node->child[SMALLER])->height;
}

// Returns whether the subtree looks different to its parent, its size aside.
static inline bool rebalance(const Forest *forest, PoolId *link) {
  Node *node = node_of(forest, *link);
  uint32_t height = node->height, most_repeats = node->most_repeats;
  int leaning = lean(forest, node), side = leaning > 0;
  if (leaning < -1 || leaning > 1) {
    if (lean(forest, node_of(forest, node->child[side])) * leaning < 0) rotate(forest, &node->child[side], !side);
    rotate(forest, link, side);
    node = node_of(forest, *link);
  } else {
    refresh(forest, node);
  }
  return node->height != height || node->most_repeats != most_repeats;
}

// Rebalances upwards, for as long as that changes anything, and at least until only `settled` links are left.
static void retrace(const Forest *forest, Path *path, size_t settled) {
  while (path->length) {
    if (!rebalance(forest, path->links[--path->length]) && path->length <= settled) return;
  }
}

// Finds the link to a value's node, or where it would be, and adds `change` to the sizes above. The side is computed,
// not branched on: it is as good as random.
static inline __attribute__((always_inline)) PoolId *descend_as(Type type, const Forest *forest, PoolId *link,
                                                                const Word *value, uint32_t change, Path *path) {
  const Pool nodes = forest->nodes;
  const Word wanted = *value;
  size_t length = 0;
  for (PoolId id = *link; id; id = *link) {
    Node *node = pool_item(&nodes, id);
    // One child is the next step, and rebalancing reads the other.
    __builtin_prefetch(pool_item(&nodes, node->child[SMALLER]));
    __builtin_prefetch(pool_item(&nodes, node->child[LARGER]));
    int order = type == TYPE_STRING ? cell_compare(&forest->field, value, node->value) : 0;
    if (type == TYPE_STRING ? order == 0 : wanted.bits == node->value->bits) break;
    node->size += change;
    path->links[length++] = link;
    link = &node->child[type == TYPE_FLOAT ? wanted.real > node->value->real
                        : type == TYPE_INT ? wanted.integer > node->value->integer
                                           : order > 0];
  }
  path->length = length;
  return link;
}

static PoolId *descend(const Forest *forest, ValueTree *tree, const Word *value, uint32_t change, Path *path) {
  switch (forest->field.type) {
    case TYPE_FLOAT:
      return descend_as(TYPE_FLOAT, forest, &tree->root, value, change, path);
    case TYPE_STRING:
      return descend_as(TYPE_STRING, forest, &tree->root, value, change, path);
    default:
      return descend_as(TYPE_INT, forest, &tree->root, value, change, path);
  }
}

PoolId value_tree_add(Forest *forest, ValueTree *tree, const Word *value) {
  Path path;
  PoolId *link = descend(forest, tree, value, 1, &path);
  if (!*link) {
    *link = pool_take(&forest->nodes);
    *node_of(forest, *link) = (Node){.repeats = 0};
    words_copy(node_of(forest, *link)->value, value, forest->field.value_words);
    tree->distinct++;
  }
  PoolId id = *link;
  node_of(forest, id)->repeats++;
  path.links[path.length++] = link;
  retrace(forest, &path, path.length);
  return id;
}

// Puts the next larger node in the place of one that has two children, and extends the path to where it came from.
static void replace_by_next(const Forest *forest, PoolId *link, Path *path) {
  Node *leaving = node_of(forest, *link);
  size_t own = path->length;
  path->links[path->length++] = link;
  PoolId *next_link = &leaving->child[LARGER];
  for (; node_of(forest, *next_link)->child[SMALLER]; next_link = &node_of(forest, *next_link)->child[SMALLER]) {
    path->links[path->length++] = next_link;
  }
  *link = *next_link;
  Node *next = node_of(forest, *link);
  *next_link = next->child[LARGER];
  leaving->repeats = next->repeats;
  *next = *leaving;  // all but the value
  path->links[own + 1] = &next->child[LARGER];
}

void value_tree_remove(Forest *forest, ValueTree *tree, PoolId id) {
  Node *node = node_of(forest, id);
  Path path;
  PoolId *link = descend(forest, tree, node->value, UINT32_MAX, &path);
  size_t above = path.length;
  if (--node->repeats) {
    path.links[path.length++] = link;
  } else {
    if (node->child[SMALLER] && node->child[LARGER]) {
      replace_by_next(forest, link, &path);
    } else {
      *link = node->child[SMALLER] | node->child[LARGER];
    }
    pool_give_back(&forest->nodes, id);
    tree->distinct--;
  }
  retrace(forest, &path, above);
}

void value_tree_clear(Forest *forest, ValueTree *tree) {
  PoolId waiting[MAX_HEIGHT] = {tree->root};
  for (size_t count = tree->root != 0; count;) {
    PoolId id = waiting[--count];
    const Node *node = node_of(forest, id);
    if (node->child[SMALLER]) waiting[count++] = node->child[SMALLER];
    if (node->child[LARGER]) waiting[count++] = node->child[LARGER];
    pool_give_back(&forest->nodes, id);
  }
  *tree = (ValueTree){0};
}

const Word *value_tree_value(const Forest *forest, PoolId id) { return node_of(forest, id)->value; }

uint32_t value_tree_size(const Forest *forest, const ValueTree *tree) { return node_of(forest, tree->root)->size; }

// `above` is the last node from which the search turned to smaller values, or the node itself.
static const Node *next_larger(const Forest *forest, const Node *node, const Node *above) {
  for (PoolId id = node->child[LARGER]; id; id = above->child[SMALLER]) above = node_of(forest, id);
  return above;
}

Neighbours value_tree_select(const Forest *forest, const ValueTree *tree, uint32_t rank) {
  const Node *above = NULL;
  for (const Node *node = node_of(forest, tree->root);;) {
    __builtin_prefetch(node_of(forest, node->child[LARGER]));
    uint32_t smaller = node_of(forest, node->child[SMALLER])->size;
    if (rank - smaller < node->repeats) {
      bool is_repeated = rank - smaller + 1 < node->repeats;
      return (Neighbours){*node->value, *(is_repeated ? node : next_larger(forest, node, above ? above : node))->value};
    }
    bool is_larger = rank > smaller;
    rank -= is_larger ? smaller + node->repeats : 0;
    above = is_larger ? above : node;
    node = node_of(forest, node->child[is_larger]);
  }
}

const Word *value_tree_mode(const Forest *forest, const ValueTree *tree) {
  const Node *node = node_of(forest, tree->root);
  for (uint32_t most = node->most_repeats;;) {
    bool is_smaller = node_of(forest, node->child[SMALLER])->most_repeats == most;
    if (!is_smaller && node->repeats == most) return node->value;
    node = node_of(forest, node->child[!is_smaller]);
  }
}
