// Queues of ids by time. An id has at most one deadline, in one queue; all queues share one array of nodes.
//
// Each queue is a pairing heap, so a change costs O(log N), amortised. A new deadline that is no earlier than the last
// one set becomes its child. So deadlines that are set in rising order, as most are, form a chain and cost O(1).
#ifndef WEIR_BASE_DEADLINES_H
#define WEIR_BASE_DEADLINES_H

#include "base/bytes.h"

typedef struct Deadline {
  int64_t time;
  uint64_t order;  // breaks ties
  uint32_t child, sibling;
  uint32_t before;  // its parent if it is the first child, else the sibling before it; 0 for the root
  bool is_set;
} Deadline;

// All zeros is an empty queue. Ids count from 1; node 0 must exist, and is written to.
typedef struct DeadlineQueue {
  uint32_t first;  // the id with the earliest deadline; 0 if there is none
  uint32_t last_set;
} DeadlineQueue;

static inline bool deadline_precedes(const Deadline *a, const Deadline *b) {
  return a->time < b->time || (a->time == b->time && a->order < b->order);
}

// Replaces the id's deadline, if it has one.
void deadlines_set(Deadline *nodes, DeadlineQueue *queue, uint32_t id, int64_t time, uint64_t order);

// Does nothing if the id has none.
void deadlines_clear(Deadline *nodes, DeadlineQueue *queue, uint32_t id);

#endif
