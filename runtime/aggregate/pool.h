// A fixed number of items of one size, taken and given back in any order. Every operation is O(1).
#ifndef WEIR_AGGREGATE_POOL_H
#define WEIR_AGGREGATE_POOL_H

#include <assert.h>

#include "base/arena.h"

// From 1 to the capacity. Item 0 is never handed out: it stands for none, and starts as all zeros.
typedef uint32_t PoolId;

typedef struct Pool {
  char *items;
  size_t item_bytes;
  size_t capacity;
  PoolId highest_used;
  PoolId first_free;  // chained through each item's first bytes
} Pool;

static inline void pool_init(Pool *pool, Arena *arena, uint64_t capacity, uint64_t item_bytes) {
  uint64_t aligned = (item_bytes + sizeof(Word) - 1) / sizeof(Word) * sizeof(Word);
  // A capacity that ids cannot number asks the arena for an impossible size, and so fails as out of memory.
  uint64_t items = capacity < UINT32_MAX ? capacity + 1 : UINT64_MAX;
  *pool = (Pool){.items = arena_take(arena, items, aligned), .item_bytes = (size_t)aligned};
  pool->capacity = (size_t)capacity;
}

static inline void *pool_item(const Pool *pool, PoolId id) { return pool->items + id * pool->item_bytes; }

// Prefetches an item, or the start of a long item. It must be always_inline, or GCC drops the call as having no effect.
static inline __attribute__((always_inline)) void pool_prefetch(const Pool *pool, const void *item) {
  enum { CACHE_LINE = 64, MOST_BYTES = 1024 };
  size_t bytes = min_size(pool->item_bytes, MOST_BYTES);
  for (size_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch((const char *)item + at);
  __builtin_prefetch((const char *)item + bytes - 1);
}

// Takes a free item, whose contents are undefined.
static inline PoolId pool_take(Pool *pool) {
  PoolId id = pool->first_free;
  if (!id) {
    assert(pool->highest_used < pool->capacity && "the pool was sized for the worst case");
    return ++pool->highest_used;
  }
  memcpy(&pool->first_free, pool_item(pool, id), sizeof id);
  return id;
}

static inline void pool_give_back(Pool *pool, PoolId id) {
  memcpy(pool_item(pool, id), &pool->first_free, sizeof id);
  pool->first_free = id;
}

static inline void pool_give_back_all(Pool *pool) { pool->highest_used = pool->first_free = 0; }

#endif
