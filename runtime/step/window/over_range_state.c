// The saved state of :over with `range`: the keys; all rows in time order, each with its key's number; the kept rows.
#include "step/window/over_range.h"

static void persist_key(Step *step, KeyId id, Archive *archive) {
  OverRange *over = (OverRange *)step;
  archive_i64(archive, &partition_at(over, id)->first_time);
  summaries_persist(window_summaries(&over->window), back_total(over, id), archive);
}

static void persist_contents(OverRange *over, Held *held, bool is_waiting, Archive *archive) {
  summaries_persist(window_summaries(&over->window), held->summary, archive);
  if (is_waiting) row_persist(over->window.step.inputs[0].schema, held_row(over, held), archive);
}

static size_t rows_from(const OverRange *over, Place first) {
  size_t count = 0;
  for (Place place = first; place && place != over->end; place = place_after(over, place)) {
    count += held_at(over, place)->key != 0;
  }
  return count;
}

static void save_rows(OverRange *over, Archive *archive) {
  const KeyTable *table = &over->window.keys.table;
  uint32_t number = 0;
  for (KeyId id = 0; (id = key_table_newer(table, id));) over->key_numbers[id] = ++number;
  bool is_waiting = false;
  for (Place place = over->oldest; place != over->end; place = place_after(over, place)) {
    Held *held = held_at(over, place);
    if (!held->key) continue;
    is_waiting |= place == over->oldest_waiting;
    archive_count(archive, over->key_numbers[held->key], number);
    archive_i64(archive, &held->time);
    persist_contents(over, held, is_waiting, archive);
  }
}

// Keys that are loaded into an empty table have their numbers as their ids.
static void load_row(OverRange *over, bool is_waiting, Archive *archive) {
  KeyId id = (KeyId)archive_count(archive, 0, over->window.keys.table.count);
  int64_t time = 0;
  archive_i64(archive, &time);
  bool is_in_order = !over->count || time >= held_at(over, over->end - 1)->time;
  if (!archive_require(archive, id && is_in_order)) return;
  Partition *partition = partition_at(over, id);
  persist_contents(over, hold(over, id, partition, time), is_waiting, archive);
  if (is_waiting && !over->oldest_waiting) over->oldest_waiting = partition->back;
}

void over_range_persist(Step *step, Archive *archive) {
  OverRange *over = (OverRange *)step;
  Window *window = &over->window;
  window_persist(window, archive, persist_key);
  size_t count = archive_count(archive, over->count, over->max_rows);
  size_t waiting = archive_count(archive, rows_from(over, over->oldest_waiting), over->waits ? count : 0);
  size_t in_backs = archive_count(archive, rows_from(over, over->first_back), count);
  if (!archive->loading) save_rows(over, archive);
  while (over->count < count && !archive->failed) load_row(over, count - over->count <= waiting, archive);
  if (archive->loading && !archive->failed) {
    over->first_back = over->end - (Place)in_backs;
    over_range_restack(over);
  }
  for (KeyId id = 0; (id = key_table_newer(&window->keys.table, id));) {
    const Partition *partition = partition_at(over, id);
    bool is_last_seen = !window->keys.last_seen || window->keys.last_seen[id] == partition->last_time;
    archive_require(archive, partition->count && is_last_seen);
    kept_persist(&window->aggregates.kept, partition_of(id), partition->count, archive);
  }
}
