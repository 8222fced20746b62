#include "step/join/latest.h"

static const Schema *schema_of(const Latest *latest) { return latest->step->inputs[latest->port].schema; }

void latest_init(Latest *latest, Step *step, size_t port, const Plan *names, Arena *arena) {
  *latest = (Latest){.step = step, .port = port, .expire = plan_int(step->plan, "expire", TIME_MAX)};
  size_t capacity = plan_size(step->plan, "max_keys");
  join_key_init(&latest->key, arena, step->plan, names, schema_of(latest), 1);
  key_table_init(&latest->table, arena, latest->key.words, schema_of(latest)->words * sizeof(Word), capacity);
  step_gauge(step, "keys", &latest->table.count, capacity);
}

static void expire(Latest *latest, int64_t now) {
  for (KeyId id = 0; (id = key_table_oldest(&latest->table)) && !latest_row(latest, id, now);) {
    key_table_remove(&latest->table, id);
  }
}

void latest_store(Latest *latest, const Word *row) {
  bool can_expire = latest->expire != TIME_MAX;
  if (can_expire) expire(latest, row_time(row));
  if (!join_key_read(&latest->key, row)) return;
  KeyId id = join_key_admit(&latest->key, &latest->table);
  if (!id) {
    Fault fault;
    fault_set(&fault, REASON_MAX_KEYS, "no room for a new key: raise `max_keys` (now %zu)", latest->table.capacity);
    step_reject(latest->step, latest->port, row, &fault);
    return;
  }
  if (can_expire) key_table_touch(&latest->table, id);
  words_copy(key_table_payload(&latest->table, id), row, schema_of(latest)->words);
}

void latest_delete(Latest *latest, const Word *row) {
  KeyId id = join_key_find(&latest->key, &latest->table, row);
  if (id) key_table_remove(&latest->table, id);
}

static void persist_row(void *context, KeyId id, Archive *archive) {
  Latest *latest = context;
  row_persist(schema_of(latest), key_table_payload(&latest->table, id), archive);
}

void latest_persist(Latest *latest, Archive *archive) {
  key_table_persist(&latest->table, archive, persist_row, latest);
}
