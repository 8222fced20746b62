#include "aggregate/ring.h"

void rings_init(Rings *rings, Summaries *summaries, Arena *arena, uint64_t ring_count, size_t capacity) {
  *rings = (Rings){.summaries = summaries,
                   .items = summaries_take(summaries, arena, ring_count * capacity),
                   .backs = summaries_take(summaries, arena, ring_count),
                   .capacity = (uint32_t)capacity};
}

// The oldest item is left as it is: it is about to go.
void ring_flip(const Rings *rings, size_t number, Ring *ring) {
  const Word *newer = ring_item(rings, number, ring_place(rings, ring, ring->count - 1));
  for (uint32_t age = ring->count - 1; age > 1; age--) {
    Word *item = ring_item(rings, number, ring_place(rings, ring, age - 1));
    summaries_merge(rings->summaries, item, item, newer);
    newer = item;
  }
  ring->front_count = ring->count;
}

void ring_persist(const Rings *rings, size_t number, Ring *ring, Archive *archive) {
  ring->count = (uint32_t)archive_count(archive, ring->count, rings->capacity);
  ring->front_count = (uint32_t)archive_count(archive, ring->front_count, ring->count);
  for (uint32_t age = 0; age < ring->count; age++) {
    summaries_persist(rings->summaries, ring_item(rings, number, ring_place(rings, ring, age)), archive);
  }
  if (ring->count > ring->front_count) summaries_persist(rings->summaries, ring_back(rings, number), archive);
}
