// The latest row of each key of a stream: what a live table is, and what :asof looks rows up in.
#ifndef WEIR_STEP_JOIN_LATEST_H
#define WEIR_STEP_JOIN_LATEST_H

#include "step/join/join_key.h"
#include "step/step.h"

typedef struct Latest {
  Step *step;
  size_t port;  // whose rows it holds
  JoinKey key;
  KeyTable table;  // a payload is a row; oldest first
  int64_t expire;  // TIME_MAX if rows never expire
} Latest;

// Reads `key`, `max_keys` and `expire` from the step's plan. `names` lists the key's fields in the port's rows.
void latest_init(Latest *latest, Step *step, size_t port, const Plan *names, Arena *arena);

// Makes a row its key's latest, or rejects it as `max_keys`. A row without a key could match nothing, and is not held.
void latest_store(Latest *latest, const Word *row);

void latest_delete(Latest *latest, const Word *row);

// The row of an entry as it stands at `now`: NULL if it has expired by then, or `id` is 0.
static inline const Word *latest_row(const Latest *latest, KeyId id, int64_t now) {
  const Word *row = id ? key_table_payload(&latest->table, id) : NULL;
  return row && (latest->expire == TIME_MAX || now <= time_add(row_time(row), latest->expire)) ? row : NULL;
}

void latest_persist(Latest *latest, Archive *archive);

#endif
