// Reads the key by which one side of a join is matched.
//
// Both sides write their keys in one layout, the node's `key`, so keys that are equal have equal words whatever the
// sizes of their strings. A row whose key is missing, or is too long for that layout, has none: it matches nothing.
#ifndef WEIR_STEP_JOIN_JOIN_KEY_H
#define WEIR_STEP_JOIN_JOIN_KEY_H

#include "base/key_table.h"
#include "row/function.h"

typedef struct JoinKeyPart {
  Field from;    // in the row
  size_t words;  // in the key
} JoinKeyPart;

typedef struct JoinKey {
  JoinKeyPart *parts;
  size_t part_count, words;
  Word *keys;  // those of the last rows read
} JoinKey;

// `names` lists the side's fields. `batch_limit` is the most rows that `join_key_find_all` will get.
void join_key_init(JoinKey *key, Arena *arena, const Plan *node, const Plan *names, const Schema *schema,
                   size_t batch_limit);

// Moves a string's cell to another size. Fails if it does not fit.
static inline bool join_key_resize(const Word *cell, size_t cell_words, Word *to, size_t to_words) {
  uint64_t size = cell_text(cell, cell_words).size;
  size_t last = min_size(cell_words, to_words) - 1;
  for (size_t i = 0; i < last; i++) to[i] = cell[i];
  uint64_t rest = cell[last].bits & UINT32_MAX;
  for (; last + 1 < to_words; rest = 0) to[last++].bits = rest;
  to[last].bits = rest | size << 32;
  return size + sizeof(uint32_t) <= to_words * sizeof(Word);
}

static inline bool join_key_read_part(const JoinKeyPart *part, const Word *row, Word *to) {
  const Word *cell = row + part->from.at;
  if (part->from.type == TYPE_FLOAT) {
    to->real = cell->real + 0.0;  // no -0.0
  } else if (!type_has_bytes(part->from.type)) {
    *to = *cell;
  } else if (!join_key_resize(cell, part->from.value_words, to, part->words)) {
    return false;
  }
  return !field_is_missing(&part->from, row);
}

// Writes a row's key to `key->keys`. Returns false if it has none.
static inline bool join_key_read(const JoinKey *key, const Word *row) {
  Word *to = key->keys;
  for (const JoinKeyPart *part = key->parts; part < key->parts + key->part_count; to += part++->words) {
    if (!join_key_read_part(part, row, to)) return false;
  }
  return true;
}

// The entry of a row's key, or 0.
static inline KeyId join_key_find(const JoinKey *key, const KeyTable *table, const Word *row) {
  return join_key_read(key, row) ? key_table_find(table, key->keys, key_table_hash(table, key->keys)) : 0;
}

// The same for many rows. With a large table it prefetches their entries, so that the cache misses overlap.
void join_key_find_all(const JoinKey *key, const KeyTable *table, const Word *const *rows, size_t count, KeyId *ids);

// Finds the key that `join_key_read` last read, or adds it. Returns 0 if the table is full.
static inline KeyId join_key_admit(const JoinKey *key, KeyTable *table) {
  uint32_t hash = key_table_hash(table, key->keys);
  KeyId id = key_table_find(table, key->keys, hash);
  return id ? id : key_table_add(table, key->keys, hash);
}

#endif
