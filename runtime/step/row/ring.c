#include "step/row/ring.h"

#include "base/clock.h"

void row_ring_init(RowRing *ring, Arena *arena, const Schema *schema, size_t capacity) {
  *ring = (RowRing){.schema = schema, .slot_words = words_for(sizeof(RingRow)) + schema->words, .capacity = capacity};
  ring->slots = arena_take(arena, capacity, (uint64_t)ring->slot_words * sizeof(Word));
}

void row_ring_persist(RowRing *ring, int64_t newest, Archive *archive) {
  ring->count = archive_count(archive, ring->count, ring->capacity);
  int64_t last = TIME_MIN;
  for (size_t i = 0; i < ring->count && !archive->failed; i++) {
    RingRow *held = row_ring_at(ring, i);
    held->is_marked = archive_count(archive, held->is_marked, 1);
    row_persist(ring->schema, held->row, archive);
    archive_require(archive, last <= row_time(held->row) && row_time(held->row) <= newest);
    last = row_time(held->row);
  }
}
