// One step of the paths that a source's fields have. Finding a child by its key costs the same however many there are.
#ifndef WEIR_CODEC_READ_PATH_NODE_H
#define WEIR_CODEC_READ_PATH_NODE_H

#include "row/packed.h"

enum { PRINTED_BYTES = 16 };

// Tells apart all keys of up to PRINTED_BYTES: their size, and their first and last 8 bytes.
typedef struct KeyPrint {
  uint64_t head, tail;
  size_t size;
} KeyPrint;

typedef struct PathNode {
  const char *at;  // where its value starts in the latest record; NULL if that has none
  KeyPrint print;
  struct PathNode *same_slot;
  bool is_entered;   // the search goes on inside its value
  Bytes key;         // no data if it has none
  int64_t position;  // from 1, in a list or as a map's integer key; 0 if it has none. A column has both.
  struct PathNode *parent, *child, *sibling;
  // Its children by key. `stranger` stands for every other key.
  struct PathNode **slots, *stranger;
  unsigned slot_shift;
} PathNode;

// Follows the steps of a plan's path from `node`, adding those that are new.
PathNode *path_node_add(PathNode *node, Arena *arena, const Plan *steps);

// Readies the whole tree for look-ups, once all paths are added.
void path_node_index(PathNode *node, Arena *arena);

// The key starts at least 8 readable bytes.
static inline KeyPrint key_print_padded(Bytes key) {
  if (key.size > 8) return (KeyPrint){load_word(key.data), load_word(key.data + key.size - 8), key.size};
  return (KeyPrint){load_word(key.data) & load_word(first_bytes_mask(key.size)), 0, key.size};
}

KeyPrint key_print(Bytes key);

static inline PathNode **path_node_slot(const PathNode *node, KeyPrint print) {
  return &node->slots[(print.head + 3 * print.tail + print.size) * UINT64_C(0x9e3779b97f4a7c15) >> node->slot_shift];
}

// These give `node->stranger` if there is no such child.

static inline __attribute__((always_inline)) PathNode *path_node_by_print(const PathNode *node, Bytes key,
                                                                          KeyPrint print) {
  for (PathNode *child = *path_node_slot(node, print); child; child = child->same_slot) {
    if (child->print.head != print.head || child->print.tail != print.tail || child->print.size != print.size) continue;
    if (key.size <= PRINTED_BYTES || bytes_equal(child->key, key)) return child;
  }
  return node->stranger;
}

static inline PathNode *path_node_by_key(const PathNode *node, Bytes key) {
  return path_node_by_print(node, key, key_print(key));
}

static inline PathNode *path_node_by_position(const PathNode *node, int64_t position) {
  PathNode *child = position > 0 ? node->child : NULL;
  while (child && child->position != position) child = child->sibling;
  return child ? child : node->stranger;
}

#endif
