// Queues of summaries that give the total of what they hold, each in a fixed ring. Every operation is O(1), amortised.
//
// A queue is two stacks. Items go on the back as they are, and one summary holds the back's total. When an item has
// to leave and the front is empty, the back becomes the front, and each of its items is replaced by the total from
// that item on. The total of the queue is then its oldest item merged with the back's total.
#ifndef WEIR_AGGREGATE_RING_H
#define WEIR_AGGREGATE_RING_H

#include "aggregate/summary.h"

// One queue. All zeros is empty.
typedef struct Ring {
  uint32_t oldest;  // its place, from 0
  uint32_t count, front_count;
} Ring;

// The memory of several queues, which are numbered from 0.
typedef struct Rings {
  Summaries *summaries;
  Word *items;  // `capacity` for each queue
  Word *backs;  // one for each queue
  uint32_t capacity;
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

// There must be room.
static inline void ring_push(const Rings *rings, size_t number, Ring *ring, const Word *summary) {
  Word *item = ring_item(rings, number, ring_place(rings, ring, ring->count));
  __builtin_prefetch(item + rings->summaries->words);
  summaries_copy(rings->summaries, item, summary);
  summaries_extend(rings->summaries, ring_back(rings, number), ring->count > ring->front_count, summary);
  ring->count++;
}

// Makes the back the front.
void ring_flip(const Rings *rings, size_t number, Ring *ring);

// There must be an item.
static inline void ring_pop(const Rings *rings, size_t number, Ring *ring) {
  if (!ring->front_count) ring_flip(rings, number, ring);
  ring->oldest = ring_place(rings, ring, 1);
  ring->front_count--;
  ring->count--;
}

static inline void ring_total(const Rings *rings, size_t number, const Ring *ring, Word *total) {
  const Word *empty = rings->summaries->empty;
  summaries_merge(rings->summaries, total, ring->front_count ? ring_item(rings, number, ring->oldest) : empty,
                  ring->count > ring->front_count ? ring_back(rings, number) : empty);
}

void ring_persist(const Rings *rings, size_t number, Ring *ring, Archive *archive);

#endif
