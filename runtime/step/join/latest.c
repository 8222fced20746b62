#include "step/join/latest.h"

static const Schema *schema_of(const Latest *latest) { return latest->keys.step->inputs[latest->keys.port].schema; }

void latest_init(Latest *latest, Step *step, size_t port, const Plan *names, size_t batch_limit, Arena *arena) {
  const Schema *schema = step->inputs[port].schema;
  join_key_init(&latest->key, arena, step->plan, names, schema, batch_limit);
  keys_init_as(&latest->keys, step, arena,
               &(KeysSetup){.schema = schema,
                            .by = names,
                            .capacity = plan_size(step->plan, "max_keys"),
                            .payload_bytes = schema->words * sizeof(Word),
                            .expire = plan_get(step->plan, "expire"),
                            .port = port,
                            .is_join = true});
}

void latest_store(Latest *latest, const Word *row) {
  Keys *keys = &latest->keys;
  keys_expire(keys, row_time(row));
  if (!join_key_read(&latest->key, row)) return;
  KeyLookup key = {.key = latest->key.keys, .hash = key_table_hash(&keys->table, latest->key.keys)};
  KeyId id = key_table_find(&keys->table, key.key, key.hash);
  if (!id) id = keys_insert(keys, &key, row);
  if (!id) return;
  keys_will_change(keys, id);
  keys_touch(keys, id, row_time(row));
  words_copy(keys_payload(keys, id), row, schema_of(latest)->words);
}

void latest_delete(Latest *latest, const Word *row) {
  KeyId id = join_key_find(&latest->key, &latest->keys.table, row);
  if (id) keys_remove(&latest->keys, id);
}

void latest_persist_row(Latest *latest, KeyId id, Archive *archive) {
  Keys *keys = &latest->keys;
  Word *row = keys_payload(keys, id);
  saved_row_persist(schema_of(latest), row, archive);
  if (keys->saving.lacks_times) keys->last_seen[id] = row_time(row);
}
