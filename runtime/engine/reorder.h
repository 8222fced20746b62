// Holds rows, and gives them back ordered by time, then by arrival.
//
// Most rows come in order: those join a queue, at O(1). Stragglers go into a heap, at O(log N). A row that was taken
// out stays readable until `reorder_recycle`, so BATCH_ROWS may be taken between two calls of that.
#ifndef WEIR_ENGINE_REORDER_H
#define WEIR_ENGINE_REORDER_H

#include "base/clock.h"
#include "base/heap.h"
#include "row/function.h"

typedef struct Reorder {
  const Schema *schema;
  size_t capacity;  // one more row than this fits, so that a full buffer can choose which to let go
  size_t count;
  Word *slots;  // from 1; each is a word that links it to the next in its list, then a row
  size_t highest_used;
  size_t first_free, first_taken, last_taken, queue_head, queue_tail;
  Heap stragglers;
  uint64_t arrivals;
} Reorder;

void reorder_init(Reorder *reorder, Arena *arena, const Schema *schema, size_t capacity);

void reorder_put(Reorder *reorder, const Word *row);

// TIME_MAX when it is empty.
int64_t reorder_oldest_time(const Reorder *reorder);

const Word *reorder_take(Reorder *reorder);
void reorder_recycle(Reorder *reorder);

// `scratch` has room for one row.
void reorder_persist(Reorder *reorder, Word *scratch, Archive *archive);

#endif
