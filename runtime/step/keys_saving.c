// How keys and their time lines are written to a checkpoint, a few at a time.
//
// Each key is saved with its rank, which gives its place in its line's list, so the keys can be saved in any order.
#include "step/keys_saving.h"

// One call of `save_next` handles at most IDS_AT_ONCE ids, and for keys stops early after BYTES_AT_ONCE.
enum { IDS_AT_ONCE = 256, BYTES_AT_ONCE = 64 * 1024 };

static void persist_deadline(Keys *keys, KeyId id, Archive *archive) {
  Deadline deadline = archive->loading ? (Deadline){0} : keys->deadlines[id];
  archive_bool(archive, &deadline.is_set);
  if (!deadline.is_set) return;
  archive_i64(archive, &deadline.time);
  archive_u64(archive, &deadline.order);
  if (archive->loading && keys->deadlines) keys_set_deadline_ordered(keys, id, deadline.time, deadline.order);
}

void keys_persist_key(Keys *keys, KeyId id, KeyExtras extras, Archive *archive) {
  int64_t unneeded = 0;
  if (!archive->is_format_1) archive_i64(archive, &keys->table.ranks[id]);
  if (extras.has_times) archive_i64(archive, keys->last_seen ? &keys->last_seen[id] : &unneeded);
  if (extras.has_deadlines) persist_deadline(keys, id, archive);
  keys->saving.persist_payload(keys->step, id, archive);
}

void keys_persist_line(Keys *keys, LineId id, Archive *archive) {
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
  keys_persist_key(keys, id, keys_extras_of(keys), archive);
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

// `keys_go_to_line` saves a line before it can end, so the source still has the sender's key here.
void keys_save_line(Keys *keys, LineId id) {
  KeyLine *line = &keys->lines[id];
  if (!id || !line->is_begun || line->saved_in == keys->saving.number) return;
  line->saved_in = keys->saving.number;
  const KeyTable *senders = &keys->senders->keys->table;
  Archive *archive = pieces_archive(&keys->saving.lines);
  archive_words(archive, key_table_key(senders, id), senders->key_words);
  keys_persist_line(keys, id, archive);
}

static bool save_next_lines(Pieces *pieces) {
  Keys *keys = (Keys *)((char *)pieces - offsetof(Keys, saving.lines));
  LineId last = keys->senders->keys->table.highest_used;
  for (size_t i = 0; i < IDS_AT_ONCE && keys->saving.next_line <= last; i++)
    keys_save_line(keys, keys->saving.next_line++);
  return keys->saving.next_line <= last;
}

void keys_begin_saving(Keys *keys, Archive *archive) {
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
