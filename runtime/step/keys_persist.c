// The keys of a step in a checkpoint: the header that precedes them, and how they and their time lines are loaded.
#include "step/keys_saving.h"

static void load_line(Keys *keys, Archive *archive) {
  const Keys *senders = keys->senders->keys;
  saved_row_persist(&senders->schema, keys->sender_key, archive);
  LineId id = key_table_find(&senders->table, keys->sender_key, key_table_hash(&senders->table, keys->sender_key));
  if (!archive_require(archive, id && !keys->lines[id].is_begun)) return;
  keys_go_to_line(keys, id);
  keys_persist_line(keys, id, archive);
}

static void load_key(Keys *keys, KeyExtras extras, Archive *archive) {
  KeyTable *table = &keys->table;
  Word *key = key_table_key(table, 0);  // the unused entry 0 serves as scratch
  saved_row_persist(&keys->schema, key, archive);
  uint32_t hash = key_table_hash(table, key);
  if (!archive_require(archive, !key_table_find(table, key, hash) && !keys_are_full(keys))) return;
  if (keys->senders) keys_go_to_line(keys, keys_sender_of(keys, key));
  KeyId id = keys_insert(keys, &(KeyLookup){.key = key, .hash = hash}, NULL);
  if (keys->last_seen) keys->last_seen[id] = step_input_time(keys->step, keys->port);
  keys->saving.lacks_times = keys->last_seen && !extras.has_times;
  keys_persist_key(keys, id, extras, archive);
  keys->saving.lacks_times = false;
}

void keys_move_deadline(Keys *keys, KeyId id, int64_t time) {
  if (!keys_has_deadline(keys, id)) return;
  keys_set_deadline_ordered(keys, id, max_i64(time, step_input_time(keys->step, keys->port)),
                            keys->deadlines[id].order);
}

static void make_newest(void *context, KeyId id) {
  Keys *keys = context;
  if (keys->senders) keys_go_to_line(keys, keys->line_of[id]);
  key_table_touch(&keys->table, id);
  if (keys->uses) keys_note_use(keys, id);
}

static void load_all(Keys *keys, KeyExtras extras, Archive *archive) {
  if (keys->senders && archive_require(archive, archive_enter(archive, "lines"))) {
    while (archive_has_more(archive)) load_line(keys, archive);
    archive_leave(archive);
  }
  if (archive->failed || !archive_require(archive, archive_enter(archive, "keys"))) return;
  while (archive_has_more(archive)) load_key(keys, extras, archive);
  archive_leave(archive);
  const int64_t *orders[] = {keys->table.ranks, keys->last_seen};
  key_table_sort(&keys->table, orders, keys->last_seen && !extras.has_times ? 2 : 1, make_newest, keys);
}

// Format 1 has the keys in the order of their list. A join's keys were saved without times.
static void load_format_1(Keys *keys, Archive *archive) {
  size_t count = archive_count(archive, 0, keys->table.capacity);
  for (size_t i = 0; i < count && !archive->failed; i++) {
    load_key(keys, (KeyExtras){.has_times = keys->last_seen && !keys->is_join}, archive);
  }
}

void keys_persist(Keys *keys, Archive *archive, void (*persist_payload)(Step *step, KeyId id, Archive *archive)) {
  keys->saving.persist_payload = persist_payload;
  if (archive->is_format_1) {
    load_format_1(keys, archive);
    return;
  }
  KeyExtras extras = keys_extras_of(keys);
  saved_schema_persist(&keys->schema, archive);
  if (keys->senders) saved_schema_persist(&keys->senders->keys->schema, archive);
  archive_bool(archive, &extras.has_times);
  archive_bool(archive, &extras.has_deadlines);
  archive_u64(archive, &keys->deadlines_set);
  keys_persist_line(keys, 0, archive);
  if (archive->loading) {
    load_all(keys, extras, archive);
  } else {
    keys_begin_saving(keys, archive);
  }
}
