// A fixed queue of rows, oldest first, through which the rows of each key form a chain. Every operation is O(1).
#ifndef WEIR_STEP_JOIN_ROW_QUEUE_H
#define WEIR_STEP_JOIN_ROW_QUEUE_H

#include <assert.h>

#include "row/schema.h"

// A row keeps its id, from 1 to the capacity, while it is in the queue. 0 is none.
typedef uint32_t QueueId;

typedef struct QueuedRow {
  QueueId next : 31;             // in its chain
  uint32_t is_newly_marked : 1;  // marked after the checkpoint under way began, which must save it as unmarked
  uint32_t key : 31;             // the id of the key whose chain it is in; 0 for none
  uint32_t is_marked : 1;
  Word row[];
} QueuedRow;

typedef struct RowChain {
  QueueId first, last;
} RowChain;

typedef struct RowQueue {
  const Schema *schema;
  Word *slots;
  size_t slot_words;
  size_t head;  // the slot of the oldest row
  size_t count, capacity;
} RowQueue;

// A queue with no memory yet.
static inline RowQueue row_queue_of(const Schema *schema) {
  return (RowQueue){.schema = schema, .slot_words = words_for(sizeof(QueuedRow)) + schema->words};
}

// The id of the row that has `index` older ones before it.
static inline QueueId row_queue_id(const RowQueue *queue, size_t index) {
  size_t slot = queue->head + index;
  return (QueueId)(slot < queue->capacity ? slot : slot - queue->capacity) + 1;
}

// How many rows are older than the one with this id.
static inline size_t row_queue_index(const RowQueue *queue, QueueId id) {
  return id - 1 >= queue->head ? id - 1 - queue->head : id - 1 + queue->capacity - queue->head;
}

static inline QueuedRow *row_queue_get(const RowQueue *queue, QueueId id) {
  return (QueuedRow *)(queue->slots + (id - 1) * queue->slot_words);
}

// `id` may be 0.
static inline __attribute__((always_inline)) void row_queue_prefetch(const RowQueue *queue, QueueId id) {
  __builtin_prefetch(row_queue_get(queue, id + !id));
}

static inline QueuedRow *row_queue_at(const RowQueue *queue, size_t index) {
  return row_queue_get(queue, row_queue_id(queue, index));
}

static inline QueuedRow *row_queue_oldest(const RowQueue *queue) {
  return (QueuedRow *)(queue->slots + queue->head * queue->slot_words);
}

// Adds a row, in no chain and with undefined cells.
static inline QueuedRow *row_queue_add(RowQueue *queue) {
  assert(queue->count < queue->capacity);
  QueuedRow *added = row_queue_at(queue, queue->count++);
  *added = (QueuedRow){0};
  return added;
}

// The dropped row stays readable until the next is added. A queue that becomes empty starts again at its first slot, so
// that a short queue keeps using memory that is in the cache.
static inline void row_queue_drop_oldest(RowQueue *queue) {
  assert(queue->count > 0);
  queue->head = --queue->count == 0 || queue->head + 1 == queue->capacity ? 0 : queue->head + 1;
}

static inline void row_queue_link(RowQueue *queue, RowChain *chain, uint32_t key, QueueId id) {
  row_queue_get(queue, id)->key = key;
  if (chain->first) {
    row_queue_get(queue, chain->last)->next = id;
  } else {
    chain->first = id;
  }
  chain->last = id;
}

// `first` is the chain's first row.
static inline void row_queue_unlink(RowChain *chain, QueuedRow *first) {
  assert(chain->first && first->key);
  chain->first = first->next;
  first->key = 0;
}

#endif
