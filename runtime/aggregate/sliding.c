#include "aggregate/sliding.h"

void sliding_init(Sliding sliding, Arena *arena, RowRoom room) {
  BlockPool *pool = &sliding.kept->pool;
  size_t words = sliding.summaries->words;
  pool->block_rows = block_pool_best_block(room, pool->row_words, words);
  bool fits_cache = room.rows_each && room.rows_each <= pool->block_rows;
  pool->note_words = fits_cache ? 0 : words;
  kept_reserve(sliding.kept, arena, room, true);
  sliding.caches->totals = summaries_take(sliding.summaries, arena, (uint64_t)room.partitions * pool->block_rows);
  sliding.caches->words = pool->block_rows * words;
}

// Consecutive rows within one block.
typedef struct Stretch {
  PoolId block;
  uint32_t newest_place, count;
  uint32_t end_age;  // the age of the stretch's newest row, plus 1
} Stretch;

// The rows just before `end_age` that lie in one block.
static Stretch stretch_before(const BlockPool *pool, const BlockQueue *queue, uint32_t end_age) {
  RowCursor cursor = block_queue_cursor(queue);
  block_queue_seek(pool, queue, &cursor, end_age - 1);
  return (Stretch){cursor.block, cursor.place, (uint32_t)min_size(cursor.place + 1, end_age), end_age};
}

static Stretch older_stretch(const BlockPool *pool, Stretch stretch) {
  uint32_t end_age = stretch.end_age - stretch.count;
  return (Stretch){block_pool_block(pool, stretch.block)->older, pool->block_rows - 1,
                   (uint32_t)min_size(pool->block_rows, end_age), end_age};
}

// Folds only the newest `known` rows, which have the part's columns. The totals for older rows repeat the last total.
static void fold_with_lacking(const Part *part, SummaryFold fold, size_t known) {
  size_t count = fold.count;
  fold.count = min_size(count, known);
  part->kind->fold(part, &fold);
  const Word *total = fold.count ? fold.totals + (fold.count - 1) * fold.stride : fold.newer;
  for (size_t i = fold.count; i < count; i++) {
    memmove(fold.totals + i * fold.stride + part->at, total + part->at, part->words * sizeof(Word));
  }
}

static inline void fold_stretch(Sliding sliding, size_t partition, Stretch stretch, const Word *newer, Word *totals,
                                size_t stride) {
  const Kept *kept = sliding.kept;
  const Word *newest_row = block_pool_row(&kept->pool, stretch.block, stretch.newest_place);
  SummaryFold fold = {newest_row, kept->pool.row_words, stretch.count, newer, totals, stride};
  const Part *part = sliding.summaries->parts;
  for (const Part *end = part + sliding.summaries->part_count; part < end; part++) {
    if (__builtin_expect(kept->has_lacking, 0)) {
      fold_with_lacking(part, fold,
                        stretch.end_age - min_size(kept_lacking(kept, partition, &part->in), stretch.end_age));
    } else {
      part->kind->fold(part, &fold);
    }
  }
}

// Gives every block of the front but its last the total of the front's rows in later blocks.
static void sum_blocks(Sliding sliding, size_t partition, SlidingRows *rows) {
  const BlockPool *pool = &sliding.kept->pool;
  const Word *newer = sliding.summaries->empty;
  assert(pool->note_words == sliding.summaries->words);
  for (Stretch stretch = stretch_before(pool, &rows->queue, rows->front_count); stretch.count < stretch.end_age;) {
    Stretch older = older_stretch(pool, stretch);
    RowBlock *block = block_pool_block(pool, older.block);
    pool_prefetch(&pool->blocks, block);
    fold_stretch(sliding, partition, stretch, newer, block->note, 0);
    newer = block->note;
    stretch = older;
  }
  rows->front_totals = FRONT_IN_BLOCKS;
}

