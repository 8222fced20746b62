// A fixed hash table from keys of whole words to payloads. Every operation is O(1), amortised.
//
// An entry keeps its id until it is removed. Entries also form a list, in the order in which they were added or last
// touched. Results may depend on that order, but never on ids or on the random hash seed.
#ifndef WEIR_BASE_KEY_TABLE_H
#define WEIR_BASE_KEY_TABLE_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/archive.h"
#include "base/arena.h"

// From 1 to the capacity. 0 is none.
typedef uint32_t KeyId;

typedef struct KeySlot {
  uint32_t hash;
  KeyId id;
} KeySlot;

typedef struct KeyLinks {
  KeyId older, newer;
  uint32_t hash;  // the key's hash, for finding the entry's slot
} KeyLinks;

typedef struct KeyTable {
  KeySlot *slots;   // open addressing, linear probing
  Word *entries;    // by id: the key, then the payload
  char *payloads;   // the payload of id 0, from which the others are found
  KeyLinks *links;  // by id; a ring through id 0, whose `newer` is the oldest entry
  int64_t *ranks;   // by id: rises along the list, and is 0 for a free id. NULL unless the owner gives it memory
  int64_t lowest_rank, highest_rank;
  uint64_t seed;
  uint32_t slot_mask;  // of the slots in use, which grow with the keys
  uint32_t full_slot_mask;
  size_t key_words, entry_words, entry_bytes;
  size_t count, capacity;
  uint64_t removals;  // a counter: while it is unchanged, every key keeps its id
  KeyId highest_used;
  KeyId first_free;  // chained through `newer`
} KeyTable;

// `capacity` is at most 2^30.
void key_table_init(KeyTable *table, Arena *arena, size_t key_words, size_t payload_bytes, size_t capacity);

// The functions that take `key_words` are for a loop in which `key_words` is a constant.
static inline __attribute__((always_inline)) uint32_t key_table_hash_sized(const KeyTable *table, const Word *key,
                                                                           size_t key_words) {
  return (uint32_t)XXH3_64bits_withSeed(key, key_words * sizeof(Word), table->seed);
}

static inline uint32_t key_table_hash(const KeyTable *table, const Word *key) {
  return key_table_hash_sized(table, key, table->key_words);
}

static inline Word *key_table_key(const KeyTable *table, KeyId id) { return table->entries + id * table->entry_words; }

static inline void *key_table_payload(const KeyTable *table, KeyId id) {
  return table->payloads + id * table->entry_bytes;
}

static inline KeyId key_table_find_sized(const KeyTable *table, const Word *key, uint32_t hash, size_t key_words) {
  for (uint32_t at = hash & table->slot_mask;; at = (at + 1) & table->slot_mask) {
    KeySlot slot = table->slots[at];
    if (slot.id == 0) return 0;
    if (slot.hash == hash && words_equal(key_table_key(table, slot.id), key, key_words)) return slot.id;
  }
}

static inline KeyId key_table_find(const KeyTable *table, const Word *key, uint32_t hash) {
  return key_table_find_sized(table, key, hash, table->key_words);
}

typedef struct KeyLookup {
  const Word *key;
  uint32_t hash;
  KeyId id;
} KeyLookup;

// Sets the `hash` and `id` of each lookup. The cache misses of all keys overlap. The start, middle and end of each
// entry are prefetched for the caller.
void key_table_find_all(const KeyTable *table, KeyLookup *lookups, size_t count);

// Adds a key that is not there, as the newest, with a zeroed payload. Returns 0 if the table is full.
KeyId key_table_add(KeyTable *table, const Word *key, uint32_t hash);

void key_table_remove(KeyTable *table, KeyId id);

// Up to this many keys the table stays in the cache, and prefetching would only add work.
static inline bool key_table_outgrows_cache(const KeyTable *table) { return table->count > 8192; }

// Prefetches the payloads of these ids, which may be 0, and the slots and links that removing them will touch.
void key_table_prefetch_removals(const KeyTable *table, const KeyId *ids, size_t count);

// Removes every key, in time proportional to the number of keys.
void key_table_clear(KeyTable *table);

// Makes an entry the newest.
void key_table_touch(KeyTable *table, KeyId id);

void key_table_make_oldest(KeyTable *table, KeyId id);

static inline KeyId key_table_oldest(const KeyTable *table) { return table->links[0].newer; }
static inline KeyId key_table_older(const KeyTable *table, KeyId id) { return table->links[id].older; }
static inline KeyId key_table_newer(const KeyTable *table, KeyId id) { return table->links[id].newer; }

// Stably sorts the ids by each array of `orders` in turn, then calls `visit` with each id in the resulting order.
// Nothing may have been removed from the table. `visit` must not look keys up.
void key_table_sort(KeyTable *table, const int64_t *const *orders, size_t order_count,
                    void (*visit)(void *context, KeyId id), void *context);

#endif
