// Queues of rows, oldest first. A queue is a chain of blocks, which all queues take from one pool, so one key may hold
// any share of the rows. Pushing and dropping a row are O(1).
//
// A pool may store only a run of each row's words. Rows are still given and returned as pointers to where their word 0
// would be, and the words outside the run mean nothing.
#ifndef WEIR_AGGREGATE_BLOCK_QUEUE_H
#define WEIR_AGGREGATE_BLOCK_QUEUE_H

#include "aggregate/pool.h"

// How many rows a window holds, at most.
typedef struct RowRoom {
  size_t partitions;
  uint64_t rows;     // over all partitions
  size_t rows_each;  // 0 if any one may take them all
} RowRoom;

typedef struct RowBlock {
  PoolId older, newer;  // undefined at the ends of the queue
  Word note[];          // `note_words` for the pool's owner, and then the rows
} RowBlock;

// All zeros is empty. An empty queue has no block.
typedef struct BlockQueue {
  Word *oldest_row, *next_row;  // derived from the other members, and cached because every row needs them
  PoolId oldest, newest;
  uint32_t count;
  uint16_t start;  // the place of the oldest row in its block
  uint16_t room;   // the free places in the newest block
} BlockQueue;

typedef struct BlockPool {
  Pool blocks;
  size_t first_word, row_words;  // the run that is stored; `first_word` is 0 or 1
  size_t note_words;
  uint32_t block_rows;
} BlockPool;

// A position in a queue. Dropping rows invalidates it.
typedef struct RowCursor {
  PoolId block;
  uint32_t place;
  uint32_t age;  // the number of older rows
} RowCursor;

// The number of rows per block that needs the least memory in total. It counts `note_words` extra in each block, and
// for each partition a cache of `note_words` per row of one block.
uint32_t block_pool_best_block(RowRoom room, size_t row_words, size_t note_words);

// Set all members but `blocks` first.
void block_pool_reserve(BlockPool *pool, Arena *arena, RowRoom room);

static inline RowBlock *block_pool_block(const BlockPool *pool, PoolId id) { return pool_item(&pool->blocks, id); }

static inline Word *block_pool_row(const BlockPool *pool, PoolId id, size_t place) {
  return block_pool_block(pool, id)->note + pool->note_words + place * pool->row_words - pool->first_word;
}

void block_queue_add_block(BlockPool *pool, BlockQueue *queue);

// Adds a row as the newest, and returns it for the caller to fill. The rows must stay within the pool's RowRoom.
static inline Word *block_queue_extend(BlockPool *pool, BlockQueue *queue) {
  if (__builtin_expect(!queue->room, 0)) block_queue_add_block(pool, queue);
  Word *row = queue->next_row;
  queue->next_row = row + pool->row_words;
  queue->count++;
  queue->room--;
  return row;
}

static inline void block_queue_push(BlockPool *pool, BlockQueue *queue, const Word *row) {
  const size_t words = pool->row_words, first = pool->first_word;
  if (words - 1 < 2) {  // the commonest sizes, 1 and 2, without a loop
    Word low = row[first], high = row[first + words - 1], *to = block_queue_extend(pool, queue) + first;
    to[0] = low;
    to[words - 1] = high;
  } else {
    words_copy_inline(block_queue_extend(pool, queue) + first, row + first, words);
  }
}

void block_queue_drop_blocks(BlockPool *pool, BlockQueue *queue, uint32_t count);

// Drops the oldest `count` rows.
static inline void block_queue_drop(BlockPool *pool, BlockQueue *queue, uint32_t count) {
  if (__builtin_expect(count < queue->count && queue->start + count < pool->block_rows, 1)) {
    queue->oldest_row += count * pool->row_words;
    queue->start += count;
    queue->count -= count;
  } else {
    block_queue_drop_blocks(pool, queue, count);
  }
}

static inline RowCursor block_queue_cursor(const BlockQueue *queue) {
  return (RowCursor){queue->oldest, queue->start, 0};
}

// Moves the cursor to the row at `age` (0 is the oldest), and returns that row. It walks the blocks from the cursor or
// from an end of the queue, whichever is nearest.
Word *block_queue_seek(const BlockPool *pool, const BlockQueue *queue, RowCursor *cursor, uint32_t age);

#endif
