#include "aggregate/kept.h"

void kept_init(Kept *kept, Arena *arena, size_t max_indexes, size_t max_columns, size_t max_words) {
  *kept = (Kept){.indexes = ARENA_ARRAY(arena, Index *, max_indexes),
                 .lacking_slots = ARENA_ARRAY(arena, uint32_t, max_words)};
  kept->stored.fields = kept->stored_fields = ARENA_ARRAY(arena, Field, max_columns);
}

Index *kept_add_index(Kept *kept, Arena *arena, const IndexKind *kind, const Operands *operands, size_t max_values) {
  for (size_t i = 0; i < kept->index_count; i++) {
    Index *index = kept->indexes[i];
    if (index->kind == kind && operands_equal(&index->in, operands) && index->max_values == max_values) return index;
  }
  Index *index = kept->indexes[kept->index_count++] = arena_take(arena, 1, kind->bytes);
  *index = (Index){.kind = kind, .in = *operands, .max_values = max_values};
  operands_settle(&index->in, NEEDS_X);
  kept->is_numbered = true;
  kept->has_own_bounds |= max_values > 0;
  return index;
}

void kept_add_column(Kept *kept, Field column) {
  kept->lacking_slots[column.at] = (uint32_t)kept->stored.count;
  column.at -= kept->pool.first_word;
  assert(column.at == kept->stored.words);
  kept->stored_fields[kept->stored.count++] = column;
  kept->pool.row_words = kept->stored.words += field_words(&column);
}

void kept_reserve(Kept *kept, Arena *arena, RowRoom room, bool slides) {
  for (size_t i = 0; i < kept->index_count; i++) kept->indexes[i]->kind->reserve(kept->indexes[i], arena, room, slides);
  if (kept->is_numbered) kept->numbers = ARENA_ARRAY(arena, RowNumbers, room.partitions);
  if (!kept->has_queues) return;
  kept->capacity = (size_t)room.rows;
  kept->lacking = arena_take(arena, room.partitions, kept->stored.count * sizeof *kept->lacking);
  block_pool_reserve(&kept->pool, arena, room);
}

const Index *kept_full_index(const Kept *kept, size_t partition, const Word *values, uint32_t leaving) {
  uint64_t first = partition == SIZE_MAX ? 0 : kept->numbers[partition].first + leaving;
  for (size_t i = 0; i < kept->index_count; i++) {
    Index *index = kept->indexes[i];
    if (!index->max_values || index->value_count < index->max_values || operands_skip(&index->in, values)) continue;
    if (!index->kind->has_room(index, partition, values + index->in.x.at, first)) return index;
  }
  return NULL;
}

void kept_prefetch(const Kept *kept, size_t partition, const Word *coming, const Word *leaving, int round) {
  for (size_t i = 0; i < kept->index_count; i++) {
    const Index *index = kept->indexes[i];
    size_t at = index->in.x.at;
    if (!operands_skip(&index->in, coming))
      index->kind->prefetch(index, partition, coming + at, leaving ? leaving + at : NULL, round);
  }
}

void kept_index_row(Kept *kept, size_t partition, const Word *values) {
  uint64_t number = kept->numbers[partition].end++;
  for (size_t i = 0; i < kept->index_count; i++) {
    Index *index = kept->indexes[i];
    if (!operands_skip(&index->in, values)) index->kind->add(index, partition, values + index->in.x.at, number);
  }
}

uint32_t kept_lacking(const Kept *kept, size_t partition, const Operands *operands) {
  if (!kept->has_lacking) return 0;
  size_t lacking = operands->reads_time ? *kept_lacking_at(kept, partition, 0) : 0;
  const size_t words[] = {operands->x.at, operands->y.at, operands->condition.at};
  for (size_t i = 0; i < COUNT_OF(words); i++) {
    if (words[i]) lacking = max_size(lacking, *kept_lacking_at(kept, partition, words[i]));
  }
  return (uint32_t)lacking;
}

uint32_t kept_queued(const Kept *kept, KeptRows rows, uint64_t count) {
  if (!kept->is_numbered) return (uint32_t)count;
  const RowNumbers *numbers = &kept->numbers[rows.partition];
  uint64_t unqueued = numbers->end - numbers->first - rows.queue->count;
  return count > unqueued ? (uint32_t)(count - unqueued) : 0;
}

// Adds to an index, or removes from it, the values of the queue's rows from age `from` up to `to`. Returns false if
// some value found no room.
static inline bool change_index(const Kept *kept, Index *index, KeptRows rows, uint32_t from, uint32_t to, bool adds) {
  RowCursor cursor = block_queue_cursor(rows.queue);
  bool has_room = true;
  uint64_t oldest_number = kept->numbers[rows.partition].end - rows.queue->count;
  for (uint32_t age = (uint32_t)max_size(from, kept_lacking(kept, rows.partition, &index->in)); age < to; age++) {
    const Word *values = age ? block_queue_seek(&kept->pool, rows.queue, &cursor, age) : rows.queue->oldest_row;
    if (operands_skip(&index->in, values)) continue;
    const Word *value = values + index->in.x.at;
    if (!adds) {
      index->kind->remove(index, rows.partition, value);
    } else if (!index->max_values || index->kind->has_room(index, rows.partition, value, 0)) {
      index->kind->add(index, rows.partition, value, oldest_number + age);
    } else {
      has_room = false;
    }
  }
  return has_room;
}

bool kept_index_queue(Kept *kept, Index *index, KeptRows rows) {
  return change_index(kept, index, rows, 0, rows.queue->count, true);
}

static void drop_from_indexes(Kept *kept, KeptRows rows, uint64_t count, uint32_t queued) {
  RowNumbers *numbers = &kept->numbers[rows.partition];
  assert(count <= numbers->end - numbers->first);
  numbers->first += count;
  for (size_t i = 0; i < kept->index_count; i++) {
    Index *index = kept->indexes[i];
    if (numbers->first == numbers->end) {
      index->kind->clear(index, rows.partition);
    } else if (index->kind->remove) {
      change_index(kept, index, rows, 0, queued, false);
    } else {
      index->kind->forget_before(index, rows.partition, numbers->first);
    }
  }
}

uint32_t kept_unindex_rows(Kept *kept, KeptRows rows, uint64_t count) {
  if (!count) return 0;
  uint32_t queued = kept_queued(kept, rows, count);
  if (kept->is_numbered) drop_from_indexes(kept, rows, count, queued);
  for (size_t i = 0; kept->has_lacking && i < kept->stored.count; i++) {
    uint32_t *lacking = &kept->lacking[rows.partition * kept->stored.count + i];
    *lacking -= (uint32_t)min_size(*lacking, queued);
  }
  return queued;
}

void kept_hide(Kept *kept, KeptRows rows, uint64_t from, uint64_t to, bool hides) {
  for (size_t i = 0; i < kept->index_count; i++) {
    if (!kept->indexes[i]->kind->remove) continue;
    change_index(kept, kept->indexes[i], rows, kept_queued(kept, rows, from), kept_queued(kept, rows, to), !hides);
  }
}
