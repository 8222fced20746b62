// Queues of summaries that give the total of what they hold, each in a fixed ring. Every operation is O(1), amortised.
// :hop queues its slices in them, and :grid the cells of a line.
//
// A queue is two stacks. Items go on the back as they are, and one summary holds the back's total. When an item has
// to leave and the front is empty, the back becomes the front, and each of its items is replaced by the total from
// that item on. The total of the queue is then its oldest item merged with the back's total.
#ifndef WEIR_AGGREGATE_SUMMARY_QUEUE_H
#define WEIR_AGGREGATE_SUMMARY_QUEUE_H

#include <assert.h>

#include "aggregate/summary.h"

// One queue. All zeros is empty.
typedef struct SummaryQueue {
  uint32_t oldest;  // its place in the ring, from 0
  uint32_t count, front_count;
} SummaryQueue;

// The memory of several queues, which are numbered from 0.
typedef struct SummaryQueues {
  Summaries *summaries;
  Word *items;  // `capacity` for each queue
  Word *backs;  // the total of each queue's back
  uint32_t capacity;
} SummaryQueues;

void summary_queues_init(SummaryQueues *queues, Summaries *summaries, Arena *arena, uint64_t count, size_t capacity);

// The index, among the items of all queues, of the item at `age` (0 is the oldest).
static inline size_t summary_queue_place(const SummaryQueues *queues, size_t number, const SummaryQueue *queue,
                                         uint32_t age) {
  uint32_t place = queue->oldest + age;
  return number * queues->capacity + (place >= queues->capacity ? place - queues->capacity : place);
}

static inline Word *summary_queue_item(const SummaryQueues *queues, size_t number, const SummaryQueue *queue,
                                       uint32_t age) {
  return summaries_at(queues->summaries, queues->items, summary_queue_place(queues, number, queue, age));
}

static inline const Word *summary_queue_back(const SummaryQueues *queues, size_t number, const SummaryQueue *queue) {
  if (queue->count == queue->front_count) return queues->summaries->empty;
  return summaries_at(queues->summaries, queues->backs, number);
}

// Appends the item that the caller has already written at the place after the newest.
static inline void summary_queue_extend(const SummaryQueues *queues, size_t number, SummaryQueue *queue) {
  summaries_merge(queues->summaries, summaries_at(queues->summaries, queues->backs, number),
                  summary_queue_back(queues, number, queue), summary_queue_item(queues, number, queue, queue->count));
  queue->count++;
}

static inline void summary_queue_push(const SummaryQueues *queues, size_t number, SummaryQueue *queue,
                                      const Word *summary) {
  assert(queue->count < queues->capacity);
  summaries_copy(queues->summaries, summary_queue_item(queues, number, queue, queue->count), summary);
  summary_queue_extend(queues, number, queue);
}

// Turns the back into the front. The oldest item gets no total, as it is about to be popped.
void summary_queue_flip(const SummaryQueues *queues, size_t number, SummaryQueue *queue);

static inline void summary_queue_pop(const SummaryQueues *queues, size_t number, SummaryQueue *queue) {
  assert(queue->count);
  if (!queue->front_count) summary_queue_flip(queues, number, queue);
  queue->oldest = queue->oldest + 1 == queues->capacity ? 0 : queue->oldest + 1;
  queue->front_count--;
  queue->count--;
}

// The total of all but the oldest `skipped` items. If the skipped items reach into the back, this costs a merge for
// each remaining item.
void summary_queue_total(const SummaryQueues *queues, size_t number, const SummaryQueue *queue, uint32_t skipped,
                         Word *total);

#endif
