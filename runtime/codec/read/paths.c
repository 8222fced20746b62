#include "codec/read/paths.h"

// Building -----------------------------------------------------------------------------------------------------------

static KeyPrint key_print(Bytes key) {
  if (key.size >= sizeof(uint64_t)) return key_print_padded(key);
  uint64_t head = 0;
  for (size_t i = 0; i < key.size; i++) head |= (uint64_t)(uint8_t)key.data[i] << 8 * i;
  return (KeyPrint){htole64(head), 0, key.size};
}

// A position's fingerprint has the size SIZE_MAX, so it never equals a key's.
static KeyPrint position_print(int64_t position) { return (KeyPrint){(uint64_t)position, 0, SIZE_MAX}; }

static bool is_same_step(const PathNode *a, const PathNode *b) {
  return b->key.data ? a->key.data && bytes_equal(a->key, b->key) : a->position == b->position;
}

const PathNode *paths_add(Paths *paths, Arena *arena, const Plan *steps) {
  PathNode *node = &paths->root;
  for (size_t i = 0; i < steps->count; i++) {
    PathNode step = {.key = plan_get(&steps->items[i], "key")->text,
                     .position = plan_int(&steps->items[i], "position", 0),
                     .parent = node,
                     .depth = i + 1,
                     .sibling = node->child};
    PathNode *child = node->child;
    while (child && !is_same_step(child, &step)) child = child->sibling;
    if (!child) {
      child = node->child = ARENA_NEW(arena, PathNode);
      *child = step;
    }
    paths->has_positions |= i == 0 && step.position;
    node = child;
  }
  node->is_read = true;
  return node;
}

static void link_child(PathNode *child, KeyPrint print, Arena *arena) {
  PathLink *link = ARENA_NEW(arena, PathLink), **bucket = path_bucket(child->parent, print);
  *link = (PathLink){print, child, *bucket};
  *bucket = link;
}

static void list_by_first_byte(const PathNode **nodes, PathNode *child) {
  const PathNode **entry = &nodes[child->key.size ? (uint8_t)*child->key.data : '"'];
  bool is_plain = child->key.size < sizeof child->quoted_key && !memchr(child->key.data, '"', child->key.size);
  if (!*entry && is_plain) {
    *(char *)mempcpy(child->quoted_key, child->key.data, child->key.size) = '"';
    child->quoted_bits = (uint32_t)(UINT32_C(2) << child->key.size) - 1;
  }
  *entry = child;
}

static void index_node(Paths *paths, PathNode *node, Arena *arena) {
  enum { BUCKETS_PER_CHILD = 16 };  // so that an unread key usually hashes to an empty bucket
  size_t children = 0, buckets = 2;
  for (const PathNode *child = node->child; child; child = child->sibling) children++;
  for (node->bucket_shift = 63; buckets < children * BUCKETS_PER_CHILD; buckets *= 2) node->bucket_shift--;
  node->buckets = ARENA_ARRAY(arena, PathLink *, buckets);
  static const PathNode *const none[UINT8_MAX + 1];
  const PathNode **by_first_byte = children ? ARENA_ARRAY(arena, const PathNode *, UINT8_MAX + 1) : NULL;
  node->by_first_byte = children ? by_first_byte : none;
  node->slot = paths->slot_count++;
  for (PathNode *child = node->child; child; child = child->sibling) {
    index_node(paths, child, arena);
    if (child->position) link_child(child, position_print(child->position), arena);
    if (!child->key.data) continue;
    link_child(child, key_print(child->key), arena);
    list_by_first_byte(by_first_byte, child);
    node->key_sizes |= UINT64_C(1) << min_size(child->key.size, 63);
  }
  node->slots_end = paths->slot_count;
}

void paths_index(Paths *paths, Arena *arena) { index_node(paths, &paths->root, arena); }

// Searching ----------------------------------------------------------------------------------------------------------

const PathNode *path_child_by_position(const PathNode *node, int64_t position) {
  return path_child_by_print(node, (Bytes){0}, position_print(position));
}

const PathNode *path_child(const PathNode *node, const Value *key) {
  if (key->kind == VALUE_INTEGER) return path_child_by_position(node, key->integer);
  if (key->kind != VALUE_TEXT || !(node->key_sizes >> min_size(key->text.size, 63) & 1)) return NULL;
  if (key->text.size && !node->by_first_byte[(uint8_t)*key->text.data]) return NULL;
  return path_child_by_print(node, key->text, key_print(key->text));
}

static Scan read_key(const PathNode *node, Cursor *cursor, size_t depth_left, const PathNode **child) {
  Cursor start = *cursor;
  Token key;
  Scan scan = packed_next(cursor, &key);
  if (scan != SCAN_OK) return scan;
  *child = path_child(node, &key.value);
  if (key.kind == TOKEN_SCALAR) return SCAN_OK;
  *cursor = start;
  return packed_skip_any(cursor, depth_left);
}

// A fast path: takes a map's pairs while each is a short key with a small scalar and is far from the end of the input.
// Returns how many pairs are left.
static inline uint32_t pass_plain_pairs(const PathNode *node, Cursor *cursor, uint32_t left, const char **found) {
  enum { LONGEST_PAIR = 1 + PRINTED_BYTES + SHORT_TEXT_SIZES };
  const char *at = cursor->at, *end = cursor->end;
  for (; left && end - at >= LONGEST_PAIR; left--) {
    Bytes key = {at + 1, (size_t)(uint8_t)*at - TAG_SHORT_TEXT};
    if (key.size > PRINTED_BYTES) break;
    const char *value = key.data + key.size;
    size_t size = packed_sizes[(uint8_t)*value];
    if (size == 0) break;
    const PathNode *child = path_child_by_print(node, key, key_print_padded(key));
    if (child) path_note(child, value, found);
    at = value + size;
  }
  cursor->at = at;
  return left;
}

// Moves past the node's value, noting where its children start.
static Scan enter(const PathNode *node, Cursor *cursor, size_t depth_left, const char **found) {
  Token head;
  Scan scan = packed_next(cursor, &head);
  if (scan != SCAN_OK || head.kind == TOKEN_SCALAR) return scan;
  if (depth_left-- == 0) return SCAN_DEEP;
  for (uint32_t left = head.count; left && scan == SCAN_OK; left--) {
    const PathNode *child = NULL;
    if (head.kind == TOKEN_LIST) {
      child = path_child_by_position(node, (int64_t)head.count - left + 1);
    } else {
      left = pass_plain_pairs(node, cursor, left, found);
      if (left == 0 || (scan = read_key(node, cursor, depth_left, &child)) != SCAN_OK) break;
    }
    if (child) path_note(child, cursor->at, found);
    scan = child && child->child ? enter(child, cursor, depth_left, found) : packed_skip(cursor, depth_left);
  }
  return scan;
}

Scan paths_find(const Paths *paths, Cursor *value, size_t depth_limit, const char **found) {
  memset((void *)found, 0, paths->slot_count * sizeof *found);
  found[0] = value->at;
  return paths->root.child ? enter(&paths->root, value, depth_limit, found) : packed_skip(value, depth_limit);
}

bool paths_list_is_record(const Paths *paths, bool starts_with_scalar) {
  return paths->has_positions && (starts_with_scalar || paths->has_nested_first);
}
