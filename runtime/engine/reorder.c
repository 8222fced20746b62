#include "engine/reorder.h"

void reorder_init(Reorder *reorder, Arena *arena, const Schema *schema, size_t capacity) {
  *reorder = (Reorder){.schema = schema, .capacity = capacity};
  if (capacity == 0) return;
  reorder->slots = arena_take(arena, (uint64_t)capacity + BATCH_ROWS + 2, (schema->words + 1) * sizeof(Word));
  reorder->stragglers.items = ARENA_ARRAY(arena, HeapItem, capacity + 1);
}

static uint64_t *next_of(const Reorder *reorder, size_t slot) {
  return &reorder->slots[slot * (reorder->schema->words + 1)].bits;
}

static Word *row_in(const Reorder *reorder, size_t slot) { return (Word *)next_of(reorder, slot) + 1; }

static size_t store(Reorder *reorder, const Word *row) {
  size_t slot = reorder->first_free;
  if (slot) {
    reorder->first_free = (size_t)*next_of(reorder, slot);
  } else {
    slot = ++reorder->highest_used;
  }
  *next_of(reorder, slot) = 0;
  words_copy(row_in(reorder, slot), row, reorder->schema->words);
  reorder->count++;
  return slot;
}

static void put_straggler(Reorder *reorder, size_t slot, uint64_t arrival) {
  heap_push(&reorder->stragglers, (HeapItem){row_time(row_in(reorder, slot)), arrival, slot});
}

// A straggler is older than the queue's tail, so it leaves before the queue is empty, and no row of its time can
// join the queue after it. At equal times the queue's row therefore came first.
void reorder_put(Reorder *reorder, const Word *row) {
  size_t slot = store(reorder, row);
  if (!reorder->queue_head) {
    reorder->queue_head = reorder->queue_tail = slot;
  } else if (row_time(row) >= row_time(row_in(reorder, reorder->queue_tail))) {
    *next_of(reorder, reorder->queue_tail) = slot;
    reorder->queue_tail = slot;
  } else {
    put_straggler(reorder, slot, reorder->arrivals++);
  }
}

int64_t reorder_oldest_time(const Reorder *reorder) {
  int64_t queued = reorder->queue_head ? row_time(row_in(reorder, reorder->queue_head)) : TIME_MAX;
  return reorder->stragglers.count ? min_i64(queued, reorder->stragglers.items[0].time) : queued;
}

const Word *reorder_take(Reorder *reorder) {
  size_t slot = reorder->queue_head;
  if (reorder->stragglers.count && reorder->stragglers.items[0].time < row_time(row_in(reorder, slot))) {
    slot = heap_pop(&reorder->stragglers).id;
  } else {
    reorder->queue_head = (size_t)*next_of(reorder, slot);
  }
  if (!reorder->first_taken) reorder->last_taken = slot;
  *next_of(reorder, slot) = reorder->first_taken;
  reorder->first_taken = slot;
  reorder->count--;
  return row_in(reorder, slot);
}

void reorder_recycle(Reorder *reorder) {
  if (!reorder->first_taken) return;
  *next_of(reorder, reorder->last_taken) = reorder->first_free;
  reorder->first_free = reorder->first_taken;
  reorder->first_taken = 0;
}

static void save(Reorder *reorder, Archive *archive) {
  for (size_t slot = reorder->queue_head; slot; slot = (size_t)*next_of(reorder, slot)) {
    row_persist(reorder->schema, row_in(reorder, slot), archive);
  }
  for (size_t i = 0; i < reorder->stragglers.count; i++) {
    row_persist(reorder->schema, row_in(reorder, reorder->stragglers.items[i].id), archive);
    archive_u64(archive, &reorder->stragglers.items[i].order);
  }
}

static void load(Reorder *reorder, size_t queued, size_t stragglers, Word *row, Archive *archive) {
  for (size_t i = 0; i < queued + stragglers && !archive->failed; i++) {
    row_persist(reorder->schema, row, archive);
    bool is_straggler = reorder->queue_head && row_time(row) < row_time(row_in(reorder, reorder->queue_tail));
    if (!archive_require(archive, is_straggler == (i >= queued))) return;
    uint64_t arrival = 0;
    if (is_straggler) {
      archive_u64(archive, &arrival);
      put_straggler(reorder, store(reorder, row), arrival);
    } else {
      reorder_put(reorder, row);
    }
  }
}

void reorder_persist(Reorder *reorder, Word *scratch, Archive *archive) {
  size_t limit = reorder->capacity ? reorder->capacity + 1 : 0;
  size_t queued = archive_count(archive, reorder->count - reorder->stragglers.count, limit);
  size_t stragglers = archive_count(archive, reorder->stragglers.count, limit - queued);
  archive_u64(archive, &reorder->arrivals);
  if (archive->loading) {
    load(reorder, queued, stragglers, scratch, archive);
  } else {
    save(reorder, archive);
  }
}
