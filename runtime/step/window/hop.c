// :hop, and :tumble in time, which is a hop whose windows do not overlap.
//
// A key's rows are summed in slices, cut wherever a window starts. Rows come in order and a window closes before any
// later row is added, so a closing window is all the slices that the key holds. The newest slice is open; older slices
// wait in a queue, which tumbling windows do not need.
//
// A key is active while it holds rows, and dormant while it is held only for empty windows or a carried value. Active
// keys stay at the new end of their line's list, so closing a window need not walk the dormant ones.
//
// With an inclusive aggregate a window is still open at exactly its end time. It closes for a key when that key's first
// row at that time comes, and for the other keys once time has moved on.
#include "step/window/hop.h"

#include "step/window/format_1.h"
#include "step/window/saving.h"

// A key with no `expire` gets at most this many empty windows for one jump of time. A clock that is set from 1970 to
// today would otherwise fill the disk.
enum { MAX_EMPTY_WINDOWS = 10000 };

static inline Summaries *carries_of(Hop *hop) { return &hop->window.aggregates.carries; }

// Emitting -----------------------------------------------------------------------------------------------------------

// Opens the outcome for a window that has all the key's slices but the oldest `skipped`, and `rows` rows.
static Outcome *open_outcome(Hop *hop, KeyId id, Period period, uint32_t skipped, uint64_t rows) {
  Window *window = &hop->window;
  Summaries *summaries = window_summaries(window);
  const SummaryQueue *queue = &hop_key(hop, id)->queue;
  Outcome *outcome = window_open_key(window, id, period.end - 1, true);
  window_set_bounds(window, outcome, period.start, period.end);
  outcome->rows = rows;
  outcome->edge = NULL;
  if (carries_of(hop)->part_count) {
    summaries_copy(carries_of(hop), outcome->carried, rows ? hop_before(hop, id, skipped) : hop_latest(hop, id));
    outcome->carried_from = time_subtract(period.start, window->keys.expire);
  }
  if (skipped < queue->count) summary_queue_total(&hop->queues, partition_of(id), queue, skipped, outcome->summary);
  summaries_merge(summaries, outcome->summary, skipped < queue->count ? outcome->summary : summaries->empty,
                  rows ? hop_open_total(hop, id) : summaries->empty);
  return outcome;
}

// Emits early results for the key's windows that contain its newest row and end after `reached`.
static void emit_early(Hop *hop, KeyId id, int64_t reached, int64_t time) {
  Window *window = &hop->window;
  const HopKey *key = hop_key(hop, id);
  KeptRows rows = window_rows(window, id);
  uint32_t skipped = 0;
  uint64_t hidden = 0;
  // No window that contains the newest row starts after `last_start`. Windows that do not overlap record no slice
  // start, so the bound is then the time of the result or, with `early = 0`, of the row.
  int64_t last_start = hop->queues.capacity ? key->open.start : window->early ? time : reached;
  for (Period period = hop_line(hop)->current; key->rows && period.start <= last_start && period.end != TIME_MAX;
       period = periods_first_after(&hop->periods, period.end)) {
    if (period.end <= reached) continue;
    uint64_t before = hidden;
    while (skipped < key->queue.count && hop_slice(hop, id, skipped)->start < period.start) {
      hidden += hop_slice(hop, id, skipped++)->rows;
    }
    if (window->keeps_rows) kept_hide(&window->aggregates.kept, rows, before, hidden, true);
    Outcome *outcome = open_outcome(hop, id, period, skipped, key->rows - hidden);
    outcome->row[0].integer = time;
    outcome->row[window->final->at].bits = outcome->is_full = false;
    outcome->stop = reached;  // where an integral ends
    window_emit(window, rows, hidden, 0);
  }
  if (window->keeps_rows) kept_hide(&window->aggregates.kept, rows, 0, hidden, false);
}

static void pass_early(Step *step, KeyId id, int64_t time) { emit_early((Hop *)step, id, time + 1, time); }

// Closing windows ----------------------------------------------------------------------------------------------------

// Whether the key's oldest slice is no part of the next window.
static bool has_spent_slice(const Hop *hop, KeyId id) {
  return hop_key(hop, id)->rows && (!hop->queues.capacity || hop_slice(hop, id, 0)->start < hop_line(hop)->next.start);
}

static void drop_oldest_slice(Hop *hop, KeyId id, HopKey *key) {
  uint64_t rows = hop_slice(hop, id, 0)->rows;
  if (key->queue.count) {
    summary_queue_pop(&hop->queues, partition_of(id), &key->queue);
  } else {
    key->open.rows = 0;
    hop_line(hop)->active_count--;
  }
  key->rows -= rows;
  window_drop_rows(&hop->window, id, rows);
}

