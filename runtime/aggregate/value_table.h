// A hash table with an entry for each different value of a field in each partition.
#ifndef WEIR_AGGREGATE_VALUE_TABLE_H
#define WEIR_AGGREGATE_VALUE_TABLE_H

#include "base/key_table.h"
#include "row/schema.h"

typedef struct ValueTable {
  KeyTable table;  // a key is the partition's number and then the value
  bool is_float;
  Word *key;  // of the last search
  uint32_t hash;
} ValueTable;

static inline void value_table_init(ValueTable *values, Arena *arena, const Field *field, size_t payload_bytes,
                                    uint64_t capacity) {
  enum { MOST_KEYS = 1 << 30 };
  // No machine has room for more entries than a key table can number, and asking for all memory says so.
  if (capacity > MOST_KEYS) arena_take(arena, UINT64_MAX, 1);
  *values =
      (ValueTable){.is_float = field->type == TYPE_FLOAT, .key = ARENA_ARRAY(arena, Word, 1 + field->value_words)};
  key_table_init(&values->table, arena, 1 + field->value_words, payload_bytes, (size_t)capacity);
}

// 0 if it is not there.
static inline KeyId value_table_find(ValueTable *values, size_t partition, const Word *value) {
  const KeyTable *table = &values->table;
  Word *key = values->key;
  key[0].bits = partition;
  if (table->key_words > 2) {
    words_copy(key + 1, value, table->key_words - 1);
    return key_table_find(table, key, values->hash = key_table_hash(table, key));
  }
  key[1] = values->is_float ? (Word){.real = value->real + 0.0} : *value;  // adding zero turns -0.0 into 0.0
  return key_table_find_sized(table, key, values->hash = key_table_hash_sized(table, key, 2), 2);
}

// Adds the value that the last search did not find, with a zeroed payload. Returns 0 if the table is full.
static inline KeyId value_table_add(ValueTable *values) {
  return key_table_add(&values->table, values->key, values->hash);
}

static inline const Word *value_table_value(const ValueTable *values, KeyId id) {
  return key_table_key(&values->table, id) + 1;
}

#endif
