// Queues of summaries that give the total of what they hold, each in a fixed ring. Every operation is O(1), amortised.
//
// A queue is two stacks. Items go on the back as they are, and one summary holds the back's total. When an item has
// to leave and the front is empty, the back becomes the front, and each of its items is replaced by the total from
// that item on. The total of the queue is then its oldest item merged with the back's total.
//
// That flip would be a long pause in a long queue. So a back that has grown to a block is sealed, and waits between
// the two stacks. The blocks' totals are the items of another, much shorter queue, and blocks flip one at a time.
#ifndef WEIR_AGGREGATE_RING_H
#define WEIR_AGGREGATE_RING_H

#include "aggregate/summary.h"

// One queue. All zeros is empty.
typedef struct Ring {
  uint32_t oldest;  // its place, from 0
  uint32_t count, front_count, back_count;
} Ring;

// The memory of several queues, which are numbered from 0.
typedef struct Rings {
  Summaries *summaries;
  Word *items;  // `capacity` for each queue
  Word *backs;  // one for each queue
  uint32_t capacity;
  uint32_t block_items;  // UINT32_MAX if the queues are too short to have blocks
  struct Rings *blocks;
  Ring *block_rings;  // one for each queue; it means nothing while that has no block
  Word *middles;      // one for each queue: the total of its blocks
} Rings;

void rings_init(Rings *rings, Summaries *summaries, Arena *arena, uint64_t ring_count, size_t capacity);

// The place of the item that has `age` older ones, or of the next item if `age` is the count.
static inline uint32_t ring_place(const Rings *rings, const Ring *ring, uint32_t age) {
  uint32_t place = ring->oldest + age;
  return place >= rings->capacity ? place - rings->capacity : place;
}

static inline Word *ring_item(const Rings *rings, size_t number, uint32_t place) {
  return rings->items + (number * rings->capacity + place) * rings->summaries->words;
}

static inline Word *ring_back(const Rings *rings, size_t number) {
  return rings->backs + number * rings->summaries->words;
}

static inline Word *ring_middle(const Rings *rings, size_t number) {
  return rings->middles + number * rings->summaries->words;
}

static inline bool ring_has_blocks(const Ring *ring) { return ring->count > ring->front_count + ring->back_count; }

// Makes the back a block.
void ring_seal(const Rings *rings, size_t number, Ring *ring);

// There must be room.
static inline void ring_push(const Rings *rings, size_t number, Ring *ring, const Word *summary) {
  Word *item = ring_item(rings, number, ring_place(rings, ring, ring->count));
  summaries_copy(rings->summaries, item, summary);
  summaries_extend(rings->summaries, ring_back(rings, number), ring->back_count, summary);
  ring->count++;
  if (++ring->back_count == rings->block_items) ring_seal(rings, number, ring);
}

// Makes the oldest block the front, or the back if there is none.
void ring_flip(const Rings *rings, size_t number, Ring *ring);

// There must be an item.
static inline void ring_pop(const Rings *rings, size_t number, Ring *ring) {
  if (!ring->front_count) ring_flip(rings, number, ring);
  ring->oldest = ring_place(rings, ring, 1);
  ring->front_count--;
  ring->count--;
}

// The total of all but the back. If that takes a merge, it is put in `room`.
static inline const Word *ring_before_back(const Rings *rings, size_t number, const Ring *ring, Word *room) {
  const Word *front = ring->front_count ? ring_item(rings, number, ring->oldest) : rings->summaries->empty;
  if (!ring_has_blocks(ring)) return front;
  summaries_merge(rings->summaries, room, front, ring_middle(rings, number));
  return room;
}

static inline void ring_total(const Rings *rings, size_t number, const Ring *ring, Word *total) {
  const Word *back = ring->back_count ? ring_back(rings, number) : rings->summaries->empty;
  summaries_merge(rings->summaries, total, ring_before_back(rings, number, ring, total), back);
}

// Pushes a row and takes the total, as a slide. `ring_push` and `ring_total` may follow only once that is settled.
static inline void ring_slide(const Rings *rings, size_t number, Ring *ring, const Word *row, Word *total) {
  Word *item = ring_item(rings, number, ring_place(rings, ring, ring->count)), *back = ring_back(rings, number);
  const Word *front = ring_before_back(rings, number, ring, total);
  __builtin_prefetch(item + 2 * rings->summaries->words -
                     1);  // the end of the front's oldest item, if the ring is full
  __builtin_prefetch(back);
  summaries_slide(rings->summaries,
                  (Slide){row, ring->back_count ? back : rings->summaries->empty, front, item, back, total});
  ring->count++;
  if (++ring->back_count == rings->block_items) ring_seal(rings, number, ring);
}

void ring_persist(const Rings *rings, size_t number, Ring *ring, Archive *archive);

#endif