static bool has_expired(const Hop *hop, KeyId id) {
  const Keys *keys = &hop->window.keys;
  return keys->last_seen && keys->last_seen[id] < time_subtract(hop_line(hop)->current.start, keys->expire);
}

static bool may_emit_empty(const Hop *hop, int64_t newest) {
  const HopLine *line = hop_line(hop);
  return hop->emits_empty && line->current.start <= newest && line->current.end > line->stepped_to;
}

static bool takes_empty_window(Hop *hop, KeyId id, int64_t newest) {
  if (!may_emit_empty(hop, newest) || has_expired(hop, id)) return false;
  if (hop->window.keys.last_seen) return true;
  bool has_had_enough = hop_key(hop, id)->empty_windows == MAX_EMPTY_WINDOWS;
  *hop->skipped += has_had_enough;
  hop_key(hop, id)->empty_windows += !has_had_enough;
  return !has_had_enough;
}

// Emits the key's current window, if it has one, and drops the slices that no later window needs. `edge` is the values
// of its first row at exactly the window's end, or NULL. Returns whether it emitted.
static bool close_for_key(Hop *hop, KeyId id, const Word *edge, int64_t newest) {
  HopKey *key = hop_key(hop, id);
  Period period = hop_line(hop)->current;
  if (!key->rows && !takes_empty_window(hop, id, newest)) return false;
  Outcome *outcome = open_outcome(hop, id, period, 0, key->rows);
  outcome->is_full = newest >= period.end;
  outcome->edge = edge;
  window_emit(&hop->window, window_rows(&hop->window, id), 0, 0);
  while (has_spent_slice(hop, id)) drop_oldest_slice(hop, id, key);
  return true;
}

// If the key holds no rows, removes it or leaves it dormant.
static void rest_if_unused(Hop *hop, KeyId id) {
  Keys *keys = &hop->window.keys;
  if (hop_key(hop, id)->rows) return;
  if (!hop->holds_dormant) {
    keys_remove(keys, id);
  } else if (!hop->emits_empty && !keys->last_seen) {
    key_table_make_oldest(&keys->table, id);  // not needed for keys that expire, which are ordered by last row
  }
}

static KeyId oldest_active_key(const Hop *hop) {
  KeyId id = 0;
  for (size_t left = hop_line(hop)->active_count; left;) {
    id = key_table_older(&hop->window.keys.table, id);
    assert(id && "the line has as many active keys as it counts");
    if (hop_key(hop, id)->rows) left--;
  }
  return id;
}

// Returns whether any key emitted.
static bool close_window(Hop *hop, int64_t newest, bool starts_jump) {
  Keys *keys = &hop->window.keys;
  bool visits_all = hop->emits_empty || !hop->holds_dormant, has_emitted = false;
  bool drops_all = !hop->holds_dormant && !hop->queues.capacity && !hop->window.aggregates.is_inclusive;
  for (KeyId id = visits_all ? key_table_oldest(&keys->table) : oldest_active_key(hop), newer = 0; id; id = newer) {
    newer = key_table_newer(&keys->table, id);
    keys_will_change(keys, id);
    HopKey *key = hop_key(hop, id);
    if (starts_jump) key->empty_windows = 0;
    has_emitted |= key->is_ahead || close_for_key(hop, id, NULL, newest);
    key->is_ahead = false;
    if (!drops_all) rest_if_unused(hop, id);
  }
  if (drops_all) keys_clear(keys);
  return has_emitted;
}

// Makes a window the current one, and drops the dormant keys that have expired by its start.
static void open_window(Hop *hop, Period period) {
  Keys *keys = &hop->window.keys;
  hop_line(hop)->current = period;
  hop_line(hop)->next = periods_first_after(&hop->periods, period.end);
  for (KeyId id = 0; (id = key_table_oldest(&keys->table)) && !hop_key(hop, id)->rows && has_expired(hop, id);) {
    keys_remove(keys, id);
  }
}

// Leaves out every key's empty windows from the current one up to the one that is open at `now`.
static void skip_empty_windows(Hop *hop, int64_t now, int64_t newest) {
  const Periods *periods = &hop->periods;
  const KeyTable *table = &hop->window.keys.table;
  int64_t start = hop_line(hop)->current.start, end = periods_first_after(periods, min_i64(now, periods->latest)).start;
  if (newest < end) end = time_add(time_floor(newest, periods->slide, start), periods->slide);
  uint64_t windows = end > start ? periods_between(periods, start, end) : 0;
  for (KeyId id = 0; (id = key_table_newer(table, id));) *hop->skipped += windows;
}

