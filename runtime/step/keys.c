#include "step/keys.h"

#include <assert.h>

static void init_fields(Keys *keys, Arena *arena, const KeysSetup *setup) {
  size_t words = 0;
  keys->field_count = setup->by->count;
  keys->fields = ARENA_ARRAY(arena, Field, keys->field_count);
  projection_init(&keys->gather, arena, keys->field_count);
  for (size_t i = 0; i < keys->field_count; i++) {
    const Field *in_row = schema_find(setup->schema, setup->by->items[i].text.data);
    Field *field = &keys->fields[i];
    *field = *in_row;
    field->at = words;
    field->optional &= !setup->is_join;
    words += field_words(field);
    if (!setup->is_join) projection_add(&keys->gather, in_row, field);
  }
  keys->schema = (Schema){.fields = keys->fields, .count = keys->field_count, .words = words};
}

static bool lies_in_row(const Keys *keys) {
  for (size_t i = 0; i < keys->field_count; i++) {
    if (keys->fields[i].type == TYPE_FLOAT) return false;
  }
  return keys->gather.count <= 1;
}

static void init_batch(Keys *keys, Arena *arena) {
  size_t count = keys->step->batch_limit, words = keys->table.key_words;
  keys->batch = ARENA_ARRAY(arena, KeyLookup, count);
  if (lies_in_row(keys)) return;
  Word *room = arena_take(arena, count, words * sizeof(Word));
  keys->gathered = ARENA_ARRAY(arena, Word *, count);
  for (size_t i = 0; i < count; i++) keys->gathered[i] = room + i * words;
}

static void begin_line(Keys *keys) {
  *keys->line =
      (KeyLine){.quiet_until = TIME_MIN, .watermark = TIME_MIN, .saved_in = keys->saving.number, .is_begun = true};
  if (keys->line_bytes) memset(keys_line(keys), 0, keys->line_bytes);
  if (keys->begin_line) keys->begin_line(keys->step, keys_line(keys));
}

static size_t line_count(const Keys *keys) { return 1 + (keys->senders ? keys->senders->keys->table.capacity : 0); }

static void init_with(Keys *keys, Arena *arena, const KeysSetup *setup) {
  size_t ids = setup->capacity + 1;
  keys->port = setup->port;
  keys->is_join = setup->is_join;
  keys->expire = setup->expire && setup->expire->kind == PLAN_INTEGER ? setup->expire->integer : TIME_MAX;
  init_fields(keys, arena, setup);
  key_table_init(&keys->table, arena, keys->schema.words, setup->payload_bytes, setup->capacity);
  keys->table.ranks = ARENA_ARRAY(arena, int64_t, ids);
  keys->saving.settled = ARENA_ARRAY(arena, uint64_t, ids / 64 + 1);
  if (!setup->is_join) init_batch(keys, arena);
  step_gauge(keys->step, setup->gauge ? setup->gauge : "keys", &keys->table.count, setup->capacity);
  if (setup->evicts) keys->evicted = step_counter(keys->step, "evicted");
  if (keys->evicted || keys->expire != TIME_MAX) keys->last_seen = ARENA_ARRAY(arena, int64_t, ids);
  keys->line = keys->lines = ARENA_ARRAY(arena, KeyLine, line_count(keys));
  begin_line(keys);
}

void keys_init_as(Keys *keys, Step *step, Arena *arena, const KeysSetup *setup) {
  *keys = (Keys){.step = step};
  init_with(keys, arena, setup);
}

// `names` are the senders' fields as this step's input calls them.
static void init_senders(Keys *keys, Arena *arena, const Plan *names) {
  const Keys *senders = keys->senders->keys;
  keys->line_of = ARENA_ARRAY(arena, LineId, keys->table.capacity + 1);
  if (keys->evicted) keys->uses = ARENA_ARRAY(arena, KeyUse, keys->table.capacity + 1);
  keys->sender_key = ARENA_ARRAY(arena, Word, senders->schema.words);
  keys->step->marks = ARENA_ARRAY(arena, LineMark, BATCH_ROWS);
  projection_init(&keys->to_sender, arena, names->count);
  for (size_t i = 0; i < names->count; i++) {
    const Field *own = schema_find(&keys->schema, names->items[i].text.data);
    assert(field_words(own) == field_words(&senders->fields[i]));
    projection_add(&keys->to_sender, own, &senders->fields[i]);
  }
}

static const Senders *senders_above(const Step *step) {
  do step = step->inputs[0].from;
  while (!step->senders);
  return step->senders;
}

