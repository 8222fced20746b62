#include "codec/read/path_node.h"

enum { SLOTS_PER_CHILD = 16 };  // so that few children share one

KeyPrint key_print(Bytes key) {
  char padded[sizeof(uint64_t)] = "";
  if (key.size < sizeof padded) key.data = memcpy(padded, key.data, key.size);
  return key_print_padded(key);
}

static bool is_same_step(const PathNode *a, const PathNode *b) {
  return b->key.data ? a->key.data && bytes_equal(a->key, b->key) : a->position == b->position;
}

// A step has a `key`, a `position` or both.
PathNode *path_node_add(PathNode *node, Arena *arena, const Plan *steps) {
  for (size_t i = 0; i < steps->count; i++) {
    PathNode step = {.key = plan_get(&steps->items[i], "key")->text,
                     .position = plan_int(&steps->items[i], "position", 0),
                     .parent = node,
                     .sibling = node->child};
    PathNode *child = node->child;
    while (child && !is_same_step(child, &step)) child = child->sibling;
    if (!child) {
      child = node->child = ARENA_NEW(arena, PathNode);
      *child = step;
    }
    node->is_entered = true;
    node = child;
  }
  return node;
}

void path_node_index(PathNode *node, Arena *arena) {
  size_t children = 0, slots = 2;
  for (const PathNode *child = node->child; child; child = child->sibling) children++;
  for (node->slot_shift = 63; slots < children * SLOTS_PER_CHILD; slots *= 2) node->slot_shift--;
  node->stranger = ARENA_NEW(arena, PathNode);
  node->slots = ARENA_ARRAY(arena, PathNode *, slots);
  for (PathNode *child = node->child; child; child = child->sibling) {
    path_node_index(child, arena);
    if (!child->key.data) continue;
    child->print = key_print(child->key);
    PathNode **slot = path_node_slot(node, child->print);
    child->same_slot = *slot;
    *slot = child;
  }
}
