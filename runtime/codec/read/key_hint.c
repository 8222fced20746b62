#include "codec/read/key_hint.h"

#include <stdio.h>

#include "codec/read/nearest.h"

enum { SEARCHED_BYTES = 16 * 1024 };  // a record may give a reject for each element, and each is searched anew

// Among the keys that no field takes, where the path breaks off.
static Bytes near_key(const PathNode *node, const char *record_end) {
  while (!node->parent->at) node = node->parent;
  Nearest nearest = nearest_to(node->key);
  Cursor cursor = {node->parent->at, record_end};
  Token map;
  if (!node->key.data || packed_next(&cursor, &map) != SCAN_OK || map.kind != TOKEN_MAP) return nearest.name;
  for (uint32_t i = 0; i < map.count; i++) {
    Value key = packed_take(&cursor).value;
    if (key.kind == VALUE_TEXT && path_node_by_key(node->parent, key.text) == node->parent->stranger) {
      nearest_offer(&nearest, key.text);
    }
    packed_take(&cursor);
  }
  return nearest.name;
}

typedef struct Search {
  Bytes wanted;
  Buffer path;       // to where the search is, with a dot after each key
  size_t list_size;  // how much of the path leads to the list that it is in; 0 outside lists
} Search;

// Of a list it looks at the first item alone.
static bool find_within(Search *search, Cursor value) {
  Token head;
  if (packed_next(&value, &head) != SCAN_OK || token_children(&head) == 0) return false;
  size_t size = search->path.size;
  if (head.kind == TOKEN_LIST) {
    bool is_found = find_within(search, value);
    if (is_found) search->list_size = size;
    return is_found;
  }
  for (uint32_t i = 0; i < head.count; i++, packed_take(&value)) {
    Value key = packed_take(&value).value;
    if (key.kind != VALUE_TEXT) continue;
    buffer_truncate(&search->path, size);
    buffer_print(&search->path, "%.*s.", EXCERPT(key.text));
    if (!search->path.overflowed && (bytes_equal(key.text, search->wanted) || find_within(search, value))) return true;
  }
  return false;
}

KeyHint key_hint(const Paths *paths, const PathNode *node, Bytes record) {
  KeyHint hint = {""};
  if (!node || node->at || !record.data || record.size > SEARCHED_BYTES) return hint;
  char room[100];
  Search search = {node->key, {.data = room, .capacity = sizeof room}, 0};
  Bytes near = near_key(node, record.data + record.size);
  // Only a plain name is looked for further in: a longer path shows that its author knows the record's shape.
  bool is_plain_name = node->parent == &paths->root && node->key.data;
  if (!near.data && is_plain_name && find_within(&search, cursor_of(record)))
    near = (Bytes){room, search.path.size - 1};
  if (search.list_size && !paths->unnested) {
    snprintf(hint.text, sizeof hint.text, "`%.*s`: is that the `path`, with `unnest = \"%.*s\"`?", (int)near.size,
             near.data, (int)search.list_size - 1, room);
  } else if (near.data) {
    snprintf(hint.text, sizeof hint.text, "`%.*s`: is that the `path`?", (int)min_size(near.size, sizeof room),
             near.data);
  }
  return hint;
}