// Whether to stop emitting empty windows because a stop is overdue. With a long `expire` there may be very many.
static bool gives_up_walk(const Hop *hop) {
  const Step *step = &hop->window.step;
  if (!step->host->is_overdue(step->host)) return false;
  console_say(step->host->console, "%s: left out the rest of its empty windows, in order to stop", step->name);
  return true;
}

// Closes the windows that end at or before `limit`. Where they would emit nothing, it jumps to `now`.
static void close_until(Hop *hop, int64_t limit, int64_t now) {
  HopLine *line = hop_line(hop);
  int64_t newest = step_newest(&hop->window.step);
  bool starts_jump = true, has_emitted = true;
  while (line->current.end <= limit && line->current.end != TIME_MAX) {
    bool has_keys = key_table_oldest(&hop->window.keys.table) != 0, has_empty = has_keys && may_emit_empty(hop, newest);
    if (line->active_count || (has_empty && has_emitted && !gives_up_walk(hop))) {
      has_emitted = close_window(hop, newest, starts_jump) || hop->window.keys.last_seen;
      starts_jump = false;
      open_window(hop, line->next);
    } else {
      if (has_empty) skip_empty_windows(hop, now, newest);
      bool is_in_step = has_keys && line->current.end <= line->stepped_to && line->stepped_to < now;
      open_window(hop, periods_first_after(&hop->periods, is_in_step ? line->stepped_to : now));
    }
  }
}

static void close_to(Hop *hop, int64_t now) {
  if (now < hop->periods.earliest || now < hop_line(hop)->current.end) return;
  close_until(hop, now - hop->window.aggregates.is_inclusive, now);
}

// Emits the early results that are due before `now`. All pending keys are due at the same multiple of `early`, since
// their rows all came before that multiple.
static void pass_early_before(Hop *hop, int64_t now) {
  Keys *keys = &hop->window.keys;
  for (KeyId id = 0; (id = keys_first_due(keys)) && keys->deadlines[id].time < now;) {
    int64_t multiple = keys->deadlines[id].time + 1;
    close_to(hop, multiple);
    keys_expire(keys, multiple);
  }
}

static void move_to(Hop *hop, int64_t now) {
  pass_early_before(hop, now);
  close_to(hop, now);
}

// Taking rows --------------------------------------------------------------------------------------------------------

static void note_latest(Hop *hop, KeyId id, const Word *values) {
  summaries_add_row(carries_of(hop), hop_latest(hop, id), hop_key(hop, id)->has_latest, values);
  hop_key(hop, id)->has_latest = true;
}

static void queue_open_slice(Hop *hop, KeyId id, HopKey *key) {
  uint32_t age = key->queue.count;
  const Word *before = hop_before(hop, id, age);
  summary_queue_push(&hop->queues, partition_of(id), &key->queue, hop_open_total(hop, id));
  *hop_slice(hop, id, age) = key->open;
  if (carries_of(hop)->part_count) summaries_copy(carries_of(hop), hop_before(hop, id, age), before);
}

static void open_slice(Hop *hop, KeyId id, HopKey *key) {
  Summaries *carries = carries_of(hop);
  if (!key->rows) {
    hop_line(hop)->active_count++;
    if (hop->holds_dormant) key_table_touch(&hop->window.keys.table, id);
  } else if (key->queue.count < hop->queues.capacity) {
    queue_open_slice(hop, id, key);
  } else {
    return;  // only a damaged state has more slices than a window
  }
  key->open = (Slice){.start = hop_line(hop)->slice_start};
  if (!carries->part_count) return;
  summaries_copy(carries, hop_before(hop, id, key->queue.count),
                 key->has_latest ? hop_latest(hop, id) : carries->empty);
}

static void note_change(Hop *hop, KeyId id, int64_t time) {
  if (hop->window.early) {
    window_mark_changed(&hop->window, id, time);
  } else {
    // Other keys may still emit the window that ends at `time`, stamped `time - 1`. So that the output stays in order,
    // this result gets that time too.
    emit_early(hop, id, time, time - (time == hop_line(hop)->current.end));
  }
}

