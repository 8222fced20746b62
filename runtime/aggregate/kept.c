#include "aggregate/kept.h"

void kept_init(Kept *kept, Arena *arena, const Schema *schema) {
  *kept = (Kept){.schema = schema, .forests = ARENA_ARRAY(arena, Forest, schema->count)};
}

size_t kept_order_field(Kept *kept, const Field *field) {
  size_t tree = 0;
  while (tree < kept->tree_count && kept->forests[tree].field.at != field->at) tree++;
  kept->forests[tree].field = *field;
  kept->tree_count = max_size(kept->tree_count, tree + 1);
  return tree;
}

void kept_reserve(Kept *kept, Arena *arena, size_t partitions, uint64_t capacity) {
  kept->is_used = kept->tree_count || kept->holds_rows;
  if (!kept->is_used) return;
  kept->queues = ARENA_ARRAY(arena, KeptQueue, partitions);
  kept->trees = ARENA_ARRAY(arena, ValueTree, (uint64_t)partitions * kept->tree_count);
  kept->position_at = words_for(sizeof(KeptEntry) + kept->tree_count * sizeof(PoolId));
  size_t entry_words = kept->position_at + (kept->holds_rows ? 1 + kept->schema->words : 0);
  pool_init(&kept->entries, arena, capacity, entry_words * sizeof(Word));
  for (size_t tree = 0; tree < kept->tree_count; tree++) {
    forest_init(&kept->forests[tree], arena, &kept->forests[tree].field, capacity);
  }
  kept->loaded_row = ARENA_ARRAY(arena, Word, kept->schema->words);
}

void kept_add(Kept *kept, size_t partition, const Word *row, uint64_t position) {
  KeptQueue *queue = &kept->queues[partition];
  PoolId id = pool_take(&kept->entries);
  KeptEntry *entry = kept_entry(kept, id);
  *entry = (KeptEntry){.older = queue->newest};
  *(queue->count++ ? &kept_entry(kept, queue->newest)->newer : &queue->oldest) = id;
  queue->newest = id;
  for (size_t tree = 0; tree < kept->tree_count; tree++) {
    Forest *forest = &kept->forests[tree];
    bool is_missing = field_is_missing(&forest->field, row);
    entry->nodes[tree] =
        is_missing ? 0 : value_tree_add(forest, kept_tree(kept, partition, tree), row + forest->field.at);
  }
  if (!kept->holds_rows) return;
  kept_position(kept, id)->bits = position;
  words_copy(kept_row(kept, id), row, kept->schema->words);
}

void kept_drop(Kept *kept, size_t partition, uint64_t count) {
  KeptQueue *queue = &kept->queues[partition];
  bool drops_all = count == queue->count;
  for (size_t tree = 0; drops_all && tree < kept->tree_count; tree++) {
    value_tree_clear(&kept->forests[tree], kept_tree(kept, partition, tree));
  }
  for (; count; count--, queue->count--) {
    PoolId id = queue->oldest;
    const KeptEntry *entry = kept_entry(kept, id);
    for (size_t tree = 0; !drops_all && tree < kept->tree_count; tree++) {
      if (entry->nodes[tree])
        value_tree_remove(&kept->forests[tree], kept_tree(kept, partition, tree), entry->nodes[tree]);
    }
    queue->oldest = entry->newer;
    pool_give_back(&kept->entries, id);
  }
}

// Saves an entry's ordered values, or loads them into `loaded_row`.
static void persist_values(Kept *kept, PoolId id, Archive *archive) {
  for (size_t tree = 0; tree < kept->tree_count; tree++) {
    const Forest *forest = &kept->forests[tree];
    const Field *field = &forest->field;
    Word *cell = kept->loaded_row + field->at;
    if (!archive->loading) {
      PoolId node = kept_entry(kept, id)->nodes[tree];
      words_copy(cell, value_tree_value(forest, node), field->value_words);
      if (field->optional) cell[field->value_words].bits = !node;
    }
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
