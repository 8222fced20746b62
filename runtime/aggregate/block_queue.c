#include "aggregate/block_queue.h"

#include <assert.h>
#include <math.h>

// Work is done a block at a time, so blocks are kept long enough to spread its fixed cost, unless the queues are
// expected to be shorter than that. A position in the longest block still fits 16 bits.
enum { SHORTEST_BLOCK = 4, QUICK_BLOCK = 16, LONGEST_BLOCK = 4096 };

// A queue's first and last blocks may hold as little as one row.
static uint64_t blocks_for(RowRoom room, uint64_t each) {
  uint64_t partitions = room.partitions;
  uint64_t blocks = room.rows_each ? partitions * (1 + (room.rows_each + each - 2) / each)
                                   : (room.rows + 2 * partitions * (each - 1)) / each;
  return blocks < room.rows ? blocks : room.rows;
}

uint32_t block_pool_best_block(RowRoom room, size_t row_words, size_t note_words) {
  uint64_t expected = room.rows_each ? room.rows_each : room.rows / room.partitions + 1;
  if (expected <= QUICK_BLOCK) return (uint32_t)(room.rows_each ? expected : max_size(expected, SHORTEST_BLOCK));
  uint32_t best = QUICK_BLOCK;
  double fewest_words = INFINITY;
  for (uint32_t each = QUICK_BLOCK; each <= LONGEST_BLOCK; each++) {
    double words = (double)blocks_for(room, each) * (1 + (double)note_words + each * (double)row_words) +
                   (double)room.partitions * each * (double)note_words;
    if (words < fewest_words) best = each;
    fewest_words = fmin(words, fewest_words);
  }
  return best;
}

void block_pool_reserve(BlockPool *pool, Arena *arena, RowRoom room) {
  assert(pool->first_word <= 1 && pool->block_rows >= 1 && pool->block_rows <= LONGEST_BLOCK);
  uint64_t words = pool->note_words + (uint64_t)pool->block_rows * pool->row_words;
  pool_init(&pool->blocks, arena, blocks_for(room, pool->block_rows), sizeof(RowBlock) + words * sizeof(Word));
}

void block_queue_add_block(BlockPool *pool, BlockQueue *queue) {
  PoolId id = pool_take(&pool->blocks);
  block_pool_block(pool, id)->older = queue->newest;
  *(queue->count ? &block_pool_block(pool, queue->newest)->newer : &queue->oldest) = id;
  queue->newest = id;
  queue->next_row = block_pool_row(pool, id, 0);
  if (!queue->count) queue->oldest_row = queue->next_row;
  queue->room = (uint16_t)pool->block_rows;
}

void block_queue_drop_blocks(BlockPool *pool, BlockQueue *queue, uint32_t count) {
  assert(count <= queue->count);
  if (!count) return;
  uint32_t start = queue->start + count;
  queue->count -= count;
  for (; start >= pool->block_rows && queue->oldest != queue->newest; start -= pool->block_rows) {
    PoolId spent = queue->oldest;
    queue->oldest = block_pool_block(pool, spent)->newer;
    pool_give_back(&pool->blocks, spent);
  }
  queue->start = (uint16_t)start;
  queue->oldest_row = block_pool_row(pool, queue->oldest, start);
  if (queue->count) return;
  pool_give_back(&pool->blocks, queue->oldest);
  *queue = (BlockQueue){0};
}

Word *block_queue_seek(const BlockPool *pool, const BlockQueue *queue, RowCursor *cursor, uint32_t age) {
  assert(age < queue->count);
  if (age < cursor->age / 2) {
    *cursor = block_queue_cursor(queue);
  } else if (age > cursor->age + (queue->count - cursor->age) / 2) {
    *cursor = (RowCursor){queue->newest, pool->block_rows - queue->room - 1, queue->count - 1};
  }
  int64_t place = (int64_t)cursor->place + age - cursor->age;
  for (; place < 0; place += pool->block_rows) cursor->block = block_pool_block(pool, cursor->block)->older;
  for (; place >= pool->block_rows; place -= pool->block_rows) {
    cursor->block = block_pool_block(pool, cursor->block)->newer;
  }
  cursor->place = (uint32_t)place;
  cursor->age = age;
  return block_pool_row(pool, cursor->block, cursor->place);
}
