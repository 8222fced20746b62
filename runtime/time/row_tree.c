#include "time/row_tree.h"

typedef enum Side { OLDER, NEWER } Side;

// The position that a search looks for: before all rows, or else just after the rows up to `time`.
typedef struct Place {
  bool is_first;
  int64_t time;
} Place;

static const Place FIRST = {.is_first = true}, LAST = {.time = TIME_MAX};

static Slot child(const RowPool *pool, Slot slot, Side side) {
  return (Slot)(*row_pool_links(pool, slot) >> (32 * side));
}

static void set_child(const RowPool *pool, Slot slot, Side side, Slot to) {
  uint64_t *links = row_pool_links(pool, slot);
  *links = side == OLDER ? (*links >> 32 << 32) | to : (uint32_t)*links | (uint64_t)to << 32;
}

static Side side_of(const RowPool *pool, Slot slot, Place place) {
  return place.is_first || place.time < row_pool_time(pool, slot) ? OLDER : NEWER;
}

// Makes a neighbour of `place` the root, and returns it. On the way down, the rows that are passed are hung on two
// trees, of those before and after the place. Slot 0 holds the roots of both.
static Slot splay(const RowPool *pool, Slot root, Place place) {
  Slot last_passed[2] = {0, 0};  // by the side that the search took there
  *row_pool_links(pool, 0) = 0;
  for (;;) {
    Side side = side_of(pool, root, place);
    Slot next = child(pool, root, side);
    if (next && side_of(pool, next, place) == side) {
      set_child(pool, root, side, child(pool, next, !side));
      set_child(pool, next, !side, root);
      root = next;
      next = child(pool, root, side);
    }
    if (!next) break;
    set_child(pool, last_passed[side], side, root);
    last_passed[side] = root;
    root = next;
  }
  for (Side side = OLDER; side <= NEWER; side++) set_child(pool, last_passed[side], side, child(pool, root, !side));
  for (Side side = OLDER; side <= NEWER; side++) set_child(pool, root, !side, child(pool, 0, side));
  return root;
}

void row_tree_put(RowTree *tree, const RowPool *pool, Slot slot) {
  Place place = {.time = row_pool_time(pool, slot)};
  tree->oldest = min_i64(row_tree_oldest(tree), place.time);
  *row_pool_links(pool, slot) = 0;
  if (tree->root) {
    Slot neighbour = splay(pool, tree->root, place);
    Side side = side_of(pool, neighbour, place);
    set_child(pool, slot, side, child(pool, neighbour, side));
    set_child(pool, slot, !side, neighbour);
    set_child(pool, neighbour, side, 0);
  }
  tree->root = slot;
  tree->count++;
}

Slot row_tree_pop_oldest(RowTree *tree, const RowPool *pool) {
  Slot slot = splay(pool, tree->root, FIRST), rest = child(pool, slot, NEWER);
  tree->root = rest ? splay(pool, rest, FIRST) : 0;
  if (rest) tree->oldest = row_pool_time(pool, tree->root);
  tree->count--;
  return slot;
}

Slot row_tree_pop_newest(RowTree *tree, const RowPool *pool) {
  Slot slot = splay(pool, tree->root, LAST);
  tree->root = child(pool, slot, OLDER);
  tree->count--;
  return slot;
}

int64_t row_tree_newest(RowTree *tree, const RowPool *pool) {
  tree->root = splay(pool, tree->root, LAST);
  return row_pool_time(pool, tree->root);
}

void row_tree_persist(RowTree *tree, RowPool *pool, Word *scratch, Archive *archive) {
  size_t count = archive_count(archive, tree->count, UINT32_MAX);
  if (archive->loading) {
    for (Slot slot = 0; count-- && (slot = row_pool_load(pool, scratch, archive));) row_tree_put(tree, pool, slot);
    return;
  }
  // A walk would need a stack as deep as the tree, so the rows are moved to a new tree instead.
  RowTree saved = {0};
  while (tree->root) {
    Slot slot = row_tree_pop_oldest(tree, pool);
    row_pool_save(pool, slot, scratch, archive);
    row_tree_put(&saved, pool, slot);
  }
  *tree = saved;
}
