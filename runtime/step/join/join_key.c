#include "step/join/join_key.h"

// Below this many keys a table stays in the cache, and fetching ahead only costs.
enum { PREFETCH_KEYS = 8192 };

void join_key_init(JoinKey *key, Arena *arena, const Plan *node, const Plan *names, const Schema *schema,
                   size_t batch_limit) {
  const Plan *layout = plan_get(node, "key");
  *key = (JoinKey){.parts = ARENA_ARRAY(arena, JoinKeyPart, layout->count), .part_count = layout->count};
  for (size_t i = 0; i < layout->count; i++) {
    size_t words = field_from_plan(&layout->items[i], 0).value_words;
    key->parts[i] = (JoinKeyPart){*schema_find(schema, names->items[i].text.data), words};
    key->words += words;
  }
  key->keys = arena_take(arena, batch_limit, (uint64_t)key->words * sizeof(Word));
}

// A part at a time, and from copies, so that the loop over the rows has nothing to load or decide again.
static void read_all(JoinKey key, const Word *const *rows, size_t count, bool *has_key) {
  memset(has_key, true, count);
  for (size_t number = 0; number < key.part_count; number++) {
    JoinKeyPart part = key.parts[number];
    for (size_t i = 0; i < count; i++) has_key[i] &= join_key_read_part(&part, rows[i], key.keys + i * key.words);
    key.keys += part.words;
  }
}

void join_key_find_all(const JoinKey *key, const KeyTable *table, const Word *const *rows, size_t count,
                       KeyId *restrict ids) {
  uint32_t hashes[BATCH_ROWS];
  bool has_key[BATCH_ROWS];
  read_all(*key, rows, count, has_key);
  for (size_t i = 0; i < count; i++) hashes[i] = key_table_hash(table, key->keys + i * key->words);
  if (table->count > PREFETCH_KEYS) {
    for (size_t i = 0; i < count; i++) __builtin_prefetch(&table->slots[hashes[i] & table->slot_mask]);
    for (size_t i = 0; i < count; i++) {
      __builtin_prefetch(key_table_key(table, table->slots[hashes[i] & table->slot_mask].id));
    }
  }
  for (size_t i = 0; i < count; i++)
    ids[i] = has_key[i] ? key_table_find(table, key->keys + i * key->words, hashes[i]) : 0;
}
