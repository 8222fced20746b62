// :over with `range`. The rows of all keys lie in one ring, in time order, and expire from its old end.
//
// Each key's rows are the two stacks that aggregate/ring.h describes, as two chains. All keys flip together, in one
// walk from the newest row to the oldest: that reads memory in order, where a walk along a chain would wait for each
// row. So the ring holds all fronts, and after them all backs.
//
// A key that expires or is evicted leaves holes in the ring, which has spare places for them.
// With `following`, a row's output waits until no row within its reach can still come.
#ifndef WEIR_STEP_WINDOW_OVER_RANGE_H
#define WEIR_STEP_WINDOW_OVER_RANGE_H

#include "step/window/window.h"

// In the ring, from 1. Place 0 stands for none, and holds the summary of no rows.
typedef uint32_t Place;

typedef struct Held {
  int64_t time;
  KeyId key;       // 0 for a hole
  Place below;     // on its stack
  Word summary[];  // then the row, if outputs wait
} Held;

typedef struct Partition {
  Place front, back;  // the tops of the stacks: the oldest row of the one, and the newest of the other
  uint32_t count;
  int64_t first_time, last_time;
} Partition;

typedef struct OverRange {
  Window window;
  char *ring;
  size_t held_bytes;
  Place oldest, end, last_place;  // `end` is always free, so the ring is empty when it is `oldest`
  Place first_back;               // the rows from here on are in backs
  Place oldest_waiting;           // the rows from here on wait; 0 if none does
  size_t count, max_rows;         // holes aside
  Word *backs;                    // by id, the total of the back; that of 0 is empty
  uint32_t *key_numbers;          // by id, while saving
  int64_t range, following;
  bool waits;
} OverRange;

static inline Held *held_at(const OverRange *over, Place place) {
  return (Held *)(over->ring + place * over->held_bytes);
}

static inline Place place_after(const OverRange *over, Place place) {
  return place == over->last_place ? 1 : place + 1;
}

static inline Place place_before(const OverRange *over, Place place) {
  return place == 1 ? over->last_place : place - 1;
}

static inline Word *held_row(const OverRange *over, Held *held) {
  return held->summary + over->window.aggregates.summaries.words;
}

static inline Partition *partition_at(const OverRange *over, KeyId id) { return keys_payload(&over->window.keys, id); }

static inline Word *back_total(const OverRange *over, KeyId id) {
  return window_summary_at(&over->window, over->backs, id);
}

static inline void stack_on(Place *top, Held *held, Place place) {
  held->below = *top;
  *top = place;
}

// Adds a row as the newest of all, on its key's back. Its summary is left to the caller.
static inline Held *hold(OverRange *over, KeyId key, Partition *partition, int64_t time) {
  Place place = over->end;
  Held *held = held_at(over, place);
  over->end = place_after(over, place);
  over->count++;
  held->time = partition->last_time = time;
  held->key = key;
  stack_on(&partition->back, held, place);
  partition->count++;
  return held;
}

// Chains all rows anew, after they or `first_back` have moved. There are no holes.
void over_range_restack(OverRange *over);

void over_range_persist(Step *step, Archive *archive);

#endif
