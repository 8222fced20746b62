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

void join_key_find_all(const JoinKey *key, const KeyTable *table, const Word *const *rows, size_t count, KeyId *ids) {
  read_all(*key, rows, count, ids);
  KeyLookup lookups[BATCH_ROWS];
  for (size_t i = 0; i < count; i++) lookups[i].key = key->keys + i * key->words;
  key_table_find_all(table, lookups, count);
  for (size_t i = 0; i < count; i++) ids[i] = ids[i] ? lookups[i].id : 0;
}
