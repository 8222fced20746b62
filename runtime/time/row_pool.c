#include "time/row_pool.h"

#include "step/saved.h"

// Rows that follow each other in time need not lie side by side, so each counts as this much of the spill file.
enum { BYTES_TOUCHED_PER_ROW = 256 };

void row_pool_init(RowPool *pool, Arena *arena, const Schema *schema, size_t time_at, size_t capacity) {
  *pool = (RowPool){.schema = schema,
                    .time_at = time_at,
                    .links_at = time_at ? 0 : schema->words,
                    .slot_words = schema->words + (time_at == 0),
                    .capacity = capacity,
                    .in_memory.used = 1};
  // The extra slots are for slot 0, one row of overflow, and the taken rows that are not recycled yet.
  pool->memory_slots = capacity ? (Slot)capacity + 2 + BATCH_ROWS : 0;
  pool->memory = arena_take(arena, pool->memory_slots, row_pool_slot_bytes(pool));
  pool->in_file.used = pool->memory_slots;
}

bool row_pool_spills(RowPool *pool) {
  return spill_reserve(&pool->spill, (uint64_t)(pool->count - pool->capacity) * row_pool_slot_bytes(pool));
}

static Slot take_slot(const RowPool *pool, SlotRange *range) {
  Slot slot = range->first_free;
  if (!slot) return range->used++;
  range->first_free = row_list_next(pool, slot);
  return slot;
}

Slot row_pool_find_slot(RowPool *pool) {
  if (pool->in_memory.first_free || pool->in_memory.used < pool->memory_slots) return take_slot(pool, &pool->in_memory);
  pool->file_rows++;
  assert(pool->file_rows * row_pool_slot_bytes(pool) <= pool->spill.size);
  spill_rest(&pool->spill, max_size(row_pool_slot_bytes(pool), BYTES_TOUCHED_PER_ROW));
  return take_slot(pool, &pool->in_file);
}

static inline void free_slot(RowPool *pool, Slot slot) {
  SlotRange *range = &pool->in_memory;
  if (__builtin_expect(slot >= pool->memory_slots, 0)) {
    range = &pool->in_file;
    pool->file_rows--;
    spill_rest(&pool->spill, max_size(row_pool_slot_bytes(pool), BYTES_TOUCHED_PER_ROW));
  } else if (pool->spare_count < COUNT_OF(pool->spare)) {
    pool->spare[pool->spare_count++] = slot;
    return;
  }
  *row_pool_links(pool, slot) = range->first_free;
  range->first_free = slot;
}

void row_pool_drop(RowPool *pool, Slot slot) {
  pool->count--;
  free_slot(pool, slot);
}

void row_pool_recycle(RowPool *pool) {
  for (size_t i = pool->taken_count; i > 0; i--) free_slot(pool, pool->taken[i - 1]);
  pool->taken_count = 0;
  // The file is kept while memory is more than half full, as it may soon be needed again.
  if (!pool->spill.data || pool->file_rows || pool->count > pool->capacity / 2) return;
  spill_close(&pool->spill);
  pool->in_file = (SlotRange){.used = pool->memory_slots};
}

void row_pool_save(RowPool *pool, Slot slot, Word *scratch, Archive *archive) {
  words_copy(scratch, row_pool_row(pool, slot), pool->schema->words);
  scratch[0] = scratch[pool->time_at];
  saved_row_persist(pool->schema, scratch, archive);
  if (slot >= pool->memory_slots) spill_rest(&pool->spill, max_size(row_pool_slot_bytes(pool), BYTES_TOUCHED_PER_ROW));
}

// Saved rows are never dropped for want of memory: those past a stated capacity go to the file too, for a moment.
Slot row_pool_load(RowPool *pool, Word *scratch, Archive *archive) {
  saved_row_persist(pool->schema, scratch, archive);
  bool fits = pool->capacity && (pool->count <= pool->capacity || row_pool_spills(pool));
  return archive_require(archive, fits) ? row_pool_add(pool, scratch) : 0;
}

void row_list_save(const RowList *list, RowPool *pool, Word *scratch, Archive *archive) {
  for (Slot slot = list->head; slot; slot = row_list_next(pool, slot)) row_pool_save(pool, slot, scratch, archive);
}
