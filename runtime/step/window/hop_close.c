// How the windows of :hop and :tumble close.
#include <inttypes.h>

#include "step/window/hop.h"

static void emit(Hop *hop, KeyId id, Partition *partition, const Word *edge, int64_t newest) {
  Window *window = &hop->window;
  Outcome *outcome = window_open_key(window, id, hop->current.end - 1);
  window_set_bounds(window, outcome, hop->current.start, hop->current.end);
  outcome->rows = partition->rows;
  outcome->is_full = newest >= hop->current.end;
  for (size_t i = 0; i < sample_count(hop); i++) {
    outcome->samples[i] = partition->samples[i];
    outcome->samples[i].is_present &= partition->samples[i].time >= time_subtract(outcome->start, window->keys.expire);
  }
  if (edge) aggregates_sample(&window->aggregates, false, edge, outcome->samples);
  if (partition->ring.count) ring_total(&hop->rings, partition_of(id), &partition->ring, outcome->summary);
  summaries_extend(window_summaries(window), outcome->summary, partition->ring.count,
                   partition->rows ? open_total(hop, id) : window_summaries(window)->empty);
  window_emit(window, id, edge);
}

bool hop_has_spent_slice(const Hop *hop, KeyId id, const Partition *partition) {
  const Slice *oldest = partition->ring.count ? &hop->slices[slice_place(hop, id, partition, 0)] : &partition->open;
  return partition->rows && (!hop->rings.capacity || oldest->start < hop->next.start);
}

static void retire_slice(Hop *hop, KeyId id, Partition *partition) {
  uint64_t rows = partition->open.rows;
  const Sample *last = open_samples(hop, partition);
  if (partition->ring.count) {
    size_t place = slice_place(hop, id, partition, 0);
    rows = hop->slices[place].rows;
    last = slice_samples(hop, place);
    ring_pop(&hop->rings, partition_of(id), &partition->ring);
  } else {
    partition->open.rows = 0;
    hop->active_count--;
  }
  for (size_t i = 0; i < sample_count(hop); i++) partition->samples[i] = last[i];
  partition->rows -= rows;
  window_drop_rows(&hop->window, id, rows);
}

static bool has_expired(const Hop *hop, KeyId id) {
  const Keys *keys = &hop->window.keys;
  return keys->last_seen && keys->last_seen[id] < time_subtract(hop->current.start, keys->expire);
}

static bool may_emit_empty(const Hop *hop, int64_t newest) { return hop->emits_empty && hop->current.start <= newest; }

void hop_close_for_key(Hop *hop, KeyId id, const Word *edge, int64_t newest) {
  Partition *partition = partition_at(hop, id);
  if (partition->rows || (may_emit_empty(hop, newest) && !has_expired(hop, id))) emit(hop, id, partition, edge, newest);
  while (hop_has_spent_slice(hop, id, partition)) retire_slice(hop, id, partition);
}

void hop_rest_if_unused(Hop *hop, KeyId id) {
  Keys *keys = &hop->window.keys;
  if (partition_at(hop, id)->rows) return;
  if (!hop->holds_dormant) {
    key_table_remove(&keys->table, id);
  } else if (!hop->emits_empty && !keys->last_seen) {
    key_table_make_oldest(&keys->table, id);  // keys that expire are in the order of their last rows already
  }
}

static KeyId oldest_active_key(const Hop *hop) {
  KeyId id = 0;
  for (size_t found = 0; found<hop->active_count; found += partition_at(hop, id)->rows> 0) {
    id = key_table_older(&hop->window.keys.table, id);
  }
  return id;
}

static void close_window(Hop *hop, int64_t newest) {
  KeyTable *table = &hop->window.keys.table;
  bool visits_all = hop->emits_empty || hop->active_count == table->count;
  bool drops_all = !hop->holds_dormant && !hop->rings.capacity && !hop->window.aggregates.is_inclusive;
  for (KeyId id = visits_all ? key_table_oldest(table) : oldest_active_key(hop), newer = 0; id; id = newer) {
    newer = key_table_newer(table, id);
    Partition *partition = partition_at(hop, id);
    if (!partition->is_ahead) hop_close_for_key(hop, id, NULL, newest);
    partition->is_ahead = false;
    if (!drops_all) hop_rest_if_unused(hop, id);
  }
  if (drops_all) key_table_clear(table);
}

void hop_open_window(Hop *hop, Period period) {
  KeyTable *table = &hop->window.keys.table;
  hop->current = period;
  hop->next = schedule_window_after(&hop->schedule, period.end);
  for (KeyId id = 0; (id = key_table_oldest(table)) && !partition_at(hop, id)->rows && has_expired(hop, id);) {
    key_table_remove(table, id);
  }
}

// A walk through empty windows has no bound but the times of its rows, so a stop may cut it short.
static bool gives_up_walk(Hop *hop, int64_t now) {
  const Step *step = &hop->window.step;
  if (!step->host->is_overdue(step->host)) return false;
  uint64_t windows = ((uint64_t)now - (uint64_t)hop->current.start) / (uint64_t)hop->schedule.slide;
  *hop->skipped += windows;
  console_say(step->host->console, "%s: left out up to %" PRIu64 " empty windows for each key, in order to stop",
              step->name, windows);
  return true;
}

void hop_close_until(Hop *hop, int64_t limit, int64_t now) {
  int64_t newest = window_newest(&hop->window);
  while (hop->current.end <= limit && hop->current.end != TIME_MAX) {
    bool has_empty = hop->window.keys.table.count && may_emit_empty(hop, newest);
    if (hop->active_count || (has_empty && !gives_up_walk(hop, min_i64(now, newest)))) {
      close_window(hop, newest);
      hop_open_window(hop, hop->next);
    } else {
      hop_open_window(hop, schedule_window_after(&hop->schedule, now));
    }
  }
}
