// :hop, and :tumble in time, which is a hop whose windows do not overlap.
//
// A key's rows are summed in slices, cut wherever a window starts. Rows come in order and a window closes before any
// later row is added, so a closing window is all the slices that the key holds. The newest slice is open; those before
// it wait in a ring, which tumbling windows do without.
//
// A key is active while it holds rows, and dormant while it is held only for empty windows or a carried value. It
// becomes the table's newest when it becomes active, so closing a window need not walk the dormant keys.
//
// With an inclusive aggregate a window stays open at its very end. It closes for each key as that key's first row at
// that time comes, and for the others once time has moved on.
#include <inttypes.h>

#include "aggregate/ring.h"
#include "step/window/schedule.h"
#include "step/window/window.h"

typedef struct Slice {
  int64_t start;
  uint64_t rows;
} Slice;

typedef struct Partition {
  Slice open;     // it has no rows if the key is dormant
  uint64_t rows;  // in all slices
  Ring ring;
  bool is_ahead;     // it has had a row at the very end of the current window, which is therefore closed for it
  Sample samples[];  // the values to carry into the next window; then the last values of the open slice
} Partition;

typedef struct Hop {
  Window window;
  Schedule schedule;
  Period current, next;  // the first two windows that have not closed
  int64_t slice_start;   // of the latest row, if windows overlap
  int64_t steady_until;  // a row before this time closes nothing, and belongs to the same slice as the one before
  Word *open_totals;     // by partition
  Rings rings;
  Slice *slices;          // by partition and place in its ring
  Sample *slice_samples;  // the last values of each
  size_t active_count;
  bool emits_empty, holds_dormant;
  uint64_t *between, *skipped;  // rows that no window covers; empty windows that a stop left out
} Hop;

static inline Partition *partition_at(const Hop *hop, KeyId id) { return keys_payload(&hop->window.keys, id); }

static inline Word *open_total(const Hop *hop, KeyId id) {
  return window_summary_at(&hop->window, hop->open_totals, partition_of(id));
}

static inline size_t sample_count(const Hop *hop) { return hop->window.aggregates.sample_count; }

static inline Sample *open_samples(const Hop *hop, Partition *partition) {
  return partition->samples + sample_count(hop);
}

// Where the slice with `age` older ones lies in `slices`.
static size_t slice_place(const Hop *hop, KeyId id, const Partition *partition, uint32_t age) {
  return partition_of(id) * hop->rings.capacity + ring_place(&hop->rings, &partition->ring, age);
}

static Sample *slice_samples(const Hop *hop, size_t place) { return hop->slice_samples + place * sample_count(hop); }

// Closing windows ----------------------------------------------------------------------------------------------------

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

