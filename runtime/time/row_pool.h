// The memory of the rows that wait for a watermark: a source's `buffer`.
//
// Each row lies in a numbered slot. One word of the slot holds two slot numbers, with which lists and trees link their
// rows. If the rows have their time in a field, that word is the row's own time word, so a slot is no larger than a
// row.
//
// A row that was taken out stays readable until `row_pool_recycle`. At most BATCH_ROWS may be taken between two calls
// of that.
#ifndef WEIR_TIME_ROW_POOL_H
#define WEIR_TIME_ROW_POOL_H

#include <assert.h>

#include "base/clock.h"
#include "base/spill.h"
#include "row/function.h"

// From 1. 0 is none.
typedef uint32_t Slot;

// Slots in memory, or in the spill file.
typedef struct SlotRange {
  Slot first_free;  // a list
  Slot used;        // slots from here on have never held a row
} SlotRange;

typedef struct RowPool {
  const Schema *schema;
  size_t time_at, links_at, slot_words;
  size_t count;     // the rows held. It may be one more than fit, so that the caller can choose which to let go
  size_t capacity;  // the rows that fit in memory
  Word *memory;
  Slot memory_slots;  // higher slots are in the spill file
  SlotRange in_memory, in_file;
  bool may_spill;  // the script did not state the capacity
  Spill spill;
  size_t file_rows;  // the slots of the file that are in use
  Slot taken[BATCH_ROWS];
  size_t taken_count;
  Slot spare[2 * BATCH_ROWS];  // free slots in memory that are on no list, as walking a list stalls on each link
  size_t spare_count;
} RowPool;

// `time_at` is the word of a row that holds its time. With a capacity of 0, no row may be added.
void row_pool_init(RowPool *pool, Arena *arena, const Schema *schema, size_t time_at, size_t capacity);

static inline size_t row_pool_slot_bytes(const RowPool *pool) { return pool->slot_words * sizeof(Word); }

static inline Word *row_pool_row(const RowPool *pool, Slot slot) {
  if (__builtin_expect(slot < pool->memory_slots, 1)) return pool->memory + slot * pool->slot_words;
  return (Word *)pool->spill.data + (slot - pool->memory_slots) * pool->slot_words;
}

static inline int64_t row_pool_time(const RowPool *pool, Slot slot) {
  return row_pool_row(pool, slot)[pool->time_at].integer;
}

static inline uint64_t *row_pool_links(const RowPool *pool, Slot slot) {
  return &row_pool_row(pool, slot)[pool->links_at].bits;
}

// Whether the spill file has room for the rows that exceed the capacity, after growing if need be.
bool row_pool_spills(RowPool *pool);

// Whether a row must be removed before another is added.
static inline bool row_pool_overflows(RowPool *pool) {
  return pool->count > pool->capacity && !(pool->may_spill && row_pool_spills(pool));
}

// For `row_pool_add`, when no slot is spare.
Slot row_pool_find_slot(RowPool *pool);

// Copies a row in. The pool must not overflow.
static inline Slot row_pool_add(RowPool *pool, const Word *row) {
  Slot slot = pool->spare_count ? pool->spare[--pool->spare_count] : row_pool_find_slot(pool);
  words_copy_inline(row_pool_row(pool, slot), row, pool->schema->words);
  pool->count++;
  return slot;
}

// Takes out a row that no list or tree holds any more, and gives it its time word back.
static inline const Word *row_pool_take(RowPool *pool, Slot slot) {
  assert(pool->taken_count < BATCH_ROWS);
  Word *row = row_pool_row(pool, slot);
  row[0] = row[pool->time_at];
  pool->taken[pool->taken_count++] = slot;
  pool->count--;
  return row;
}

// Frees at once the slot of a row that no list or tree holds any more.
void row_pool_drop(RowPool *pool, Slot slot);

// Frees the slots of the rows that were taken.
void row_pool_recycle(RowPool *pool);

// `scratch` has room for one row. Loading returns 0, and fails the archive, if there is no room even in a spill file.
void row_pool_save(RowPool *pool, Slot slot, Word *scratch, Archive *archive);
Slot row_pool_load(RowPool *pool, Word *scratch, Archive *archive);

// Lists --------------------------------------------------------------------------------------------------------------

// First in, first out. All zeros is empty.
typedef struct RowList {
  Slot head, tail;
} RowList;

static inline Slot row_list_next(const RowPool *pool, Slot slot) { return (Slot)*row_pool_links(pool, slot); }

// An empty list's tail is slot 0, which no row owns, so linking to it does no harm.
static inline void row_list_append(RowList *list, const RowPool *pool, Slot slot) {
  *row_pool_links(pool, slot) = 0;
  *row_pool_links(pool, list->tail) = slot;
  list->head = list->head ? list->head : slot;
  list->tail = slot;
}

static inline Slot row_list_pop(RowList *list, const RowPool *pool) {
  Slot slot = list->head;
  list->head = row_list_next(pool, slot);
  list->tail = list->head ? list->tail : 0;
  return slot;
}

void row_list_save(const RowList *list, RowPool *pool, Word *scratch, Archive *archive);

#endif
