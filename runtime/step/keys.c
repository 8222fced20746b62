#include "step/keys.h"

static void init_fields(Keys *keys, Arena *arena, size_t *key_words) {
  const Plan *by = plan_get(keys->step->plan, "by");
  keys->field_count = by->count;
  keys->fields = ARENA_ARRAY(arena, Field, by->count);
  projection_init(&keys->gather, arena, by->count);
  for (size_t i = 0; i < by->count; i++) {
    const Field *in_row = schema_find(keys->step->inputs[0].schema, by->items[i].text.data);
    keys->fields[i] = *in_row;
    keys->fields[i].at = *key_words;
    *key_words += field_words(in_row);
    projection_add(&keys->gather, in_row, &keys->fields[i]);
  }
}

static bool lies_in_row(const Keys *keys) {
  for (size_t i = 0; i < keys->field_count; i++) {
    if (keys->fields[i].type == TYPE_FLOAT) return false;
  }
  return keys->gather.count <= 1;
}

static void init_gathered(Keys *keys, Arena *arena) {
  size_t count = keys->step->batch_limit, words = keys->table.key_words;
  Word *room = arena_take(arena, count, words * sizeof(Word));
  keys->gathered = ARENA_ARRAY(arena, Word *, count);
  for (size_t i = 0; i < count; i++) keys->gathered[i] = room + i * words;
}

void keys_init(Keys *keys, Step *step, Arena *arena, size_t payload_bytes) {
  *keys = (Keys){.step = step, .expire = plan_int(step->plan, "expire", TIME_MAX)};
  size_t key_words = 0, capacity = (size_t)plan_int(step->plan, "max_keys", 1);
  init_fields(keys, arena, &key_words);
  key_table_init(&keys->table, arena, key_words, payload_bytes, capacity);
  if (!lies_in_row(keys)) init_gathered(keys, arena);
  keys->batch = ARENA_ARRAY(arena, PreparedKey, step->batch_limit);
  step_gauge(step, "keys", &keys->table.count, capacity);
  if (plan_flag(step->plan, "evict")) keys->evicted = step_counter(step, "evicted");
  if (keys->evicted || keys->expire != TIME_MAX) keys->last_seen = ARENA_ARRAY(arena, int64_t, capacity + 1);
}

static void gather(Keys *keys, const Word *const *rows, size_t count) {
  for (size_t i = 0; i < count; i++) projection_apply(&keys->gather, rows[i], keys->gathered[i]);
  for (const Field *field = keys->fields; field < keys->fields + keys->field_count; field++) {
    // Adding zero turns -0.0 into 0.0, which is the same key.
    for (size_t i = 0; field->type == TYPE_FLOAT && i < count; i++) keys->gathered[i][field->at].real += 0.0;
  }
}

// Finds keys in a table that is too large for the cache, so that all their misses overlap.
static void find_ahead(const KeyTable *table, PreparedKey *batch, size_t count) {
  for (size_t i = 0; i < count; i++) __builtin_prefetch(&table->slots[batch[i].hash & table->slot_mask]);
  for (size_t i = 0; i < count; i++) {
    const Word *entry = key_table_key(table, table->slots[batch[i].hash & table->slot_mask].id);
    __builtin_prefetch(entry);
    __builtin_prefetch(entry + table->entry_words - 1);
  }
  for (size_t i = 0; i < count; i++) batch[i].id = key_table_find(table, batch[i].key, batch[i].hash);
}

// Each key lies at word `at` of a row. The table is copied so that the compiler can keep it in registers.
static inline void look_up(Keys *keys, const Word *const *rows, size_t count, size_t at, size_t words) {
  const KeyTable table = keys->table;
  PreparedKey *batch = keys->batch;
  if (key_table_outgrows_cache(&table)) {
    for (size_t i = 0; i < count; i++) batch[i].hash = key_table_hash_sized(&table, batch[i].key = rows[i] + at, words);
    find_ahead(&keys->table, batch, count);
    return;
  }
  for (size_t i = 0; i < count; i++) {
    const Word *key = rows[i] + at;
    uint32_t hash = key_table_hash_sized(&table, key, words);
    batch[i] = (PreparedKey){key, hash, key_table_guess(&table, key, hash, words)};
  }
}

// Flattened, so that the common sizes of key get loops of their own, with the hash worked out in line.
__attribute__((flatten)) void keys_prepare(Keys *keys, const Word *const *rows, size_t count) {
  size_t at = keys->gather.runs->from, words = keys->table.key_words;
  if (keys->gathered) {
    gather(keys, rows, count);
    rows = (const Word *const *)keys->gathered;
    at = 0;
  }
  keys->removals = keys->table.removals;
  if (words == 0) {
    look_up(keys, rows, count, at, 0);
  } else if (words == 1) {
    look_up(keys, rows, count, at, 1);
  } else if (words == 2) {
    look_up(keys, rows, count, at, 2);
  } else {
    look_up(keys, rows, count, at, words);
  }
}

KeyId keys_search(const Keys *keys, const PreparedKey *prepared) {
  return key_table_find(&keys->table, prepared->key, prepared->hash);
}

void keys_drop(Keys *keys, KeyId id) {
  if (keys->drop) keys->drop(keys->step, id);
  key_table_remove(&keys->table, id);
}

void keys_drop_all(Keys *keys) {
  while (keys->table.count) keys_drop(keys, key_table_oldest(&keys->table));
}

void keys_reject(const Keys *keys, const Word *row) {
  Fault fault;
  fault_set(&fault, REASON_MAX_KEYS, "no room for a new key: raise `max_keys` (now %zu)", keys->table.capacity);
  step_reject(keys->step, 0, row, &fault);
}

KeyId keys_add(Keys *keys, size_t index, const Word *row) {
  KeyTable *table = &keys->table;
  if (keys_are_full(keys) && keys->evicted) {
    keys_drop(keys, key_table_oldest(table));
    ++*keys->evicted;
  }
  KeyId id = key_table_add(table, keys->batch[index].key, keys->batch[index].hash);
  if (!id) keys_reject(keys, row);
  return id;
}

void keys_expire(Keys *keys, int64_t now) {
  if (keys->expire == TIME_MAX) return;
  int64_t horizon = time_subtract(now, keys->expire);
  for (KeyId id = 0; (id = key_table_oldest(&keys->table)) && keys->last_seen[id] < horizon;) keys_drop(keys, id);
}

typedef struct Persisting {
  Keys *keys;
  void (*persist_payload)(Step *step, KeyId id, Archive *archive);
} Persisting;

static void persist_key(void *context, KeyId id, Archive *archive) {
  const Persisting *persisting = context;
  Keys *keys = persisting->keys;
  for (size_t i = 0; archive->loading && i < keys->field_count; i++) {
    archive_require(archive, cell_is_valid(&keys->fields[i], key_table_key(&keys->table, id) + keys->fields[i].at));
  }
  if (keys->last_seen) archive_i64(archive, &keys->last_seen[id]);
  persisting->persist_payload(keys->step, id, archive);
}

void keys_persist(Keys *keys, Archive *archive, void (*persist_payload)(Step *step, KeyId id, Archive *archive)) {
  key_table_persist(&keys->table, archive, persist_key, &(Persisting){keys, persist_payload});
}
