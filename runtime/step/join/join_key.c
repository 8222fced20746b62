#include "step/join/join_key.h"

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

// Reads the keys of all rows, one key field at a time. `key` and `part` are local copies, so that the compiler can keep
// them in registers and move the tests of their type out of the loop over the rows.
static void read_all(JoinKey key, const Word *const *rows, size_t count, KeyId *has_key) {
  for (size_t i = 0; i < count; i++) has_key[i] = 1;
  for (size_t number = 0; number < key.part_count; number++) {
    JoinKeyPart part = key.parts[number];
    for (size_t i = 0; i < count; i++) has_key[i] &= join_key_read_part(&part, rows[i], key.keys + i * key.words);
    key.keys += part.words;
  }
}

// Looks up `count` keys. On entry `ids` has 1 for each row that has a key, else 0; on return, each key's id, or 0.
static void find_sized(const KeyTable *table, const Word *keys, size_t words, size_t count, KeyId *restrict ids) {
  uint32_t hashes[BATCH_ROWS];
  for (size_t i = 0; i < count; i++) hashes[i] = key_table_hash_sized(table, keys + i * words, words);
  if (key_table_outgrows_cache(table)) {
    for (size_t i = 0; i < count; i++) __builtin_prefetch(&table->slots[hashes[i] & table->slot_mask]);
    for (size_t i = 0; i < count; i++) {
      __builtin_prefetch(key_table_key(table, table->slots[hashes[i] & table->slot_mask].id));
    }
  }
  for (size_t i = 0; i < count; i++) {
    if (!ids[i]) continue;
    ids[i] = key_table_guess(table, keys + i * words, hashes[i], words);
    if (!ids[i]) ids[i] = key_table_find_sized(table, keys + i * words, hashes[i], words);
  }
}

// Flattened, so that the hash is worked out in line.
__attribute__((flatten)) void join_key_find_all(const JoinKey *key, const KeyTable *table, const Word *const *rows,
                                                size_t count, KeyId *ids) {
  read_all(*key, rows, count, ids);
  // A number, or a string of up to 12 bytes, gets a loop compiled for its size.
  if (key->words == 1) {
    find_sized(table, key->keys, 1, count, ids);
  } else if (key->words == 2) {
    find_sized(table, key->keys, 2, count, ids);
  } else {
    find_sized(table, key->keys, key->words, count, ids);
  }
}

void join_key_prefetch(const JoinKey *key, const KeyTable *table, const Word *row) {
  if (join_key_read(key, row)) __builtin_prefetch(&table->slots[key_table_hash(table, key->keys) & table->slot_mask]);
}
