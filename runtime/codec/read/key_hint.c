#include "codec/read/key_hint.h"

#include <stdio.h>

#include "codec/read/nearest.h"

enum { SEARCHED_BYTES = 16 * 1024 };  // a record may give a reject for each element, and each is searched anew

// The most similar key, among those that no field reads, in the map where the path stops matching.
static Bytes near_key(const PathNode *node, const char *const *found, const char *record_end) {
  while (!found[node->parent->slot]) node = node->parent;
  Nearest nearest = nearest_to(node->key);
  Cursor cursor = {found[node->parent->slot], record_end};
  Token map;
  if (!node->key.data || packed_next(&cursor, &map) != SCAN_OK || map.kind != TOKEN_MAP) return nearest.name;
  for (uint32_t i = 0; i < map.count; i++) {
    Value key = packed_take(&cursor).value;
    if (key.kind == VALUE_TEXT && !path_child(node->parent, &key)) nearest_offer(&nearest, key.text);
    packed_take(&cursor);
  }
  return nearest.name;
}

typedef struct Search {
  Bytes wanted;
  Buffer path;       // the keys down to the search's position, with a dot after each
  size_t list_size;  // the length of the prefix of `path` that leads to the enclosing list; 0 outside lists
} Search;

// Searches a value for the wanted key at any depth. In a list only the first item is searched.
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

KeyHint key_hint(const Record *record, const Place *place, bool may_suggest_unnest) {
  const PathNode *node = place->node;
  Bytes packed = record->packed;
  KeyHint hint = {""};
  if (!packed.data || packed.size > SEARCHED_BYTES || record_find(record, place)) return hint;
  char room[100];
  Search search = {node->key, {.data = room, .capacity = sizeof room}, 0};
  Bytes near =
      near_key(node, place->is_in_element ? record->found_in_element : record->found, packed.data + packed.size);
  // Only a plain name is searched for in nested values: a longer path shows that its author knows the record's shape.
  bool is_plain_name = !place->is_in_element && !node->parent->parent && node->key.data;
  if (!near.data && is_plain_name && find_within(&search, cursor_of(packed)))
    near = (Bytes){room, search.path.size - 1};
  if (search.list_size && may_suggest_unnest) {
    snprintf(hint.text, sizeof hint.text, "`%.*s`: is that the `path`, with `unnest = \"%.*s\"`?", (int)near.size,
             near.data, (int)search.list_size - 1, room);
  } else if (near.data) {
    snprintf(hint.text, sizeof hint.text, "`%.*s`: is that the `path`?", (int)min_size(near.size, sizeof room),
             near.data);
  }
  return hint;
}
