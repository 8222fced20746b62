#include "aggregate/ring.h"

// Flipping this many items takes a few microseconds. Saved state depends on it.
enum { BLOCK_ITEMS = 1024 };

// Queues of blocks have blocks of their own, to a depth of three at most.
// NOLINTBEGIN(misc-no-recursion)

void rings_init(Rings *rings, Summaries *summaries, Arena *arena, uint64_t ring_count, size_t capacity) {
  *rings = (Rings){.summaries = summaries,
                   .items = summaries_take(summaries, arena, ring_count * capacity),
                   .backs = summaries_take(summaries, arena, ring_count),
                   .capacity = (uint32_t)capacity,
                   .block_items = UINT32_MAX};
  if (capacity <= BLOCK_ITEMS) return;
  rings->block_items = BLOCK_ITEMS;
  rings->blocks = ARENA_NEW(arena, Rings);
  rings->block_rings = ARENA_ARRAY(arena, Ring, ring_count);
  rings->middles = summaries_take(summaries, arena, ring_count);
  rings_init(rings->blocks, summaries, arena, ring_count, capacity / BLOCK_ITEMS);
}

void ring_seal(const Rings *rings, size_t number, Ring *ring) {
  Ring *blocks = &rings->block_rings[number];
  summaries_settle_slides(rings->summaries);
  if (!ring_has_blocks(ring)) *blocks = (Ring){0};
  ring_push(rings->blocks, number, blocks, ring_back(rings, number));
  ring_total(rings->blocks, number, blocks, ring_middle(rings, number));
  ring->back_count = 0;
}

void ring_flip(const Rings *rings, size_t number, Ring *ring) {
  summaries_settle_slides(rings->summaries);
  if (ring_has_blocks(ring)) {
    ring_pop(rings->blocks, number, &rings->block_rings[number]);
    ring_total(rings->blocks, number, &rings->block_rings[number], ring_middle(rings, number));
    ring->front_count = BLOCK_ITEMS;
  } else {
    ring->front_count = ring->back_count;
    ring->back_count = 0;
  }
  // The front may wrap around the ring's end.
  uint32_t unwrapped = (uint32_t)min_size(ring->front_count, rings->capacity - ring->oldest);
  const Word *newer = rings->summaries->empty;
  if (unwrapped < ring->front_count) {
    summaries_accumulate(rings->summaries, ring_item(rings, number, 0), ring->front_count - unwrapped, newer);
    newer = ring_item(rings, number, 0);
  }
  // The oldest item is left as it is: it is about to go.
  summaries_accumulate(rings->summaries, ring_item(rings, number, ring->oldest + 1), unwrapped - 1, newer);
}

static void persist_blocks(const Rings *rings, size_t number, const Ring *ring, Archive *archive) {
  uint32_t items = ring->count - ring->front_count - ring->back_count;
  if (!archive_require(archive, rings->blocks)) return;
  ring_persist(rings->blocks, number, &rings->block_rings[number], archive);
  summaries_persist(rings->summaries, ring_middle(rings, number), archive);
  archive_require(archive, items == rings->block_rings[number].count * BLOCK_ITEMS);
}

void ring_persist(const Rings *rings, size_t number, Ring *ring, Archive *archive) {
  ring->count = (uint32_t)archive_count(archive, ring->count, rings->capacity);
  ring->front_count = (uint32_t)archive_count(archive, ring->front_count, ring->count);
  size_t back_limit = min_size(ring->count - ring->front_count, rings->block_items - 1);
  ring->back_count = (uint32_t)archive_count(archive, ring->back_count, back_limit);
  for (uint32_t age = 0; age < ring->count; age++) {
    summaries_persist(rings->summaries, ring_item(rings, number, ring_place(rings, ring, age)), archive);
  }
  if (ring->back_count) summaries_persist(rings->summaries, ring_back(rings, number), archive);
  if (ring_has_blocks(ring)) persist_blocks(rings, number, ring, archive);
}

// NOLINTEND(misc-no-recursion)