// Whether the key's oldest slice is no part of the next window.
static bool has_spent_slice(const Hop *hop, KeyId id, const Partition *partition) {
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

static void close_for_key(Hop *hop, KeyId id, const Word *edge, int64_t newest) {
  Partition *partition = partition_at(hop, id);
  if (partition->rows || (may_emit_empty(hop, newest) && !has_expired(hop, id))) emit(hop, id, partition, edge, newest);
  while (has_spent_slice(hop, id, partition)) retire_slice(hop, id, partition);
  if (!partition->rows && !hop->holds_dormant) key_table_remove(&hop->window.keys.table, id);
}

static KeyId oldest_active_key(const Hop *hop) {
  KeyId id = 0;
  for (size_t found = 0; found<hop->active_count; found += partition_at(hop, id)->rows> 0) {
    id = key_table_older(&hop->window.keys.table, id);
  }
  return id;
}

static void close_window(Hop *hop, int64_t newest) {
  const KeyTable *table = &hop->window.keys.table;
  bool takes_all = hop->emits_empty || hop->active_count == table->count;
  for (KeyId id = takes_all ? key_table_oldest(table) : oldest_active_key(hop), newer = 0; id; id = newer) {
    newer = key_table_newer(table, id);
    Partition *partition = partition_at(hop, id);
    if (partition->is_ahead) {
      partition->is_ahead = false;
    } else {
      close_for_key(hop, id, NULL, newest);
    }
  }
}

static void open_window(Hop *hop, Period period) {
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

// Closes the windows that end at or before `limit`. Those that would emit nothing are jumped over.
static void close_until(Hop *hop, int64_t limit, int64_t now) {
  int64_t newest = window_newest(&hop->window);
  while (hop->current.end <= limit && hop->current.end != TIME_MAX) {
    bool has_empty = hop->window.keys.table.count && may_emit_empty(hop, newest);
    if (hop->active_count || (has_empty && !gives_up_walk(hop, min_i64(now, newest)))) {
      close_window(hop, newest);
      open_window(hop, hop->next);
    } else {
      open_window(hop, schedule_window_after(&hop->schedule, now));
    }
  }
}

static void move_to(Hop *hop, int64_t now) {
  if (now < hop->schedule.earliest || now < hop->current.end) return;
  close_until(hop, now - hop->window.aggregates.is_inclusive, now);
}

// Taking rows --------------------------------------------------------------------------------------------------------

static void open_slice(Hop *hop, KeyId id, Partition *partition) {
  if (!partition->rows) {
    hop->active_count++;
    key_table_touch(&hop->window.keys.table, id);
  } else if (partition->ring.count < hop->rings.capacity) {
    size_t place = slice_place(hop, id, partition, partition->ring.count);
    hop->slices[place] = partition->open;
    memcpy(slice_samples(hop, place), open_samples(hop, partition), sample_count(hop) * sizeof(Sample));
    ring_push(&hop->rings, partition_of(id), &partition->ring, open_total(hop, id));
  } else {
    return;  // only a damaged state has more slices than a window
  }
  partition->open = (Slice){.start = hop->slice_start};
}

// Returns the row's key, or 0 if the row was rejected.
static inline KeyId add_row(Hop *hop, Arrival arrival) {
  Window *window = &hop->window;
  KeyId id = window_admit(window, arrival, !kept_is_full(&window->aggregates.kept));
  if (!id) return 0;
  Partition *partition = partition_at(hop, id);
  if (!partition->rows || partition->open.start != hop->slice_start) open_slice(hop, id, partition);
  summaries_extend(window_summaries(window), open_total(hop, id), partition->open.rows, arrival.summary);
  partition->open.rows++;
  partition->rows++;
  keys_touch(&window->keys, id, row_time(arrival.row));
  window_keep_row(window, id, arrival.row);
  if (window->aggregates.carries)
    aggregates_sample(&window->aggregates, true, arrival.row, open_samples(hop, partition));
  return id;
}

// A row that no window covers still starts its key's empty windows, and gives values to carry.
static KeyId add_row_between(Hop *hop, Arrival arrival) {
  Window *window = &hop->window;
  KeyId id = hop->holds_dormant ? window_admit(window, arrival, true) : 0;
  *hop->between += id || !hop->holds_dormant;
  if (!id) return 0;
  keys_touch(&window->keys, id, row_time(arrival.row));
  aggregates_sample(&window->aggregates, true, arrival.row, partition_at(hop, id)->samples);
  aggregates_sample(&window->aggregates, true, arrival.row, open_samples(hop, partition_at(hop, id)));
  return id;
}

// The window sees the row only if it is going to be taken.
static void take_at_end(Hop *hop, Arrival arrival) {
  Window *window = &hop->window;
  bool is_covered = hop->next.start <= hop->current.end;
  KeyId id = keys_find(&window->keys, arrival.index);
  const Partition *partition = partition_at(hop, id);
  if (id && !partition->is_ahead &&
      (!is_covered || !kept_is_full(&window->aggregates.kept) || has_spent_slice(hop, id, partition))) {
    close_for_key(hop, id, arrival.row, window_newest(window));
  }
  id = is_covered ? add_row(hop, arrival) : add_row_between(hop, arrival);
  if (id) partition_at(hop, id)->is_ahead = is_covered || hop->emits_empty;  // else no closing visits it
}

static void take_slowly(Hop *hop, Arrival arrival) {
  const Schedule *schedule = &hop->schedule;
  int64_t time = row_time(arrival.row);
  if (time < schedule->earliest || time > schedule->latest) {
    window_reject_time(&hop->window, arrival.row);
    return;
  }
  move_to(hop, time);
  if (hop->rings.capacity) hop->slice_start = time_floor(time, schedule->slide, schedule->offset);
  if (time == hop->current.end) {
    take_at_end(hop, arrival);
  } else if (time < hop->current.start) {
    add_row_between(hop, arrival);
  } else {
    int64_t slice_end = hop->rings.capacity ? time_add(hop->slice_start, schedule->slide) : TIME_MAX;
    hop->steady_until = min_i64(hop->current.end, slice_end);
    add_row(hop, arrival);
  }
}

static inline void take(Window *window, Arrival arrival) {
  Hop *hop = (Hop *)window;
  if (__builtin_expect(row_time(arrival.row) < hop->steady_until, 1)) {
    add_row(hop, arrival);
  } else {
    take_slowly(hop, arrival);
  }
}

// The step -----------------------------------------------------------------------------------------------------------

static void init(Step *step, const StepSetup *setup) {
  Hop *hop = (Hop *)step;
  Window *window = &hop->window;
  Arena *arena = setup->arena;
  window_init(window, setup);
  keys_init(&window->keys, step, arena, sizeof(Partition) + 2 * sample_count(hop) * sizeof(Sample));
  window_keep_max_rows(window, arena);
  schedule_init(&hop->schedule, arena, setup->plan);
  uint64_t keys = window->keys.table.capacity;
  size_t ring_slices = (size_t)((hop->schedule.size - 1) / hop->schedule.slide);
  hop->open_totals = summaries_take(window_summaries(window), arena, keys);
  if (ring_slices) rings_init(&hop->rings, window_summaries(window), arena, keys, ring_slices);
  hop->slices = ARENA_ARRAY(arena, Slice, keys * ring_slices);
  hop->slice_samples = arena_take(arena, keys * ring_slices, sample_count(hop) * sizeof(Sample));
  hop->current = (Period){TIME_MIN, TIME_MIN};
  hop->steady_until = TIME_MIN;
  hop->emits_empty = plan_flag(setup->plan, "empty");
  hop->holds_dormant = hop->emits_empty || window->aggregates.carries;
  if (hop->schedule.slide > hop->schedule.size) hop->between = step_counter(step, "between_windows");
  if (hop->emits_empty) hop->skipped = step_counter(step, "skipped_windows");
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, take);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  Hop *hop = (Hop *)step;
  move_to(hop, watermark);
  window_flush(&hop->window);
  step_advance(step, watermark - (watermark == hop->current.end));
}

static void finish(Step *step, size_t port) {
  close_until((Hop *)step, TIME_MAX, TIME_MAX);
  window_flush((Window *)step);
}

static void persist_samples(const Hop *hop, Sample *samples, Archive *archive) {
  for (Sample *sample = samples; sample < samples + sample_count(hop); sample++) {
    Word value = {.real = sample->value};
    archive_i64(archive, &sample->time);
    archive_words(archive, &value, 1);
    archive_bool(archive, &sample->is_present);
    sample->value = value.real;
  }
}

// Returns its rows.
static uint64_t persist_slice(const Hop *hop, Slice *slice, Sample *last, Archive *archive) {
  archive_i64(archive, &slice->start);
  archive_u64(archive, &slice->rows);
  archive_require(archive, !hop->rings.capacity || slice->start <= hop->current.end);
  persist_samples(hop, last, archive);
  return slice->rows;
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Hop *hop = (Hop *)step;
  Partition *partition = partition_at(hop, id);
  archive_bool(archive, &partition->is_ahead);
  persist_samples(hop, partition->samples, archive);
  partition->rows = persist_slice(hop, &partition->open, open_samples(hop, partition), archive);
  if (!partition->rows) return;
  hop->active_count += archive->loading;
  summaries_persist(window_summaries(&hop->window), open_total(hop, id), archive);
  if (hop->rings.capacity) ring_persist(&hop->rings, partition_of(id), &partition->ring, archive);
  for (uint32_t age = 0; age < partition->ring.count; age++) {
    size_t place = slice_place(hop, id, partition, age);
    uint64_t rows = persist_slice(hop, &hop->slices[place], slice_samples(hop, place), archive);
    archive_require(archive, !__builtin_add_overflow(partition->rows, rows, &partition->rows));
  }
  kept_persist(&hop->window.aggregates.kept, partition_of(id), partition->rows, archive);
}

static void persist(Step *step, Archive *archive) {
  Hop *hop = (Hop *)step;
  int64_t end = hop->current.end;
  archive_i64(archive, &end);
  if (archive->loading && end > hop->schedule.earliest)
    open_window(hop, schedule_window_after(&hop->schedule, end - 1));
  window_persist(&hop->window, archive, persist_key);
  archive_require(archive, hop->current.end == end && (end != TIME_MIN || !hop->window.keys.table.count));
}

const StepKind tumble_step = {"tumble", sizeof(Hop), init, push, advance, finish, .persist = persist};
const StepKind hop_step = {"hop", sizeof(Hop), init, push, advance, finish, .persist = persist};
