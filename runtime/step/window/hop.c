// How :hop and :tumble take rows, and save them.
#include "step/window/hop.h"

static void move_to(Hop *hop, int64_t now) {
  if (now < hop->schedule.earliest || now < hop->current.end) return;
  hop_close_until(hop, now - hop->window.aggregates.is_inclusive, now);
}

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
static inline __attribute__((always_inline)) KeyId add_row(Hop *hop, Arrival arrival) {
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

// A row that no window covers still starts its key's empty windows, and gives values to carry, unless it expires first.
static KeyId add_row_between(Hop *hop, Arrival arrival) {
  Window *window = &hop->window;
  int64_t time = row_time(arrival.row), next_start = (time < hop->current.start ? hop->current : hop->next).start;
  bool has_use = hop->holds_dormant &&
                 (time >= time_subtract(next_start, window->keys.expire) || keys_find(&window->keys, arrival.index));
  KeyId id = has_use ? window_admit(window, arrival, true) : 0;
  *hop->between += id || !has_use;
  if (!id) return 0;
  keys_touch(&window->keys, id, time);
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
      (!is_covered || !kept_is_full(&window->aggregates.kept) || hop_has_spent_slice(hop, id, partition))) {
    hop_close_for_key(hop, id, arrival.row, window_newest(window));
    hop_rest_if_unused(hop, id);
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
  } else if (time < hop->current.start && !hop->between) {
    step_reject_as_late(&hop->window.step, 0, arrival.row);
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
  window_push((Window *)step, rows, count, true, take);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  Hop *hop = (Hop *)step;
  move_to(hop, watermark);
  window_flush(&hop->window);
  step_advance(step, watermark - (watermark == hop->current.end));
}

static void finish(Step *step, size_t port) {
  hop_close_until((Hop *)step, TIME_MAX, TIME_MAX);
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
    hop_open_window(hop, schedule_window_after(&hop->schedule, end - 1));
  window_persist(&hop->window, archive, persist_key);
  archive_require(archive, hop->current.end == end && (end != TIME_MIN || !hop->window.keys.table.count));
}

const StepKind tumble_step = {"tumble", sizeof(Hop), init, push, advance, finish, .persist = persist};
const StepKind hop_step = {"hop", sizeof(Hop), init, push, advance, finish, .persist = persist};
