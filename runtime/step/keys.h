// Partitions by key: what `by`, `max_keys`, `expire` and `evict` mean, for every step that takes them.
//
// For each batch call `keys_prepare`, then `keys_admit` or `keys_find` with each row's index. Without `by` there is one
// partition, whose key has no words.
#ifndef WEIR_STEP_KEYS_H
#define WEIR_STEP_KEYS_H

#include "base/key_table.h"
#include "row/projection.h"
#include "step/step.h"

typedef struct PreparedKey {
  const Word *key;
  uint32_t hash;
  KeyId id;  // when the batch was prepared; 0 if it is still to be searched for
} PreparedKey;

typedef struct Keys {
  KeyTable table;  // a key is the cells of the `by` fields, back to back
  Step *step;
  Field *fields;  // as they lie in a key
  size_t field_count;
  Projection gather;  // from a row to its key
  Word **gathered;    // the keys of a batch; NULL if a key lies in its row as it is
  PreparedKey *batch;
  uint64_t removals;   // of the table when the batch was prepared
  int64_t expire;      // TIME_MAX if keys never expire
  int64_t *last_seen;  // by id; NULL unless keys expire or are evicted
  uint64_t *evicted;   // NULL unless keys are evicted
  // Called before a key expires or is evicted, to free what its payload holds. May be NULL.
  void (*drop)(Step *step, KeyId id);
} Keys;

// Reads `by`, `max_keys`, `expire` and `evict` from the step's plan; the fields are those of its first input.
void keys_init(Keys *keys, Step *step, Arena *arena, size_t payload_bytes);

// Looks up the keys of a batch, in one tight loop. The rows must stay as they are while it is in use.
void keys_prepare(Keys *keys, const Word *const *rows, size_t count);

KeyId keys_search(const Keys *keys, const PreparedKey *prepared);

static inline KeyId keys_find(const Keys *keys, size_t index) {
  const PreparedKey *prepared = &keys->batch[index];
  if (__builtin_expect(prepared->id && keys->removals == keys->table.removals, 1)) return prepared->id;
  return keys_search(keys, prepared);
}

// Adds a key that `keys_find` did not find, with a zeroed payload. Evicts for it if that is allowed; else, with no
// room, rejects the row as `max_keys` and returns 0.
KeyId keys_add(Keys *keys, size_t index, const Word *row);

static inline bool keys_are_full(const Keys *keys) { return keys->table.count == keys->table.capacity; }

// Rejects a row as `max_keys`.
void keys_reject(const Keys *keys, const Word *row);

// Drops a key, calling `drop` first.
void keys_drop(Keys *keys, KeyId id);

// Drops every key, oldest first.
void keys_drop_all(Keys *keys);

// Drops the keys whose last row is more than `expire` before `now`.
void keys_expire(Keys *keys, int64_t now);

// Records that a key has taken a row.
static inline void keys_touch(Keys *keys, KeyId id, int64_t now) {
  if (!keys->last_seen) return;
  keys->last_seen[id] = now;
  key_table_touch(&keys->table, id);
}

// Expires, finds or adds, and touches. Returns 0 if the row was rejected.
static inline KeyId keys_admit(Keys *keys, size_t index, const Word *row) {
  if (keys->expire != TIME_MAX) keys_expire(keys, row_time(row));
  KeyId id = keys_find(keys, index);
  if (!id) id = keys_add(keys, index, row);
  if (id) keys_touch(keys, id, row_time(row));
  return id;
}

static inline void *keys_payload(const Keys *keys, KeyId id) { return key_table_payload(&keys->table, id); }

// Saves or loads the keys in order, calling `persist_payload` after each.
void keys_persist(Keys *keys, Archive *archive, void (*persist_payload)(Step *step, KeyId id, Archive *archive));

#endif
