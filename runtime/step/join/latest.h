// The latest row of each key of a stream: what a live table is, and what :asof looks rows up in.
#ifndef WEIR_STEP_JOIN_LATEST_H
#define WEIR_STEP_JOIN_LATEST_H

#include "step/join/join_key.h"
#include "step/keys.h"

typedef struct Latest {
  Keys keys;  // a payload is a row
  JoinKey key;
} Latest;

// Reads `key`, `max_keys` and `expire` from the step's plan. `names` lists the key's fields in the port's rows.
// `batch_limit` is as for `join_key_init`.
void latest_init(Latest *latest, Step *step, size_t port, const Plan *names, size_t batch_limit, Arena *arena);

// Makes a row its key's latest, or rejects it as `max_keys`. A row without a key could match nothing, and is not held.
void latest_store(Latest *latest, const Word *row);

void latest_delete(Latest *latest, const Word *row);

// The row of an entry as it stands at `now`: NULL if it has expired by then, or `id` is 0.
static inline const Word *latest_row(const Latest *latest, KeyId id, int64_t now) {
  const Word *row = id ? keys_payload(&latest->keys, id) : NULL;
  int64_t expire = latest->keys.expire;
  return row && (expire == TIME_MAX || now <= time_add(row_time(row), expire)) ? row : NULL;
}

// Saves or loads one key's row. Call it from the `persist_payload` that is given to `keys_persist`.
void latest_persist_row(Latest *latest, KeyId id, Archive *archive);

#endif