void keys_init(Keys *keys, Step *step, Arena *arena, size_t payload_bytes) {
  const Plan *plan = step->plan;
  *keys = (Keys){.step = step, .senders = plan_has(plan, "senders") ? senders_above(step) : NULL};
  step->keys = keys;
  init_with(keys, arena,
            &(KeysSetup){.schema = step->inputs[0].schema,
                         .by = plan_get(plan, "by"),
                         .capacity = plan_size(plan, "max_keys"),
                         .payload_bytes = payload_bytes,
                         .expire = plan_get(plan, "expire"),
                         .evicts = plan_flag(plan, "evict")});
  if (keys->senders) init_senders(keys, arena, plan_get(plan, "senders"));
}

void keys_use_lines(Keys *keys, Arena *arena, size_t bytes, void (*begin)(Step *step, void *line),
                    void (*persist)(Step *step, void *line, Archive *archive)) {
  keys->line_bytes = words_for(bytes) * sizeof(Word);
  keys->line_payloads = arena_take(arena, line_count(keys), keys->line_bytes);
  keys->begin_line = begin;
  keys->persist_line = persist;
  begin_line(keys);
}

void keys_use_deadlines(Keys *keys, Arena *arena, void (*on_due)(Step *step, KeyId id, int64_t time)) {
  keys->deadlines = ARENA_ARRAY(arena, Deadline, keys->table.capacity + 1);
  keys->on_due = on_due;
}

// Finding keys --------------------------------------------------------------------------------------------------------

static void gather(Keys *keys, const Word *const *rows, size_t count) {
  for (size_t i = 0; i < count; i++) projection_apply(&keys->gather, rows[i], keys->gathered[i]);
  for (const Field *field = keys->fields; field < keys->fields + keys->field_count; field++) {
    // Adding zero turns -0.0 into 0.0, which is the same key.
    for (size_t i = 0; field->type == TYPE_FLOAT && i < count; i++) keys->gathered[i][field->at].real += 0.0;
  }
}

void keys_prepare(Keys *keys, const Word *const *rows, size_t count) {
  assert(count <= keys->step->batch_limit);
  size_t at = keys->gather.runs->from;
  if (keys->gathered) {
    gather(keys, rows, count);
    rows = (const Word *const *)keys->gathered;
    at = 0;
  }
  keys->removals = keys->table.removals;
  for (size_t i = 0; i < count; i++) keys->batch[i].key = rows[i] + at;
  key_table_find_all(&keys->table, keys->batch, count);
  for (size_t i = 0; keys->saving.keys.archive && i < count; i++) keys_save_key(keys, keys_find(keys, i));
}

KeyId keys_search(const Keys *keys, const KeyLookup *prepared) {
  return key_table_find(&keys->table, prepared->key, prepared->hash);
}

// Lines ---------------------------------------------------------------------------------------------------------------

// The table has one list head. Switching lines stores it in the old line, and loads the new line's head.
void keys_go_to_line(Keys *keys, LineId id) {
  KeyLinks *ends = keys->table.links;
  KeyLine *line = &keys->lines[id];
  if (keys->saving.lines.archive) keys_save_line(keys, id);
  keys->line->oldest = ends->newer;
  keys->line->newest = ends->older;
  keys->line = line;
  keys->step->line = id;
  if (!line->is_begun) begin_line(keys);
  ends->newer = line->oldest;
  ends->older = line->newest;
  keys->step->inputs[0].watermark = line->watermark;
}

LineId keys_sender_of(Keys *keys, const Word *key) {
  const KeyTable *senders = &keys->senders->keys->table;
  projection_apply(&keys->to_sender, key, keys->sender_key);
  return key_table_find(senders, keys->sender_key, key_table_hash(senders, keys->sender_key));
}

void keys_reset_line(Keys *keys) {
  keys_clear(keys);
  begin_line(keys);
  keys->line->is_begun = keys->step->line == 0;  // a sender's line id may be reused by another sender, or stay unused
}

void keys_restart_line(Keys *keys) {
  for (KeyId id = 0; (id = keys_first_due(keys));) {
    keys_will_change(keys, id);
    keys_clear_deadline(keys, id);
  }
  keys->line->quiet_until = keys->line->watermark = TIME_MIN;
  keys->line->has_restarted = true;
}

// Adding and removing -------------------------------------------------------------------------------------------------

static void unlink_use(KeyUse *uses, KeyId id) {
  uses[uses[id].earlier].later = uses[id].later;
  uses[uses[id].later].earlier = uses[id].earlier;
  uses[id] = (KeyUse){id, id};
}

