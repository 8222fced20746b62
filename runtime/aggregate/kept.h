// The rows that a window keeps for the aggregates that no summary can serve.
//
// Each partition has a queue of entries, oldest first, in one shared pool. An entry has a note for each field that is
// kept in order (ordering.h). Only for a custom aggregate does it hold the row.
#ifndef WEIR_AGGREGATE_KEPT_H
#define WEIR_AGGREGATE_KEPT_H

#include "aggregate/ordering.h"

typedef struct KeptEntry {
  PoolId older, newer;
  Word notes[];  // then the row's position, and the row
} KeptEntry;

typedef struct KeptQueue {
  PoolId oldest, newest;
  uint32_t count;
} KeptQueue;

typedef struct Kept {
  bool is_used;  // if not, it has taken no memory, and only `kept_is_full` and `kept_persist` may be called
  bool holds_rows;
  const Schema *schema;
  Ordering *orderings;
  size_t ordering_count;
  KeptQueue *queues;  // by partition
  Pool entries;
  size_t position_at;  // in an entry, in words
  Word *loaded_row;
} Kept;

// Legal order: init, order fields and set `holds_rows`, reserve, then all else.
void kept_init(Kept *kept, Arena *arena, const Schema *schema);

// Returns the number of the field's ordering.
size_t kept_order_field(Kept *kept, const Field *field, bool has_mode);

// Partitions are numbered from 0.
void kept_reserve(Kept *kept, Arena *arena, KeptRoom room);

static inline bool kept_is_full(const Kept *kept) { return kept->is_used && pool_is_full(&kept->entries); }

// There must be room. `position` is the row's in the step's input.
void kept_add(Kept *kept, size_t partition, const Word *row, uint64_t position);

// Drops the partition's oldest `count` rows.
void kept_drop(Kept *kept, size_t partition, uint64_t count);

static inline void kept_clear(Kept *kept, size_t partition) {
  kept_drop(kept, partition, kept->queues[partition].count);
}

static inline KeptEntry *kept_entry(const Kept *kept, PoolId id) { return pool_item(&kept->entries, id); }

// These two need `holds_rows`.
static inline Word *kept_position(const Kept *kept, PoolId id) {
  return (Word *)pool_item(&kept->entries, id) + kept->position_at;
}

static inline Word *kept_row(const Kept *kept, PoolId id) { return kept_position(kept, id) + 1; }

// Saves or loads a partition, which its window knows to have `count` rows.
void kept_persist(Kept *kept, size_t partition, uint64_t count, Archive *archive);

#endif
