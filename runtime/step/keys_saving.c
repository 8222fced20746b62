// How keys and their time lines are saved and loaded.
//
// Each key is saved with its rank, which gives its place in its line's list, so the keys can be saved in any order.
#include "step/keys.h"

// The ids that one call looks at, and the bytes after which it stops sooner.
enum { IDS_AT_ONCE = 256, BYTES_AT_ONCE = 64 * 1024 };

// What is saved with each key, apart from its cells, its rank and its payload.
typedef struct KeyExtras {
  bool has_times, has_deadlines;
} KeyExtras;

static KeyExtras extras_of(const Keys *keys) { return (KeyExtras){keys->last_seen, keys->deadlines}; }

static void persist_deadline(Keys *keys, KeyId id, Archive *archive) {
  Deadline deadline = archive->loading ? (Deadline){0} : keys->deadlines[id];
  archive_bool(archive, &deadline.is_set);
  if (!deadline.is_set) return;
  archive_i64(archive, &deadline.time);
  archive_u64(archive, &deadline.order);
  if (archive->loading && keys->deadlines) keys_set_deadline_ordered(keys, id, deadline.time, deadline.order);
}

// All of a key but its cells.
static void persist_key(Keys *keys, KeyId id, KeyExtras extras, Archive *archive) {
  int64_t unneeded = 0;
  if (!archive->is_format_1) archive_i64(archive, &keys->table.ranks[id]);
  if (extras.has_times) archive_i64(archive, keys->last_seen ? &keys->last_seen[id] : &unneeded);
  if (extras.has_deadlines) persist_deadline(keys, id, archive);
  keys->saving.persist_payload(keys->step, id, archive);
}

static void persist_line(Keys *keys, LineId id, Archive *archive) {
  archive_i64(archive, &keys->lines[id].watermark);
  archive_bool(archive, &keys->lines[id].has_restarted);
  if (keys->persist_line) keys->persist_line(keys->step, keys_line_at(keys, id), archive);
}

// Saving --------------------------------------------------------------------------------------------------------------

void keys_save_key(Keys *keys, KeyId id) {
  KeysSaving *saving = &keys->saving;
  bool is_settled = saving->settled[id / 64] >> id % 64 & 1;
  if (id > saving->last_key || is_settled || !keys->table.ranks[id]) return;
  keys_settle(keys, id);
  Archive *archive = pieces_archive(&saving->keys);
  archive_words(archive, key_table_key(&keys->table, id), keys->table.key_words);
  persist_key(keys, id, extras_of(keys), archive);
}

static bool save_next_keys(Pieces *pieces) {
  Keys *keys = (Keys *)((char *)pieces - offsetof(Keys, saving.keys));
  KeysSaving *saving = &keys->saving;
  uint64_t enough = archive_saved_bytes(pieces->archive) + BYTES_AT_ONCE;
  for (size_t i = 0; i < IDS_AT_ONCE && saving->next_key <= saving->last_key; i++) {
    keys_save_key(keys, saving->next_key++);
    if (archive_saved_bytes(pieces->archive) >= enough) break;
  }
  return saving->next_key <= saving->last_key;
}

// A line is entered before it ends, so its source still has its sender's key.
void keys_save_line(Keys *keys, LineId id) {
  KeyLine *line = &keys->lines[id];
  if (!id || !line->is_begun || line->saved_in == keys->saving.number) return;
  line->saved_in = keys->saving.number;
  const KeyTable *senders = &keys->senders->keys->table;
  Archive *archive = pieces_archive(&keys->saving.lines);
  archive_words(archive, key_table_key(senders, id), senders->key_words);
  persist_line(keys, id, archive);
}

static bool save_next_lines(Pieces *pieces) {
  Keys *keys = (Keys *)((char *)pieces - offsetof(Keys, saving.lines));
  LineId last = keys->senders->keys->table.highest_used;
  for (size_t i = 0; i < IDS_AT_ONCE && keys->saving.next_line <= last; i++)
    keys_save_line(keys, keys->saving.next_line++);
  return keys->saving.next_line <= last;
}

static void begin_saving(Keys *keys, Archive *archive) {
  KeysSaving *saving = &keys->saving;
  saving->number++;
  saving->next_key = saving->next_line = 1;
  saving->last_key = keys->table.highest_used;
  memset(saving->settled, 0, (saving->last_key / 64 + 1) * sizeof *saving->settled);
  saving->keys.save_next = save_next_keys;
  saving->lines.save_next = save_next_lines;
  archive_defer(archive, "keys", &saving->keys);
  if (keys->senders) archive_defer(archive, "lines", &saving->lines);
}

// Loading -------------------------------------------------------------------------------------------------------------

static void load_line(Keys *keys, Archive *archive) {
  const Keys *senders = keys->senders->keys;
  saved_row_persist(&senders->schema, keys->sender_key, archive);
  LineId id = key_table_find(&senders->table, keys->sender_key, key_table_hash(&senders->table, keys->sender_key));
  if (!archive_require(archive, id && !keys->lines[id].is_begun)) return;
  keys_go_to_line(keys, id);
  persist_line(keys, id, archive);
}

static void load_key(Keys *keys, KeyExtras extras, Archive *archive) {
  KeyTable *table = &keys->table;
  Word *key = key_table_key(table, 0);  // the entry that no key owns
  saved_row_persist(&keys->schema, key, archive);
  uint32_t hash = key_table_hash(table, key);
  if (!archive_require(archive, !key_table_find(table, key, hash) && !keys_are_full(keys))) return;
  if (keys->senders) keys_go_to_line(keys, keys_sender_of(keys, key));
  KeyId id = keys_insert(keys, &(PreparedKey){.key = key, .hash = hash}, NULL);
  if (keys->last_seen) keys->last_seen[id] = step_input_time(keys->step, keys->port);
  keys->saving.lacks_times = keys->last_seen && !extras.has_times;
  persist_key(keys, id, extras, archive);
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

// Format 1 has the keys in the order of their list. A join's had no times.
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
  KeyExtras extras = extras_of(keys);
  saved_schema_persist(&keys->schema, archive);
  if (keys->senders) saved_schema_persist(&keys->senders->keys->schema, archive);
  archive_bool(archive, &extras.has_times);
  archive_bool(archive, &extras.has_deadlines);
  archive_u64(archive, &keys->deadlines_set);
  persist_line(keys, 0, archive);
  if (archive->loading) {
    load_all(keys, extras, archive);
  } else {
    begin_saving(keys, archive);
  }
}
