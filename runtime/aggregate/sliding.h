// The totals of a sliding window: for each partition, the summary of the rows in its queue (see kept.h).
//
// A queue's rows are two stacks. New rows join the back, whose total is kept up to date. When a row has to leave and
// the front is empty, all rows become the front. The window's total is the front's total from its oldest row on, merged
// with the back's total. So a row costs at most four merges on average, and nothing is ever subtracted.
//
// The front's totals are always summed from its newest row backwards, and only a few of them are stored: one in each
// block, for the front's rows after that block, and one for each of the next few rows to leave. These stored totals are
// only a cache. The results depend, to the last bit, only on the partition's rows and on where its front ends: not on
// other partitions, on the size of blocks, or on when, between two arrivals, an old row is dropped.
#ifndef WEIR_AGGREGATE_SLIDING_H
#define WEIR_AGGREGATE_SLIDING_H

#include "aggregate/kept.h"
#include "aggregate/summary.h"

// What is known of a front's totals, apart from its cache.
typedef enum FrontTotals {
  FRONT_UNSUMMED,
  FRONT_IN_BLOCKS,  // each block of the front has the total of the front's later blocks
  FRONT_GIVEN,      // the front's rows have no values, so its totals come from `SlidingCaches.given_front`
} FrontTotals;

// One partition. All zeros is empty. Room for a summary must follow it, for the total of its back.
typedef struct SlidingRows {
  _Alignas(Word) BlockQueue queue;
  uint32_t front_count;
  uint32_t used_in;      // `Summaries.settlings` when a merge that uses these totals was last queued
  uint16_t cached;       // totals in its cache, the last of which is the whole front's; 0 if they must be summed again
  uint8_t front_totals;  // a FrontTotals
} SlidingRows;

struct Sliding;

typedef struct SlidingCaches {
  Word *totals;  // a block's worth of summaries for each partition
  size_t words;  // the size of one partition's cache
  // An optional hook that is asked first for a front's total, and is also called when a partition is cleared. It
  // returns NULL unless the front is FRONT_GIVEN.
  const Word *(*given_front)(struct Sliding sliding, size_t partition, const SlidingRows *rows);
  void *given;
} SlidingCaches;

// Passed by value, so that where all three targets lie in one struct the compiler needs no loads to find them.
typedef struct Sliding {
  Summaries *summaries;
  Kept *kept;
  SlidingCaches *caches;
} Sliding;

// Also reserves `kept`.
void sliding_init(Sliding sliding, Arena *arena, RowRoom room);

static inline Word *sliding_back_total(const SlidingRows *rows) { return (Word *)(rows + 1); }

static inline Word *sliding_cache(Sliding sliding, size_t partition) {
  return sliding.caches->totals + partition * sliding.caches->words;
}

// Prefetches what a partition's next row will touch.
static inline __attribute__((always_inline)) void sliding_prefetch(Sliding sliding, size_t partition,
                                                                   const SlidingRows *rows) {
  const size_t words = sliding.summaries->words;
  if (!rows->queue.count) return;
  __builtin_prefetch(rows->queue.next_row + 1);
  __builtin_prefetch(sliding_cache(sliding, partition) + (rows->cached - min_size(rows->cached, 2)) * words);
  __builtin_prefetch(sliding_back_total(rows) + words - 1);
}

// For a long window whose rows leave one at a time: prefetches the block that will be summed next, which has long left
// the processor's cache. Each prefetch needs what the previous one loaded, so they are spread over the last three rows
// before the cached totals run out.
static inline __attribute__((always_inline)) void sliding_prefetch_next_block(Sliding sliding,
                                                                              const SlidingRows *rows) {
  enum { STEPS = 3 };
  if (__builtin_expect(rows->cached > STEPS || rows->front_count <= rows->cached, 1)) return;
  const BlockPool *pool = &sliding.kept->pool;
  const RowBlock *oldest = block_pool_block(pool, rows->queue.oldest);
  if (rows->cached == STEPS) {
    __builtin_prefetch(oldest);
  } else {
    pool_prefetch(&pool->blocks, block_pool_block(pool, oldest->newer));
  }
}

// Drops the oldest `count` rows.
static inline __attribute__((always_inline)) void sliding_drop(Sliding sliding, size_t partition, SlidingRows *rows,
                                                               uint32_t count) {
  kept_drop(sliding.kept, (KeptRows){&rows->queue, partition}, count);
  if (__builtin_expect(count < rows->cached, 1)) {
    rows->cached -= count;
    rows->front_count -= count;
    return;
  }
  rows->cached = 0;
  if (count <= rows->front_count) {
    rows->front_count -= count;
  } else {
    rows->front_count = rows->queue.count;
    rows->front_totals = FRONT_UNSUMMED;
  }
}

// The slow path of `sliding_front`.
const Word *sliding_sum_front(Sliding sliding, size_t partition, SlidingRows *rows);

// The front's total, for use in the next merge that is queued.
static inline const Word *sliding_front(Sliding sliding, size_t partition, SlidingRows *rows) {
  const Word *total = sliding.summaries->empty;
  if (__builtin_expect(rows->cached, 1)) {
    total = summaries_at(sliding.summaries, sliding_cache(sliding, partition), rows->cached - 1U);
  } else if (rows->front_count) {
    total = sliding_sum_front(sliding, partition, rows);
  }
  rows->used_in = sliding.summaries->settlings;
  return total;
}

static inline const Word *sliding_back(Sliding sliding, const SlidingRows *rows) {
  if (rows->queue.count == rows->front_count) return sliding.summaries->empty;
  return sliding_back_total(rows);
}

static inline void sliding_add(Sliding sliding, size_t partition, SlidingRows *rows, const Word *values) {
  rows->used_in = sliding.summaries->settlings;
  summaries_add_row(sliding.summaries, sliding_back_total(rows), rows->queue.count > rows->front_count, values);
  kept_add(sliding.kept, (KeptRows){&rows->queue, partition}, values);
}

static inline void sliding_total(Sliding sliding, size_t partition, SlidingRows *rows, Word *total) {
  const Word *front = sliding_front(sliding, partition, rows);
  summaries_merge(sliding.summaries, total, front, sliding_back(sliding, rows));
}

// `sliding_add` and `sliding_total` in one. A window must use either this function or those two, never both.
static inline __attribute__((always_inline)) void sliding_add_and_total(Sliding sliding, size_t partition,
                                                                        SlidingRows *rows, const Word *values,
                                                                        Word *total) {
  const Word *front = sliding_front(sliding, partition, rows);
  Word *back = sliding_back_total(rows);
  summaries_slide(sliding.summaries, (SummarySlide){values, sliding_back(sliding, rows), front, back, total});
  kept_add(sliding.kept, (KeptRows){&rows->queue, partition}, values);
}

// Call before a partition's number is reused for another key.
void sliding_clear(Sliding sliding, size_t partition, SlidingRows *rows);

// Sums the back again, after the queue and `front_count` have been loaded.
void sliding_rebuild(Sliding sliding, size_t partition, SlidingRows *rows);

#endif