void keys_note_use(Keys *keys, KeyId id) {
  KeyUse *uses = keys->uses;
  unlink_use(uses, id);
  uses[id] = (KeyUse){.earlier = uses[0].earlier};
  uses[uses[0].earlier].later = id;
  uses[0].earlier = id;
}

void keys_remove(Keys *keys, KeyId id) {
  assert(!keys->senders || keys->line_of[id] == keys->step->line);
  keys_will_change(keys, id);
  keys_clear_deadline(keys, id);
  if (keys->uses) unlink_use(keys->uses, id);
  key_table_remove(&keys->table, id);
}

void keys_drop(Keys *keys, KeyId id) {
  keys_will_change(keys, id);
  if (keys->drop) keys->drop(keys->step, id);
  keys_remove(keys, id);
}

void keys_drop_all(Keys *keys) {
  for (KeyId id = 0; (id = key_table_oldest(&keys->table));) keys_drop(keys, id);
}

void keys_clear(Keys *keys) {
  if (keys->senders || keys_first_due(keys) || keys->saving.keys.archive) {
    for (KeyId id = 0; (id = key_table_oldest(&keys->table));) keys_remove(keys, id);
  } else {
    key_table_clear(&keys->table);
  }
}

void keys_reject(const Keys *keys, const Word *row) {
  Fault fault;
  fault_set(&fault, REASON_MAX_KEYS, "no room for a new key: raise `max_keys` (now %zu)", keys->table.capacity);
  step_reject(keys->step, keys->port, row, &fault);
}

static void evict(Keys *keys) {
  ++*keys->evicted;
  if (!keys->senders) {
    keys_drop(keys, key_table_oldest(&keys->table));
    return;
  }
  LineId own = keys->step->line;
  KeyId victim = keys->uses[0].later;
  keys_go_to_line(keys, keys->line_of[victim]);
  keys_drop(keys, victim);
  keys_go_to_line(keys, own);
}

KeyId keys_insert(Keys *keys, const KeyLookup *key, const Word *row) {
  if (keys_are_full(keys) && keys->evicted) evict(keys);
  KeyId id = key_table_add(&keys->table, key->key, key->hash);
  if (!id) {
    keys_reject(keys, row);
    return 0;
  }
  if (keys->saving.keys.archive) keys_settle(keys, id);
  if (keys->senders) keys->line_of[id] = keys->step->line;
  if (keys->uses) {
    keys->uses[id] = (KeyUse){id, id};
    keys_note_use(keys, id);
  }
  return id;
}

// Time ----------------------------------------------------------------------------------------------------------------

static int64_t first_deadline(const Keys *keys) {
  KeyId id = keys_first_due(keys);
  return id ? keys->deadlines[id].time : TIME_MAX;
}

static bool drops_expired(const Keys *keys) { return keys->expire != TIME_MAX && !keys->keeps_expired; }

static int64_t first_expiry(const Keys *keys) {
  KeyId id = key_table_oldest(&keys->table);
  return id && drops_expired(keys) ? time_add(keys->last_seen[id], keys->expire) : TIME_MAX;
}

static void adopt_time(Keys *keys, int64_t now) {
  keys->line->has_restarted = false;
  for (KeyId id = key_table_oldest(&keys->table); id; id = key_table_newer(&keys->table, id)) {
    keys_will_change(keys, id);
    if (keys->last_seen) keys->last_seen[id] = now;
    if (keys->on_restart) keys->on_restart(keys->step, id, now);
  }
}

void keys_pass_time(Keys *keys, int64_t now) {
  if (keys->line->has_restarted) adopt_time(keys, now);
  int64_t deadline = 0, expiry = 0;
  while (min_i64(deadline = first_deadline(keys), expiry = first_expiry(keys)) < now) {
    if (expiry < deadline) {
      keys_drop(keys, key_table_oldest(&keys->table));
      continue;
    }
    KeyId id = keys_first_due(keys);
    keys_will_change(keys, id);
    keys_clear_deadline(keys, id);
    keys->on_due(keys->step, id, deadline);
  }
  // A key that is touched from now on expires no sooner than `expire` from now.
  if (drops_expired(keys)) expiry = min_i64(expiry, time_add(now, keys->expire));
  keys->line->quiet_until = min_i64(deadline, expiry);
}

int64_t keys_due(const Keys *keys) {
  if (keys->line->has_restarted) return TIME_MAX;
  return time_add(min_i64(first_deadline(keys), first_expiry(keys)), 1);
}
