#include "aggregate/value_table.h"

#include <sys/random.h>

void value_table_init(ValueTable *table, Arena *arena, const Field *field, size_t payload_bytes, uint64_t capacity) {
  *table = (ValueTable){.value_words = field->value_words, .is_float = field->type == TYPE_FLOAT};
  pool_init(&table->entries, arena, capacity, sizeof(ValueEntry) + field->value_words * sizeof(Word) + payload_bytes);
  uint64_t buckets = 1;
  while (buckets < 2 * capacity && buckets <= INT32_MAX) buckets *= 2;
  table->buckets = ARENA_ARRAY(arena, PoolId, buckets);
  table->bucket_mask = (uint32_t)(buckets - 1);
  // No result depends on the seed. It keeps a sender from choosing values that all share a bucket.
  (void)!getrandom(&table->seed, sizeof table->seed, GRND_NONBLOCK);
}

__attribute__((flatten)) void value_table_remove(ValueTable *table, PoolId id) {
  const ValueEntry *entry = value_table_entry(table, id);
  PoolId *link = value_table_bucket(table, entry->partition, entry->value);
  while (*link != id) link = &value_table_entry(table, *link)->next;
  value_table_unlink(table, link);
}

void value_table_wipe(ValueTable *table) {
  memset(table->buckets, 0, ((size_t)table->bucket_mask + 1) * sizeof *table->buckets);
  pool_give_back_all(&table->entries);
  table->count = 0;
}

__attribute__((flatten)) void value_table_prefetch(const ValueTable *table, size_t partition, const Word *value,
                                                   int round) {
  const PoolId *bucket = value_table_bucket(table, partition, value);
  __builtin_prefetch(round ? (const void *)value_table_entry(table, *bucket) : bucket);
}