// Returns the row's key, or 0 if the row was rejected.
static inline __attribute__((always_inline)) KeyId add_row(Hop *hop, const HopLine *line, Arrival arrival) {
  Window *window = &hop->window;
  KeyId id = keys_find(&window->keys, arrival.index);
  id = window_admit(window, id, arrival, !window->keeps_rows || window_has_room(window, id, arrival.values, 0));
  if (!id) return 0;
  HopKey *key = hop_key(hop, id);
  if (!key->rows || key->open.start != line->slice_start) open_slice(hop, id, key);
  summaries_add_row(window_summaries(window), hop_open_total(hop, id), key->open.rows, arrival.values);
  key->open.rows++;
  key->rows++;
  keys_touch(&window->keys, id, row_time(arrival.row));
  window_keep_row(window, id, arrival.values);
  if (carries_of(hop)->part_count) note_latest(hop, id, arrival.values);
  if (window->final) note_change(hop, id, row_time(arrival.row));
  return id;
}

// A row that no window covers still starts its key's empty windows and gives values to carry, unless the key would
// expire before the next window starts.
static KeyId add_row_between(Hop *hop, Arrival arrival) {
  Window *window = &hop->window;
  const HopLine *line = hop_line(hop);
  int64_t time = row_time(arrival.row), next_start = (time < line->current.start ? line->current : line->next).start;
  KeyId id = keys_find(&window->keys, arrival.index);
  bool has_use = hop->holds_dormant && (id || time >= time_subtract(next_start, window->keys.expire));
  id = has_use ? window_admit(window, id, arrival, true) : 0;
  *hop->between += id || !has_use;
  if (!id) return 0;
  keys_touch(&window->keys, id, time);
  if (carries_of(hop)->part_count) note_latest(hop, id, arrival.values);
  return id;
}

// Takes a row at exactly the end of the current window. The window closes for the row's key with that row as its edge,
// unless the row is going to be rejected for lack of room.
static void take_at_end(Hop *hop, Arrival arrival) {
  Window *window = &hop->window;
  const HopLine *line = hop_line(hop);
  bool is_covered = line->next.start <= line->current.end;
  KeyId id = keys_find(&window->keys, arrival.index);
  if (id && !hop_key(hop, id)->is_ahead &&
      (!is_covered || window_has_room(window, id, arrival.values, 0) || has_spent_slice(hop, id))) {
    hop_key(hop, id)->empty_windows = 0;
    close_for_key(hop, id, arrival.values, step_newest(&window->step));
    rest_if_unused(hop, id);
  }
  id = is_covered ? add_row(hop, line, arrival) : add_row_between(hop, arrival);
  if (id) hop_key(hop, id)->is_ahead = is_covered || hop->emits_empty;  // else `close_window` would never clear it
}

static void take_slowly(Hop *hop, HopLine *line, Arrival arrival) {
  const Periods *periods = &hop->periods;
  int64_t time = row_time(arrival.row);
  if (time < periods->earliest || time > periods->latest) {
    window_reject_time(&hop->window, arrival.row);
    return;
  }
  move_to(hop, time);
  if (hop->queues.capacity) line->slice_start = time_floor(time, periods->slide, periods->offset);
  if (time == line->current.end) {
    take_at_end(hop, arrival);
  } else if (time < line->current.start && !hop->between) {
    step_reject_as_late(&hop->window.step, 0, arrival.row);
  } else if (time < line->current.start) {
    add_row_between(hop, arrival);
  } else {
    int64_t slice_end = hop->queues.capacity ? time_add(line->slice_start, periods->slide) : TIME_MAX;
    line->steady_until = min_i64(min_i64(line->current.end, slice_end), window_next_early(&hop->window, time));
    add_row(hop, line, arrival);
  }
}

static inline __attribute__((always_inline)) void take(Window *window, Arrival arrival) {
  Hop *hop = (Hop *)window;
  HopLine *line = hop_line(hop);
  if (__builtin_expect(row_time(arrival.row) < line->steady_until, 1)) {
    add_row(hop, line, arrival);
  } else {
    take_slowly(hop, line, arrival);
  }
}

// Saved state --------------------------------------------------------------------------------------------------------

static void persist_line(Step *step, void *payload, Archive *archive) {
  HopLine *line = payload;
  int64_t end = line->current.end;
  window_persist_line(step, line, archive);
  archive_i64(archive, &line->stepped_to);
  archive_i64(archive, &end);
  if (archive->loading) hop_resume_line((Hop *)step, line, end, archive);
}

