// A fixed queue of rows, oldest first, through which the rows of each key form a chain. Every operation is O(1).
#ifndef WEIR_STEP_ROW_RING_H
#define WEIR_STEP_ROW_RING_H

#include "row/schema.h"

// A row keeps its id, from 1 to the capacity, while it is in the ring. 0 is none.
typedef uint32_t RingId;

typedef struct RingRow {
  RingId next;        // in its chain
  uint32_t key : 31;  // the id of the key whose chain it is in; 0 for none
  uint32_t is_marked : 1;
  Word row[];
} RingRow;

typedef struct RingChain {
  RingId first, last;
} RingChain;

typedef struct RowRing {
  const Schema *schema;
  Word *slots;
  size_t slot_words;
  size_t head;  // the slot of the oldest row
  size_t count, capacity;
} RowRing;

void row_ring_init(RowRing *ring, Arena *arena, const Schema *schema, size_t capacity);

// Saves or loads the rows and their marks. Loaded rows must be in time order, none after `newest`, and are in no chain.
void row_ring_persist(RowRing *ring, int64_t newest, Archive *archive);

// The id of the row that has `index` older ones before it.
static inline RingId row_ring_id(const RowRing *ring, size_t index) {
  size_t slot = ring->head + index;
  return (RingId)(slot < ring->capacity ? slot : slot - ring->capacity) + 1;
}

static inline RingRow *row_ring_get(const RowRing *ring, RingId id) {
  return (RingRow *)(ring->slots + (id - 1) * ring->slot_words);
}

static inline RingRow *row_ring_at(const RowRing *ring, size_t index) {
  return row_ring_get(ring, row_ring_id(ring, index));
}

static inline RingRow *row_ring_oldest(const RowRing *ring) {
  return (RingRow *)(ring->slots + ring->head * ring->slot_words);
}

// Adds a copy of a row, in no chain. The ring must have room.
static inline RingRow *row_ring_add(RowRing *ring, const Word *row) {
  RingRow *added = row_ring_at(ring, ring->count++);
  *added = (RingRow){0};
  words_copy(added->row, row, ring->schema->words);
  return added;
}

// The row stays readable until the next is added. A ring that empties starts over, and so stays in the cache.
static inline void row_ring_drop_oldest(RowRing *ring) {
  ring->head = --ring->count == 0 || ring->head + 1 == ring->capacity ? 0 : ring->head + 1;
}

static inline void row_ring_link(RowRing *ring, RingChain *chain, uint32_t key, RingId id) {
  row_ring_get(ring, id)->key = key;
  *(chain->first ? &row_ring_get(ring, chain->last)->next : &chain->first) = id;
  chain->last = id;
}

// `first` is the chain's first row.
static inline void row_ring_unlink(RingChain *chain, RingRow *first) {
  chain->first = first->next;
  first->key = 0;
}

#endif