// Fills the cache for a front that fits in it whole. Such a front lies in one block or two.
static void sum_short_front(Sliding sliding, size_t partition, SlidingRows *rows, Word *cache) {
  const BlockPool *pool = &sliding.kept->pool;
  const size_t words = sliding.summaries->words;
  const Word *newer = sliding.summaries->empty;
  const BlockQueue *queue = &rows->queue;
  uint32_t in_oldest = (uint32_t)min_size(rows->front_count, pool->block_rows - queue->start);
  uint32_t beyond = rows->front_count - in_oldest;
  if (beyond) {
    Stretch stretch = {block_pool_block(pool, queue->oldest)->newer, beyond - 1, beyond, rows->front_count};
    fold_stretch(sliding, partition, stretch, newer, cache, words);
    newer = cache + (beyond - 1) * words;
  }
  Stretch stretch = {queue->oldest, queue->start + in_oldest - 1, in_oldest, in_oldest};
  fold_stretch(sliding, partition, stretch, newer, cache + beyond * words, words);
  rows->cached = (uint16_t)rows->front_count;
}

// Fills the cache for the rows of a longer front's oldest block.
static void sum_oldest_block(Sliding sliding, size_t partition, SlidingRows *rows, Word *cache) {
  const BlockPool *pool = &sliding.kept->pool;
  if (rows->front_totals != FRONT_IN_BLOCKS) sum_blocks(sliding, partition, rows);
  uint32_t count = pool->block_rows - rows->queue.start;
  pool_prefetch(&pool->blocks, block_pool_block(pool, rows->queue.oldest));
  Stretch stretch = {rows->queue.oldest, pool->block_rows - 1, count, count};
  fold_stretch(sliding, partition, stretch, block_pool_block(pool, stretch.block)->note, cache,
               sliding.summaries->words);
  rows->cached = (uint16_t)count;
}

// Runs any queued merges that use a partition's totals, before those totals are overwritten directly.
static void release_totals(Sliding sliding, const SlidingRows *rows) {
  if (rows->used_in == sliding.summaries->settlings) summaries_settle(sliding.summaries);
}

const Word *sliding_sum_front(Sliding sliding, size_t partition, SlidingRows *rows) {
  assert(rows->front_count && rows->front_count <= rows->queue.count);
  const Word *given = sliding.caches->given_front ? sliding.caches->given_front(sliding, partition, rows) : NULL;
  if (given) return given;
  Word *cache = sliding_cache(sliding, partition);
  release_totals(sliding, rows);
  if (rows->front_count <= sliding.kept->pool.block_rows) {
    sum_short_front(sliding, partition, rows, cache);
  } else {
    sum_oldest_block(sliding, partition, rows, cache);
  }
  return summaries_at(sliding.summaries, cache, rows->cached - 1U);
}

void sliding_clear(Sliding sliding, size_t partition, SlidingRows *rows) {
  release_totals(sliding, rows);
  sliding_drop(sliding, partition, rows, rows->queue.count);
  rows->front_totals = FRONT_UNSUMMED;
  if (sliding.caches->given_front) sliding.caches->given_front(sliding, partition, rows);
}

void sliding_rebuild(Sliding sliding, size_t partition, SlidingRows *rows) {
  const Kept *kept = sliding.kept;
  const Summaries *summaries = sliding.summaries;
  Word *back = sliding_back_total(rows);
  words_copy(back, summaries->empty, summaries->words);
  for (const Part *part = summaries->parts; part < summaries->parts + summaries->part_count; part++) {
    RowCursor cursor = block_queue_cursor(&rows->queue);
    size_t first = max_size(rows->front_count, kept_lacking(kept, partition, &part->in));
    for (uint32_t age = (uint32_t)first; age < rows->queue.count; age++) {
      const Word *values = block_queue_seek(&kept->pool, &rows->queue, &cursor, age);
      part->kind->merge(part, &(SummaryMerge){back, back, values, true}, 1);
    }
  }
}
