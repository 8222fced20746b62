// The paths that are read in a record, as one tree, so that one pass over the record finds them all.
//
// A search gives a list of pointers, `found`, with one slot for each node: where the node's value starts in the
// record, or NULL if the record has none. Where a key comes twice, the last one counts.
#ifndef WEIR_CODEC_READ_PATHS_H
#define WEIR_CODEC_READ_PATHS_H

#include "row/packed.h"

// A key's fingerprint: its size, and its first and last 8 bytes. It tells apart all keys of up to PRINTED_BYTES.
typedef struct KeyPrint {
  uint64_t head, tail;
  size_t size;
} KeyPrint;

enum { PRINTED_BYTES = 16 };

typedef struct PathNode PathNode;

// An entry in a node's hash table of its children.
typedef struct PathLink {
  KeyPrint print;
  PathNode *child;
  struct PathLink *next;
} PathLink;

struct PathNode {
  size_t slot, slots_end;  // the node's descendants have the slots between these two
  PathNode *child, *sibling, *parent;
  PathLink **buckets;
  unsigned bucket_shift;
  uint64_t key_sizes;  // bit N is set if a child's key has N bytes; bit 63 stands for all longer keys too
  // The node's children, indexed by the first byte of their key. If several share that byte, the entry is any of them.
  // The empty key is listed under '"'.
  const PathNode *const *by_first_byte;
  // The key and its closing quote, for a single vector compare. Empty if the key is long, or if a sibling with the same
  // first byte was indexed earlier.
  char quoted_key[16];
  uint32_t quoted_bits;  // a bit for each byte of `quoted_key`; 0 if that is empty
  size_t depth;          // 0 for the root
  bool is_read;          // a path ends here
  Bytes key;             // no data if it has none
  int64_t position;      // from 1, in a list or as a map's integer key; 0 if it has none. A named column has both.
};

// Legal order: start from zeros, add paths, index, search.
typedef struct Paths {
  PathNode root;
  size_t slot_count;
  bool has_positions;     // a path starts with a position, so a record may be a list
  bool has_nested_first;  // the first item of such a list is itself a list or map
} Paths;

// Adds a path, given as a plan's list of steps that have a `key`, a `position` or both. Returns its last node.
const PathNode *paths_add(Paths *paths, Arena *arena, const Plan *steps);
void paths_index(Paths *paths, Arena *arena);

// Moves past one msgpack value, and fills all of `found` if the value is valid.
Scan paths_find(const Paths *paths, Cursor *value, size_t depth_limit, const char **found);

// Whether a top-level list is one record rather than a list of records, judging by its first item.
bool paths_list_is_record(const Paths *paths, bool starts_with_scalar);

// Finding a child. Each of these gives NULL if there is none, and costs the same however many children there are. -----

// At least 8 bytes must be readable from the start of the key.
static inline KeyPrint key_print_padded(Bytes key) {
  if (key.size > 8) return (KeyPrint){load_word(key.data), load_word(key.data + key.size - 8), key.size};
  return (KeyPrint){load_word(key.data) & load_word(first_bytes_mask(key.size)), 0, key.size};
}

static inline PathLink **path_bucket(const PathNode *node, KeyPrint print) {
  return &node->buckets[(print.head + 3 * print.tail + print.size) * UINT64_C(0x9e3779b97f4a7c15) >>
                        node->bucket_shift];
}

ALWAYS_INLINE const PathNode *path_child_by_print(const PathNode *node, Bytes key, KeyPrint print) {
  for (const PathLink *link = *path_bucket(node, print); link; link = link->next) {
    if (link->print.head != print.head || link->print.tail != print.tail || link->print.size != print.size) continue;
    if (key.size <= PRINTED_BYTES || bytes_equal(link->child->key, key)) return link->child;
  }
  return NULL;
}

const PathNode *path_child_by_position(const PathNode *node, int64_t position);

// For the key of a msgpack map, which may be any value.
const PathNode *path_child(const PathNode *node, const Value *key);

// Notes where a node's value starts. If its key has come before, what was found inside the earlier value is forgotten.
static inline void path_note(const PathNode *node, const char *at, const char **found) {
  for (size_t slot = node->slot + 1; node->child && found[node->slot] && slot < node->slots_end; slot++) {
    found[slot] = NULL;
  }
  found[node->slot] = at;
}

#endif
