// The rows of values that a window keeps, and the indexes of them that some aggregates read.
//
// A sliding window keeps all its rows. Other windows keep rows only for aggregates that cannot be computed from a
// summary. Each partition has one queue of rows, which the window stores where it chooses. Rows leave in arrival order.
//
// An edit may add an aggregate whose values were not kept. Then the oldest rows of a partition lack some columns, or
// are not in its queue at all, and whatever reads those columns leaves such rows out.
#ifndef WEIR_AGGREGATE_KEPT_H
#define WEIR_AGGREGATE_KEPT_H

#include "aggregate/block_queue.h"
#include "aggregate/operands.h"

// A structure that answers some question about one field's values in each partition, such as which is the median.
typedef struct Index {
  const struct IndexKind *kind;
  Operands in;
  size_t max_values;   // the script's bound on distinct values, or 0. A bounded index needs no kept rows
  size_t value_count;  // over all partitions; only a kind that takes `max_values` counts them
} Index;

// A partition's rows are numbered from 0, in the order in which they came.
typedef struct IndexKind {
  size_t bytes;  // of the struct that starts with an Index
  // Unless the window `slides`, rows only ever leave a partition all at once.
  void (*reserve)(Index *index, Arena *arena, RowRoom room, bool slides);
  void (*add)(Index *index, size_t partition, const Word *value, uint64_t number);
  // A kind sets exactly one of these two. `remove` gets each value that leaves, and `forget_before` gets the number of
  // the oldest row that stays.
  void (*remove)(Index *index, size_t partition, const Word *value);
  void (*forget_before)(Index *index, size_t partition, uint64_t number);
  void (*clear)(Index *index, size_t partition);
  // Whether the value could be added once the rows before `number` have left. NULL if the kind takes no `max_values`.
  bool (*has_room)(Index *index, size_t partition, const Word *value, uint64_t number);
  // Prefetches what adding `coming` and removing `leaving`, which may be NULL, will touch. Round 1 may read what round
  // 0 has prefetched.
  void (*prefetch)(const Index *index, size_t partition, const Word *coming, const Word *leaving, int round);
} IndexKind;

// The rows in a partition's window are those numbered from `first` up to, but not including, `end`.
typedef struct RowNumbers {
  uint64_t first, end;
} RowNumbers;

typedef struct Kept {
  bool has_queues;  // rows are stored, in `pool`
  BlockPool pool;
  Schema stored;  // the columns as they lie in a stored row
  Field *stored_fields;
  size_t count, capacity;  // of the rows in all queues
  Index **indexes;
  size_t index_count;
  bool has_own_bounds;      // some index has `max_values`
  bool is_numbered;         // there are indexes, or the queues may lack some of the window's rows
  RowNumbers *numbers;      // by partition, if `is_numbered`
  uint32_t *lacking;        // by partition and column: how many of the queue's oldest rows lack that column
  uint32_t *lacking_slots;  // by word of a row of values: the number of the column that starts there
  bool has_lacking;         // false while every count is 0
} Kept;

// The rows of one partition.
typedef struct KeptRows {
  BlockQueue *queue;
  size_t partition;
} KeptRows;

// Legal order: init, add indexes, set `has_queues` and `pool.first_word`, add columns, reserve, then all else.
void kept_init(Kept *kept, Arena *arena, size_t max_indexes, size_t max_columns, size_t max_words);

// Aggregates that ask for the same index share it.
Index *kept_add_index(Kept *kept, Arena *arena, const IndexKind *kind, const Operands *operands, size_t max_values);

// Columns are added in the order in which they lie in a row of values. The time counts as one.
void kept_add_column(Kept *kept, Field column);

void kept_reserve(Kept *kept, Arena *arena, RowRoom room, bool slides);

// The first index that has no room for the row's value once the partition's oldest `leaving` rows have gone, or NULL.
// A partition that does not exist yet is given as SIZE_MAX.
const Index *kept_full_index(const Kept *kept, size_t partition, const Word *values, uint32_t leaving);

// See IndexKind.prefetch. The arguments are rows of values.
void kept_prefetch(const Kept *kept, size_t partition, const Word *coming, const Word *leaving, int round);

void kept_index_row(Kept *kept, size_t partition, const Word *values);

// Adds a row to the partition's queue and indexes. The caller must have checked that there is room.
static inline __attribute__((always_inline)) void kept_add(Kept *kept, KeptRows rows, const Word *values) {
  if (kept->has_queues) {
    kept->count++;
    block_queue_push(&kept->pool, rows.queue, values);
  }
  if (kept->is_numbered) kept_index_row(kept, rows.partition, values);
}

// Takes the oldest `count` rows out of the indexes. Returns how many of them are in the queue.
uint32_t kept_unindex_rows(Kept *kept, KeptRows rows, uint64_t count);

// Drops the oldest `count` rows.
static inline __attribute__((always_inline)) void kept_drop(Kept *kept, KeptRows rows, uint64_t count) {
  uint32_t queued = kept->is_numbered || kept->has_lacking ? kept_unindex_rows(kept, rows, count) : (uint32_t)count;
  kept->count -= queued;
  block_queue_drop(&kept->pool, rows.queue, queued);
}

static inline uint32_t *kept_lacking_at(const Kept *kept, size_t partition, size_t word) {
  return &kept->lacking[partition * kept->stored.count + kept->lacking_slots[word]];
}

// How many of the queue's oldest rows lack one of the operands.
uint32_t kept_lacking(const Kept *kept, size_t partition, const Operands *operands);

// How many of the window's oldest `count` rows are in its queue.
uint32_t kept_queued(const Kept *kept, KeptRows rows, uint64_t count);

// Removes the window's rows from `from` up to `to` from the indexes that have `remove`, or puts them back if `hides` is
// false. This lets `early` evaluate an overlapping window that starts after the oldest one.
void kept_hide(Kept *kept, KeptRows rows, uint64_t from, uint64_t to, bool hides);

// Adds the rows of a queue that has just been loaded to an index. Returns false if some value found no room.
bool kept_index_queue(Kept *kept, Index *index, KeptRows rows);

#endif
