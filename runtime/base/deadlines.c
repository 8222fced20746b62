#include "base/deadlines.h"

static void adopt(Deadline *nodes, uint32_t parent, uint32_t child) {
  nodes[child].sibling = nodes[parent].child;
  nodes[nodes[parent].child].before = child;
  nodes[child].before = parent;
  nodes[parent].child = child;
}

// Joins two heaps, of which the second may be empty. Returns the root, whose `sibling` and `before` are left as they
// were.
static uint32_t meld(Deadline *nodes, uint32_t a, uint32_t b) {
  if (!b) return a;
  bool is_b_first = deadline_precedes(&nodes[b], &nodes[a]);
  adopt(nodes, is_b_first ? b : a, is_b_first ? a : b);
  return is_b_first ? b : a;
}

// Joins a list of siblings into one heap: in pairs from the front, and then the pairs from the back.
static uint32_t meld_siblings(Deadline *nodes, uint32_t first) {
  uint32_t pairs = 0, root = 0;
  while (first) {
    uint32_t second = nodes[first].sibling, rest = second ? nodes[second].sibling : 0;
    uint32_t pair = meld(nodes, first, second);
    nodes[pair].sibling = pairs;
    pairs = pair;
    first = rest;
  }
  for (uint32_t next = 0; pairs; pairs = next) {
    next = nodes[pairs].sibling;
    root = meld(nodes, pairs, root);
  }
  return root;
}

// The id's children are melded into one heap, which takes the id's place.
void deadlines_clear(Deadline *nodes, DeadlineQueue *queue, uint32_t id) {
  Deadline node = nodes[id];
  if (!node.is_set) return;
  nodes[id].is_set = false;
  uint32_t heir = node.child && nodes[node.child].sibling ? meld_siblings(nodes, node.child) : node.child;
  if (heir) {
    nodes[heir].sibling = node.sibling;
    nodes[node.sibling].before = heir;
  } else {
    heir = node.sibling;
  }
  nodes[heir].before = node.before;
  if (!node.before) {
    queue->first = heir;
  } else if (nodes[node.before].child == id) {
    nodes[node.before].child = heir;
  } else {
    nodes[node.before].sibling = heir;
  }
  if (queue->last_set == id) queue->last_set = node.before;
}

void deadlines_set(Deadline *nodes, DeadlineQueue *queue, uint32_t id, int64_t time, uint64_t order) {
  if (nodes[id].is_set) deadlines_clear(nodes, queue, id);
  nodes[id] = (Deadline){.time = time, .order = order, .is_set = true};
  if (queue->last_set && !deadline_precedes(&nodes[id], &nodes[queue->last_set])) {
    adopt(nodes, queue->last_set, id);
  } else {
    queue->first = meld(nodes, id, queue->first);
  }
  queue->last_set = id;
}