static void persist_slice(Hop *hop, KeyId id, uint32_t age, Archive *archive) {
  Window *window = &hop->window;
  const SummaryQueue *queue = &hop_key(hop, id)->queue;
  Slice *slice = hop_slice(hop, id, age);
  archive_i64(archive, &slice->start);
  archive_u64(archive, &slice->rows);
  if (!slice->rows) return;
  Word *total =
      age < queue->count ? summary_queue_item(&hop->queues, partition_of(id), queue, age) : hop_open_total(hop, id);
  window_persist_summary(window, window_summaries(window), total, archive);
  window_persist_summary(window, carries_of(hop), hop_before(hop, id, age), archive);
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Hop *hop = (Hop *)step;
  HopKey *key = hop_key(hop, id);
  archive_bool(archive, &key->is_ahead);
  window_persist_summary(&hop->window, carries_of(hop), hop_latest(hop, id), archive);
  key->queue.count = (uint32_t)archive_count(archive, key->queue.count, hop->queues.capacity);
  key->queue.front_count = (uint32_t)archive_count(archive, key->queue.front_count, key->queue.count);
  for (uint32_t age = 0; age <= key->queue.count; age++) {
    persist_slice(hop, id, age, archive);
    if (!archive_require(archive, hop_slice(hop, id, age)->rows || age == key->queue.count)) return;
  }
  if (archive->loading) hop_resume_key(hop, id, archive);
  if (key->rows) window_persist_rows(&hop->window, window_rows(&hop->window, id), key->rows, 0, archive);
}

static void persist(Step *step, Archive *archive) {
  if (archive->is_format_1) {
    format_1_load_hop((Hop *)step, archive);
  } else {
    window_persist((Window *)step, archive, persist_key);
  }
}

// The step -----------------------------------------------------------------------------------------------------------

static void begin_line(Step *step, void *payload) {
  HopLine *line = payload;
  window_begin_line(step, line);
  line->current = (Period){TIME_MIN, TIME_MIN};
  line->steady_until = line->stepped_to = TIME_MIN;
}

static void init_slices(Hop *hop, Arena *arena) {
  uint64_t keys = hop->window.keys.table.capacity;
  size_t queued = (size_t)((hop->periods.size - 1) / hop->periods.slide);
  hop->open_totals = summaries_take(window_summaries(&hop->window), arena, keys);
  summary_queues_init(&hop->queues, window_summaries(&hop->window), arena, keys, queued);
  hop->slices = ARENA_ARRAY(arena, Slice, keys * queued);
  hop->latest = summaries_take(carries_of(hop), arena, keys);
  hop->before_open = summaries_take(carries_of(hop), arena, keys);
  hop->before_slices = summaries_take(carries_of(hop), arena, keys * queued);
}

static void init(Step *step, const StepSetup *setup) {
  Hop *hop = (Hop *)step;
  Window *window = &hop->window;
  Arena *arena = setup->arena;
  window_init(window, setup, KEEPING_WHAT_IS_NEEDED);
  periods_init(&hop->periods, arena, setup->plan);
  keys_init(&window->keys, step, arena, sizeof(HopKey));
  keys_use_lines(&window->keys, arena, sizeof(HopLine), begin_line, persist_line);
  if (window->early > 0) keys_use_deadlines(&window->keys, arena, pass_early);
  window->keys.keeps_expired = true;
  init_slices(hop, arena);
  window_keep(window, arena, window_room(window, arena, 0), hop->queues.capacity > 0);
  hop->emits_empty = plan_flag(setup->plan, "empty");
  hop->holds_dormant = hop->emits_empty || carries_of(hop)->part_count;
  if (hop->periods.slide > hop->periods.size) hop->between = step_counter(step, "between_windows");
  if (hop->emits_empty) hop->skipped = step_counter(step, "skipped_windows");
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, take, NULL);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  Hop *hop = (Hop *)step;
  if (watermark >= hop_line(hop)->steady_until) move_to(hop, watermark);
  step_advance(step, watermark - (watermark == hop_line(hop)->current.end));
}

static void finish(Step *step, size_t port) {
  pass_early_before((Hop *)step, step_newest(step));
  close_until((Hop *)step, TIME_MAX, TIME_MAX);
}

static int64_t due(const Step *step) {
  const Hop *hop = (const Hop *)step;
  if (!key_table_oldest(&step->keys->table) || !(hop_line(hop)->active_count || hop->emits_empty)) return TIME_MAX;
  return min_i64(keys_due(step->keys), time_add(hop_line(hop)->current.end, hop->window.aggregates.is_inclusive));
}

static void skip(Step *step, int64_t duration, bool is_clock_step) {
  const StepInput *input = &step->inputs[0];
  if (!is_clock_step || step->marks) return;
  hop_line((Hop *)step)->stepped_to = time_add(max_i64(input->watermark, input->last_time), duration);
}

const StepKind tumble_step = {"tumble",           sizeof(Hop),           init,       push,        advance, finish,
                              .persist = persist, .flush = window_flush, .due = due, .skip = skip};
const StepKind hop_step = {
    "hop",      sizeof(Hop), init, push, advance, finish, .persist = persist, .flush = window_flush,
    .due = due, .skip = skip};
