#include "base/key_table.h"

#include <assert.h>
#include <sys/random.h>

#include "base/clock.h"

// A collision costs a mispredicted branch. A table that fits the cache gets extra slots, to make collisions rare.
enum { SPARSE_SLOTS = 16384, SPARSE_FACTOR = 8, DENSE_FACTOR = 2 };

// Keys that come and go would sweep all slots through the cache, however few there are at a time. So a table starts
// with at most SPARSE_SLOTS in use, and multiplies the slots in use by GROWTH whenever the keys fill 1/GROWTH of them.
enum { GROWTH = 4 };

// Wiping this many slots takes about as long as removing one key.
enum { SLOTS_WIPED_PER_REMOVAL = 64 };

void key_table_init(KeyTable *table, Arena *arena, size_t key_words, size_t payload_bytes, size_t capacity) {
  assert(capacity <= 1U << 30);
  uint64_t slots = 2, keys = capacity;
  while (slots < keys * DENSE_FACTOR || (slots < keys * SPARSE_FACTOR && slots < SPARSE_SLOTS)) slots *= 2;
  *table = (KeyTable){.key_words = key_words,
                      .entry_words = key_words + words_for(payload_bytes),
                      .capacity = capacity,
                      .slot_mask = (uint32_t)(slots - 1) & (SPARSE_SLOTS - 1),
                      .full_slot_mask = (uint32_t)(slots - 1),
                      .seed = (uint64_t)clock_steady()};
  table->slots = ARENA_ARRAY(arena, KeySlot, slots);
  table->entries = arena_take(arena, keys + 1, table->entry_words * sizeof(Word));
  table->entry_bytes = table->entry_words * sizeof(Word);
  table->payloads = (char *)(table->entries + key_words);
  table->links = ARENA_ARRAY(arena, KeyLinks, keys + 1);
  // Early in a boot getrandom fails for lack of entropy. The seed then stays the clock's reading.
  (void)!getrandom(&table->seed, sizeof table->seed, GRND_NONBLOCK);
}

static void link_between(KeyTable *table, KeyId older, KeyId id, KeyId newer) {
  table->links[id].older = older;
  table->links[id].newer = newer;
  table->links[older].newer = table->links[newer].older = id;
}

static void link_as_newest(KeyTable *table, KeyId id) {
  link_between(table, table->links[0].older, id, 0);
  if (table->ranks) table->ranks[id] = ++table->highest_rank;
}

static void unlink_entry(KeyTable *table, KeyId id) {
  KeyLinks links = table->links[id];
  table->links[links.older].newer = links.newer;
  table->links[links.newer].older = links.older;
}

static void wipe_slots(KeyTable *table) { memset(table->slots, 0, ((size_t)table->slot_mask + 1) * sizeof(KeySlot)); }

static void fill_slot(KeyTable *table, KeyId id, uint32_t hash) {
  uint32_t at = hash & table->slot_mask;
  while (table->slots[at].id) at = (at + 1) & table->slot_mask;
  table->slots[at] = (KeySlot){hash, id};
}

static void fill_slots(KeyTable *table) {
  assert(table->count == table->highest_used && "every id up to the count is in use");
  for (KeyId id = 1; id <= table->count; id++) fill_slot(table, id, table->links[id].hash);
}

// Called only when the number of keys is at a new peak, so that no id is free, as `fill_slots` requires.
static void use_more_slots(KeyTable *table) {
  wipe_slots(table);
  table->slot_mask = (table->slot_mask * GROWTH + GROWTH - 1) & table->full_slot_mask;
  fill_slots(table);
}

KeyId key_table_add(KeyTable *table, const Word *key, uint32_t hash) {
  if (table->count == table->capacity) return 0;
  if (table->count > table->slot_mask / GROWTH && table->slot_mask != table->full_slot_mask) use_more_slots(table);
  KeyId id = table->first_free;
  if (id) {
    table->first_free = table->links[id].newer;
  } else {
    id = ++table->highest_used;
  }
  table->count++;
  link_as_newest(table, id);
  words_copy(key_table_key(table, id), key, table->key_words);
  memset(key_table_payload(table, id), 0, (table->entry_words - table->key_words) * sizeof(Word));
  table->links[id].hash = hash;
  fill_slot(table, id, hash);
  return id;
}

// Shifts later slots back over the hole, so that probes stay short however many keys come and go.
static void close_hole(KeyTable *table, uint32_t hole) {
  uint32_t mask = table->slot_mask;
  for (uint32_t at = (hole + 1) & mask; table->slots[at].id; at = (at + 1) & mask) {
    if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
      table->slots[hole] = table->slots[at];
      hole = at;
    }
  }
  table->slots[hole] = (KeySlot){0};
}

void key_table_remove(KeyTable *table, KeyId id) {
  uint32_t at = table->links[id].hash & table->slot_mask;
  while (table->slots[at].id != id) at = (at + 1) & table->slot_mask;
  close_hole(table, at);
  unlink_entry(table, id);
  table->links[id].newer = table->first_free;
  table->first_free = id;
  if (table->ranks) table->ranks[id] = 0;
  table->count--;
  table->removals++;
}

