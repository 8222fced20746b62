// A hash table with an entry for each different value of a field in each partition. Every operation is O(1), on
// average.
//
// Unlike a KeyTable it keeps no order, so an operation touches only a bucket and the entries chained from it. A sliding
// window adds and removes an entry for nearly every row, and those cache misses are most of its time.
#ifndef WEIR_AGGREGATE_VALUE_TABLE_H
#define WEIR_AGGREGATE_VALUE_TABLE_H

#include "aggregate/pool.h"
#include "base/key_table.h"
#include "row/schema.h"

typedef struct ValueEntry {
  PoolId next;  // in its bucket
  uint32_t partition;
  Word value[];  // then the payload
} ValueEntry;

typedef struct ValueTable {
  Pool entries;
  PoolId *buckets;
  uint64_t seed;
  uint32_t bucket_mask;
  size_t value_words;
  size_t count;
  bool is_float;
} ValueTable;

void value_table_init(ValueTable *table, Arena *arena, const Field *field, size_t payload_bytes, uint64_t capacity);

static inline ValueEntry *value_table_entry(const ValueTable *table, PoolId id) {
  return pool_item(&table->entries, id);
}

// The payload of id 0 is a dummy, which may be written.
static inline void *value_table_payload(const ValueTable *table, PoolId id) {
  return value_table_entry(table, id)->value + table->value_words;
}

// The value's first word. Adding zero turns -0.0 into 0.0, which is the same value.
static inline Word value_table_first_word(const ValueTable *table, const Word *value) {
  return table->is_float ? (Word){.real = value->real + 0.0} : *value;
}

static inline __attribute__((always_inline)) PoolId *value_table_bucket(const ValueTable *table, size_t partition,
                                                                        const Word *value) {
  Word pair[] = {{.bits = partition}, value_table_first_word(table, value)};
  if (table->value_words > 1)
    pair[1].bits = XXH3_64bits_withSeed(value, table->value_words * sizeof(Word), table->seed);
  return &table->buckets[XXH3_64bits_withSeed(pair, sizeof pair, table->seed) & table->bucket_mask];
}

// A pointer to the link that holds the value's id. If the value is absent, that link is the 0 that ends its bucket.
static inline __attribute__((always_inline)) PoolId *value_table_find(const ValueTable *table, size_t partition,
                                                                      const Word *value) {
  PoolId *link = value_table_bucket(table, partition, value);
  Word first = value_table_first_word(table, value);
  for (ValueEntry *entry = NULL; *link; link = &entry->next) {
    entry = value_table_entry(table, *link);
    if (entry->value->bits != first.bits || entry->partition != partition) continue;
    if (words_equal(entry->value + 1, value + 1, table->value_words - 1)) break;
  }
  return link;
}

// Adds a value at the `link` that `value_table_find` returned for it. There must be room. The caller sets its payload.
static inline PoolId value_table_add(ValueTable *table, PoolId *link, size_t partition, const Word *value) {
  PoolId id = *link = pool_take(&table->entries);
  ValueEntry *entry = value_table_entry(table, id);
  *entry = (ValueEntry){.partition = (uint32_t)partition};
  entry->value[0] = value_table_first_word(table, value);
  if (table->value_words > 1) words_copy(entry->value + 1, value + 1, table->value_words - 1);
  table->count++;
  return id;
}

static inline void value_table_unlink(ValueTable *table, PoolId *link) {
  PoolId id = *link;
  *link = value_table_entry(table, id)->next;
  pool_give_back(&table->entries, id);
  table->count--;
}

void value_table_remove(ValueTable *table, PoolId id);

// Whether `value_table_wipe` takes less time than removing the entries one by one.
static inline bool value_table_is_quick_to_wipe(const ValueTable *table) {
  enum { BUCKETS_WIPED_PER_REMOVAL = 128 };
  return table->count > table->bucket_mask / BUCKETS_WIPED_PER_REMOVAL;
}

// Removes all entries.
void value_table_wipe(ValueTable *table);

// Round 0 prefetches the value's bucket, and a later round the bucket's first entry.
void value_table_prefetch(const ValueTable *table, size_t partition, const Word *value, int round);

#endif
