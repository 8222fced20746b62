// A sorted bag of numbers in one array. For a short list that is quicker than a tree, in a quarter of the memory.
//
// A removal leaves a hole, so a sliding window moves only the keys between the one that left and the one that comes.
// The hole keeps its old key, and so the array stays sorted for a search.
#ifndef WEIR_AGGREGATE_VALUE_LIST_H
#define WEIR_AGGREGATE_VALUE_LIST_H

#include "row/schema.h"

// Past this length, values that only rise are quicker in a tree.
enum { VALUE_LIST_MOST = 2048 };

// All zeros is empty.
typedef struct ValueList {
  uint32_t count, distinct;
  uint32_t hole;   // its place; `count` if there is none
  int64_t keys[];  // see `number_order_key`
} ValueList;

// The key that has `rank` before it.
static inline int64_t value_list_at(const ValueList *list, uint32_t rank) {
  return list->keys[rank + (rank >= list->hole)];
}

// There must be room.
void value_list_add(ValueList *list, int64_t key);

// Removes one of that key, which must be there.
void value_list_remove(ValueList *list, int64_t key);

#endif
