// A fixed binary heap of items ordered by time, then by a tie-breaking number. Push and pop are O(log N).
#ifndef WEIR_BASE_HEAP_H
#define WEIR_BASE_HEAP_H

#include "base/bytes.h"

typedef struct HeapItem {
  int64_t time;
  uint64_t order;
  size_t id;
} HeapItem;

typedef struct Heap {
  HeapItem *items;  // the caller's memory; items[0] is the least
  size_t count;
} Heap;

static inline bool heap_item_before(const HeapItem *a, const HeapItem *b) {
  return (a->time < b->time) | ((a->time == b->time) & (a->order < b->order));
}

void heap_push(Heap *heap, HeapItem item);
HeapItem heap_pop(Heap *heap);

#endif
