#include "base/heap.h"

static void sift_up(Heap *heap, size_t at, HeapItem item) {
  for (; at > 0 && heap_item_before(&item, &heap->items[(at - 1) / 2]); at = (at - 1) / 2) {
    heap->items[at] = heap->items[(at - 1) / 2];
  }
  heap->items[at] = item;
}

void heap_push(Heap *heap, HeapItem item) { sift_up(heap, heap->count++, item); }

// Moves the hole to a leaf first: the last item nearly always belongs there, and that walk has no branch to miss.
HeapItem heap_pop(Heap *heap) {
  HeapItem least = heap->items[0];
  size_t count = --heap->count, hole = 0;
  for (size_t child = 1; child < count; hole = child, child = 2 * hole + 1) {
    child += heap_item_before(&heap->items[child + 1], &heap->items[child]) & (child + 1 < count);
    heap->items[hole] = heap->items[child];
  }
  sift_up(heap, hole, heap->items[count]);
  return least;
}
