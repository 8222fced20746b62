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

// Fails if the string does not fit.
static inline bool join_key_copy_text(const JoinKeyPart *part, const Word *cell, Word *to) {
  uint64_t size = cell_text(cell, part->from.value_words).size;
  size_t shared = min_size(part->from.value_words, part->words);
  for (size_t i = 0; i < part->words; i++) to[i].bits = i < shared ? cell[i].bits : 0;
  to[shared - 1].bits &= UINT32_MAX;
  to[part->words - 1].bits |= size << 32;
  return size + sizeof(uint32_t) <= part->words * sizeof(Word);
}

// Returns false if the row has no key.
static inline bool join_key_read(const JoinKey *key, const Word *row, Word *to) {
  for (const JoinKeyPart *part = key->parts; part < key->parts + key->part_count; to += part++->words) {
    const Word *cell = row + part->from.at;
    if (field_is_missing(&part->from, row)) return false;
    if (part->from.type == TYPE_FLOAT) {
      to->real = cell->real + 0.0;  // no -0.0
    } else if (part->from.type != TYPE_STRING) {
      *to = *cell;
    } else if (!join_key_copy_text(part, cell, to)) {
      return false;
    }
  }
  return true;
}

// The entry of a row's key, or 0.
static inline KeyId join_key_find(const JoinKey *key, const KeyTable *table, const Word *row) {
  return join_key_read(key, row, key->keys) ? key_table_find(table, key->keys, key_table_hash(table, key->keys)) : 0;
}

// The same for many rows, whose waits for memory then overlap.
void join_key_find_all(const JoinKey *key, const KeyTable *table, const Word *const *rows, size_t count, KeyId *ids);

// Finds the key that `join_key_read` has put in `key->keys`, or adds it. Returns 0 if the table is full.
static inline KeyId join_key_admit(const JoinKey *key, KeyTable *table) {
  uint32_t hash = key_table_hash(table, key->keys);
  KeyId id = key_table_find(table, key->keys, hash);
  return id ? id : key_table_add(table, key->keys, hash);
}

#endif