// Each loop prefetches what the next loop reads.
static inline void find_all_sized(const KeyTable *shared, KeyLookup *lookups, size_t count, size_t key_words) {
  const KeyTable copy = *shared, *table = &copy;  // a local copy can stay in registers
  KeyLookup *end = lookups + count;
  for (KeyLookup *next = lookups; next < end; next++) {
    next->hash = key_table_hash_sized(table, next->key, key_words);
    __builtin_prefetch(&table->slots[next->hash & table->slot_mask]);
  }
  // Nearly every key lies in one of its first two slots, and choosing between those needs no branch.
  for (KeyLookup *next = lookups; next < end; next++) {
    uint32_t is_elsewhere = table->slots[next->hash & table->slot_mask].hash != next->hash;
    next->id = table->slots[(next->hash + is_elsewhere) & table->slot_mask].id;
    __builtin_prefetch(key_table_key(table, next->id));
    __builtin_prefetch(key_table_key(table, next->id) + table->entry_words / 2);
    __builtin_prefetch(key_table_key(table, next->id) + table->entry_words - 1);
  }
  for (KeyLookup *next = lookups; next < end; next++) {
    if (next->id && !words_equal(key_table_key(table, next->id), next->key, key_words))
      next->id = key_table_find_sized(table, next->key, next->hash, key_words);
  }
}

// Flattened, so that no key, a number, and a string of up to 12 bytes each get a loop with the hash inlined.
__attribute__((flatten)) void key_table_find_all(const KeyTable *table, KeyLookup *lookups, size_t count) {
  if (table->key_words == 0) {
    find_all_sized(table, lookups, count, 0);
  } else if (table->key_words == 1) {
    find_all_sized(table, lookups, count, 1);
  } else if (table->key_words == 2) {
    find_all_sized(table, lookups, count, 2);
  } else {
    find_all_sized(table, lookups, count, table->key_words);
  }
}

void key_table_prefetch_removals(const KeyTable *table, const KeyId *ids, size_t count) {
  for (size_t i = 0; i < count; i++) {
    __builtin_prefetch(&table->links[ids[i]]);
    __builtin_prefetch(key_table_payload(table, ids[i]));
  }
  for (size_t i = 0; i < count; i++) {
    KeyLinks links = table->links[ids[i]];
    __builtin_prefetch(&table->slots[links.hash & table->slot_mask]);
    __builtin_prefetch(&table->links[links.older]);
    __builtin_prefetch(&table->links[links.newer]);
  }
}

void key_table_clear(KeyTable *table) {
  if (table->count < table->slot_mask / SLOTS_WIPED_PER_REMOVAL) {
    while (table->count) key_table_remove(table, key_table_oldest(table));
  } else {
    wipe_slots(table);
  }
  table->links[0] = (KeyLinks){0};
  table->count = table->highest_used = table->first_free = 0;
  table->removals++;
}

void key_table_touch(KeyTable *table, KeyId id) {
  unlink_entry(table, id);
  link_as_newest(table, id);
}

void key_table_make_oldest(KeyTable *table, KeyId id) {
  unlink_entry(table, id);
  link_between(table, 0, id, key_table_oldest(table));
  if (table->ranks) table->ranks[id] = --table->lowest_rank;
}

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

// One pass of a radix sort, by the digit at `shift` of each id's distance from `least`.
static void spread(const KeyId *from, KeyId *to, size_t count, const int64_t *order, int64_t least, unsigned shift) {
  uint32_t starts[DIGITS + 1] = {0};
  for (size_t id = 1; id <= count; id++) starts[(((uint64_t)order[id] - (uint64_t)least) >> shift) % DIGITS + 1]++;
  for (size_t digit = 1; digit < DIGITS; digit++) starts[digit] += starts[digit - 1];
  for (size_t i = 0; i < count; i++)
    to[starts[(((uint64_t)order[from[i]] - (uint64_t)least) >> shift) % DIGITS]++] = from[i];
}

// Uses the slots as scratch memory, and rebuilds them afterwards.
void key_table_sort(KeyTable *table, const int64_t *const *orders, size_t order_count,
                    void (*visit)(void *context, KeyId id), void *context) {
  size_t count = table->count;
  KeyId *ids = (KeyId *)table->slots, *spare = ids + count;
  for (size_t i = 0; i < count; i++) ids[i] = (KeyId)i + 1;
  for (const int64_t *const *order = orders; count && order < orders + order_count; order++) {
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (size_t id = 1; id <= count; id++) {
      least = min_i64(least, (*order)[id]);
      most = max_i64(most, (*order)[id]);
    }
    for (unsigned shift = 0; shift < 64 && ((uint64_t)most - (uint64_t)least) >> shift; shift += DIGIT_BITS) {
      KeyId *sorted = spare;
      spread(ids, sorted, count, *order, least, shift);
      spare = ids;
      ids = sorted;
    }
  }
  for (size_t i = 0; i < count; i++) visit(context, ids[i]);
  wipe_slots(table);
  fill_slots(table);
}
