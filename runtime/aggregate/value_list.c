#include "aggregate/value_list.h"

// The first of `length` places whose key is no less. Each half is computed, not branched on: it is as good as random.
static inline size_t place_for(const int64_t *keys, size_t length, int64_t key) {
  size_t place = 0;
  if (length == 0) return place;
  for (; length > 1; length -= length / 2) place += keys[place + length / 2 - 1] < key ? length / 2 : 0;
  return place + (keys[place] < key);
}

// Moves the hole, by moving the keys between.
static inline void move_hole(ValueList *list, size_t place) {
  size_t low = min_size(place, list->hole), length = max_size(place, list->hole) - low, goes_up = place > list->hole;
  if (length) memmove(list->keys + low + !goes_up, list->keys + low + goes_up, length * sizeof *list->keys);
}

void value_list_add(ValueList *list, int64_t key) {
  size_t place = place_for(list->keys, list->count + (list->hole < list->count), key);
  place -= place > list->hole;
  move_hole(list, place);
  list->keys[place] = key;
  list->distinct += place == list->count || list->keys[place + 1] != key;
  list->hole = ++list->count;
}

void value_list_remove(ValueList *list, int64_t key) {
  move_hole(list, list->count);
  list->hole = (uint32_t)place_for(list->keys, list->count--, key);
  list->distinct -= list->hole == list->count || list->keys[list->hole + 1] != key;
}
