#include "aggregate/kept.h"

void kept_init(Kept *kept, Arena *arena, const Schema *schema) {
  *kept = (Kept){.schema = schema, .orderings = ARENA_ARRAY(arena, Ordering, schema->count)};
}

size_t kept_order_field(Kept *kept, const Field *field, bool has_mode) {
  size_t number = 0;
  while (number < kept->ordering_count && kept->orderings[number].field.at != field->at) number++;
  kept->orderings[number].field = *field;
  kept->orderings[number].has_mode |= has_mode;
  kept->ordering_count = max_size(kept->ordering_count, number + 1);
  return number;
}

static inline Ordering *orderings_end(const Kept *kept) { return kept->orderings + kept->ordering_count; }

void kept_reserve(Kept *kept, Arena *arena, KeptRoom room) {
  kept->is_used = kept->ordering_count || kept->holds_rows;
  if (!kept->is_used) return;
  kept->queues = ARENA_ARRAY(arena, KeptQueue, room.partitions);
  kept->position_at = words_for(sizeof(KeptEntry));
  for (Ordering *ordering = kept->orderings; ordering < orderings_end(kept); ordering++) {
    ordering_reserve(ordering, arena, room);
    kept->position_at += ordering->note_words;
  }
  size_t entry_words = kept->position_at + (kept->holds_rows ? 1 + kept->schema->words : 0);
  pool_init(&kept->entries, arena, room.rows, entry_words * sizeof(Word));
  kept->loaded_row = ARENA_ARRAY(arena, Word, kept->schema->words);
}

void kept_add(Kept *kept, size_t partition, const Word *row, uint64_t position) {
  KeptQueue *queue = &kept->queues[partition];
  PoolId id = pool_take(&kept->entries);
  KeptEntry *entry = kept_entry(kept, id);
  *entry = (KeptEntry){.older = queue->newest};
  *(queue->count++ ? &kept_entry(kept, queue->newest)->newer : &queue->oldest) = id;
  queue->newest = id;
  Word *note = entry->notes;
  for (Ordering *ordering = kept->orderings; ordering < orderings_end(kept); note += ordering++->note_words) {
    ordering_add(ordering, partition, row, note);
  }
  if (!kept->holds_rows) return;
  kept_position(kept, id)->bits = position;
  words_copy(kept_row(kept, id), row, kept->schema->words);
}

void kept_drop(Kept *kept, size_t partition, uint64_t count) {
  KeptQueue *queue = &kept->queues[partition];
  bool drops_all = count == queue->count;
  for (size_t i = 0; drops_all && i < kept->ordering_count; i++) ordering_clear(&kept->orderings[i], partition);
  for (; count; count--, queue->count--) {
    PoolId id = queue->oldest;
    const KeptEntry *entry = kept_entry(kept, id);
    const Word *note = entry->notes;
    for (size_t i = 0; !drops_all && i < kept->ordering_count; note += kept->orderings[i++].note_words) {
      ordering_remove(&kept->orderings[i], partition, note);
    }
    queue->oldest = entry->newer;
    pool_give_back(&kept->entries, id);
  }
}

// Saves an entry's ordered values, or loads them into `loaded_row`.
static void persist_values(Kept *kept, PoolId id, Archive *archive) {
  const Word *note = kept_entry(kept, id)->notes;
  for (Ordering *ordering = kept->orderings; ordering < orderings_end(kept); note += ordering++->note_words) {
    const Field *field = &ordering->field;
    Word *cell = kept->loaded_row + field->at;
    if (!archive->loading) ordering_recall(ordering, note, kept->loaded_row);
    archive_words(archive, cell, field_words(field));
    archive_require(archive, cell_is_valid(field, cell));
  }
}

void kept_persist(Kept *kept, size_t partition, uint64_t count, Archive *archive) {
  if (!kept->is_used) return;
  for (PoolId id = kept->queues[partition].oldest; count && !archive->failed; count--) {
    Word position = {0};
    if (kept->holds_rows) {
      archive_words(archive, archive->loading ? &position : kept_position(kept, id), 1);
      row_persist(kept->schema, archive->loading ? kept->loaded_row : kept_row(kept, id), archive);
    } else {
      persist_values(kept, id, archive);
    }
    if (!archive->loading) {
      id = kept_entry(kept, id)->newer;
    } else if (archive_require(archive, !kept_is_full(kept))) {
      kept_add(kept, partition, kept->loaded_row, position.bits);
    }
  }
}
