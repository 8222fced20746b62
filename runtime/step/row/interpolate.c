// :interpolate adds rows at the multiples of `every` that lie between a key's rows.
//
// Real rows wait in a queue until no key can add a row before them. Added rows are never stored. Instead a key that may
// add a row has a *turn*: its deadline, at the next multiple. The output merges the real rows and the turns in time
// order, and pauses at a turn whose next row or value may still come.
#include <assert.h>

#include "step/keys.h"
#include "step/row/fill.h"

// The host's `is_overdue` is checked once every OVERDUE_PERIOD added rows.
enum { OVERDUE_PERIOD = 1024 };

typedef struct Partition {
  bool follows_previous;  // the track's last row is from `previous`
  Word track[];
} Partition;

typedef struct Line {
  int64_t now;         // the input's watermark, or its last row's time
  int64_t multiple;    // the first multiple of `every` at or after the last real row emitted
  DeadlineQueue rows;  // the waiting rows, by time and then by arrival
} Line;

typedef struct Interpolate {
  Step step;
  Keys keys;  // in the order of their newest rows
  Filler filler;
  size_t waiting_count, waiting_capacity;
  WaitingId highest_used;
  // Free places are reused in the order in which they were freed, so rows close in time stay close in memory.
  WaitingId first_free, last_free;
  Deadline *places;  // by WaitingId: in its line's queue
  uint64_t arrivals;
  int64_t every, offset;
  bool only_multiples;
  Projection real;  // from an input row to an output row
  const Plan *previous;
  size_t previous_taken;
  Word *spare_row;
  uint64_t *added;
  bool is_overdue;
} Interpolate;

static Line *line_of(const Interpolate *self) { return keys_line(&self->keys); }
static Partition *partition_at(const Interpolate *self, KeyId id) { return keys_payload(&self->keys, id); }
static Track *track_of(const Interpolate *self, KeyId id) { return (Track *)partition_at(self, id)->track; }

// The latest time that is within `gap` of the key's last row.
static int64_t reach_of(const Interpolate *self, KeyId id) {
  return time_add(row_time(track_of(self, id)->words), self->filler.gap);
}

// Rows and turns -----------------------------------------------------------------------------------------------------

// Adds a copy of a row to its key's chain and to its line's queue.
static void add_waiting(Interpolate *self, KeyId key, const Word *row, bool is_previous, uint64_t arrival) {
  assert(self->waiting_count < self->waiting_capacity);
  Track *track = track_of(self, key);
  WaitingId id = self->first_free ? self->first_free : ++self->highest_used;
  WaitingRow *added = filler_waiting(&self->filler, id);
  if (self->first_free) self->first_free = added->next;
  self->waiting_count++;
  *added = (WaitingRow){.key = key, .is_previous = is_previous};
  words_copy(added->row, row, self->step.inputs[0].schema->words);
  *(track->first ? &filler_waiting(&self->filler, track->last)->next : &track->first) = id;
  track->last = id;
  deadlines_set(self->places, &line_of(self)->rows, id, row_time(row), arrival);
}

// Removes a key's first waiting row, which stays readable until the next is added.
static const WaitingRow *remove_waiting(Interpolate *self, Track *track) {
  WaitingId id = track->first;
  WaitingRow *removed = filler_waiting(&self->filler, id);
  deadlines_clear(self->places, &line_of(self)->rows, id);
  track->first = removed->next;
  removed->next = 0;
  *(self->first_free ? &filler_waiting(&self->filler, self->last_free)->next : &self->first_free) = id;
  self->last_free = id;
  self->waiting_count--;
  return removed;
}

// Sets a key's next turn at `due`, or clears its turn if `due` is too far after its last row.
static void give_turn(Interpolate *self, KeyId id, int64_t due) {
  if (due < reach_of(self, id)) {
    keys_set_deadline(&self->keys, id, due);
  } else {
    keys_clear_deadline(&self->keys, id);
  }
}

// Output -------------------------------------------------------------------------------------------------------------

// From `time` to the first multiple that is not before it. Times only rise, so most rows need no division.
static int64_t distance_to_multiple(Interpolate *self, int64_t time) {
  Line *line = line_of(self);
  if (time < line->multiple) return time_subtract(line->multiple, time);
  int64_t reduced = time % self->every;  // near zero, so that `time_floor` cannot overflow
  int64_t past = reduced - time_floor(reduced, self->every, self->offset), distance = past ? self->every - past : 0;
  line->multiple = time_add(time, distance);
  return distance;
}

static void emit_real_row(Interpolate *self, KeyId id) {
  const WaitingRow *real = remove_waiting(self, track_of(self, id));
  int64_t time = row_time(real->row), distance = distance_to_multiple(self, time);
  filler_remember(&self->filler, track_of(self, id), real->row);
  partition_at(self, id)->follows_previous = real->is_previous;
  if (!real->is_previous && (!self->only_multiples || distance == 0)) {
    projection_apply(&self->real, real->row, step_row(&self->step));
    step_emit(&self->step);
  }
  if (!keys_has_deadline(&self->keys, id)) give_turn(self, id, time_add(time, distance ? distance : self->every));
}

// Once a stop's grace period is over, gaps are no longer filled. A single reject reports the rest of each gap.
static bool gives_up(Interpolate *self, const Track *track, int64_t due) {
  if (!self->is_overdue && *self->added % OVERDUE_PERIOD == OVERDUE_PERIOD - 1) {
    self->is_overdue = self->step.host->is_overdue(self->step.host);
  }
  if (!self->is_overdue) return false;
  Fault fault;
  fault_set(&fault, REASON_ERROR, "the run was stopped before this row and the rest of its gap were added");
  step_reject_output(&self->step, filler_start_row(&self->filler, track, due), &fault);
  return true;
}

// Adds the row for a key's turn, if that time is in a gap. Returns false if that depends on rows still to come.
static bool take_turn(Interpolate *self, KeyId id) {
  Track *track = track_of(self, id);
  bool may_wait = !self->step.inputs[0].ended;
  int64_t now = line_of(self)->now, due = self->keys.deadlines[id].time;
  if (due > row_time(track->words)) {
    const WaitingRow *after = track->first ? filler_waiting(&self->filler, track->first) : NULL;
    if (!after && may_wait && now <= reach_of(self, id)) return false;
    bool is_gap = after && row_time(after->row) <= reach_of(self, id) &&
                  !(after->is_previous && partition_at(self, id)->follows_previous);
    if (is_gap && may_wait && !filler_is_ready(&self->filler, track, now)) return false;
    if (!is_gap || gives_up(self, track, due)) {
      keys_clear_deadline(&self->keys, id);
      return true;
    }
    filler_emit(&self->filler, track, due);
    ++*self->added;
  }
  give_turn(self, id, time_add(due, self->every));
  return true;
}

// Emits everything that later rows cannot change. At equal times real rows go first, since a real row makes an added
// row at its time unnecessary.
static void drain(Interpolate *self) {
  Keys *keys = &self->keys;
  for (;;) {
    WaitingId row = line_of(self)->rows.first;
    KeyId id = keys_first_due(keys);
    bool is_real = row && (!id || self->places[row].time <= keys->deadlines[id].time);
    if (is_real) id = filler_waiting(&self->filler, row)->key;
    if (!id) return;
    keys_will_change(keys, id);
    if (is_real) {
      emit_real_row(self, id);
    } else if (!take_turn(self, id)) {
      return;
    }
  }
}

static void drop_idle_keys(Interpolate *self) {
  for (KeyId id = 0; (id = key_table_oldest(&self->keys.table));) {
    if (keys_has_deadline(&self->keys, id) || track_of(self, id)->first || line_of(self)->now <= reach_of(self, id))
      return;
    keys_remove(&self->keys, id);
  }
}

static void move_to(Interpolate *self, int64_t now) {
  if (now <= line_of(self)->now) return;
  line_of(self)->now = now;
  drain(self);
  drop_idle_keys(self);
}

// Input --------------------------------------------------------------------------------------------------------------

static void reject_for_room(Interpolate *self, const Word *row) {
  Fault fault;
  fault_set(&fault, REASON_MAX_ROWS,
            "no room for a row to wait until the gaps before it close: raise `max_rows` (now %zu)",
            self->waiting_capacity - self->previous->count);
  step_reject(&self->step, 0, row, &fault);
}

static void take(Interpolate *self, size_t index, const Word *row, bool is_previous) {
  Keys *keys = &self->keys;
  keys_enter(keys, index);
  move_to(self, row_time(row));
  if (self->waiting_count == self->waiting_capacity) {
    reject_for_room(self, row);
    return;
  }
  KeyId id = keys_find(keys, index);
  if (!id) id = keys_add(keys, index, row);
  if (!id) return;
  key_table_touch(&keys->table, id);
  add_waiting(self, id, row, is_previous, ++self->arrivals);
  drain(self);
}

// The rows of `previous` join the input as it reaches their times.
static void take_previous_up_to(Interpolate *self, int64_t time) {
  for (const Word *row = self->spare_row; self->previous_taken < self->previous->count; self->previous_taken++) {
    Bytes words = self->previous->items[self->previous_taken].text;
    memcpy(self->spare_row, words.data, words.size);
    if (row_time(row) > time) return;
    keys_prepare(&self->keys, &row, 1);
    take(self, 0, row, true);
  }
}

static void pass_watermark(Interpolate *self) {
  KeyId id = keys_first_due(&self->keys);
  step_advance(&self->step, min_i64(id ? self->keys.deadlines[id].time : TIME_MAX, line_of(self)->now));
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Interpolate *self = (Interpolate *)step;
  for (size_t at = 0, length = 0; at < count; at += length) {
    take_previous_up_to(self, row_time(rows[at]));
    length = self->previous_taken < self->previous->count ? 1 : count - at;
    keys_prepare(&self->keys, rows + at, length);
    for (size_t i = 0; i < length; i++) take(self, i, rows[at + i], false);
  }
  pass_watermark(self);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  Interpolate *self = (Interpolate *)step;
  take_previous_up_to(self, watermark);
  move_to(self, watermark);
  pass_watermark(self);
}

static void finish(Step *step, size_t port) { drain((Interpolate *)step); }

// A waiting turn is resolved, and an idle key dropped, at the latest once time is more than `gap` past the key's last
// row.
static int64_t due(const Step *step) {
  const Interpolate *self = (const Interpolate *)step;
  KeyId id = keys_first_due(&self->keys) ? keys_first_due(&self->keys) : key_table_oldest(&self->keys.table);
  if (!id) return TIME_MAX;
  int64_t awaited_until = filler_awaits_until(&self->filler, track_of(self, id), line_of(self)->now);
  return time_add(min_i64(reach_of(self, id), awaited_until), 1);
}

// Saved state --------------------------------------------------------------------------------------------------------

// Adds a loaded row to a key's waiting rows. The archive fails unless the key's rows come in queue order.
static void load_waiting(Interpolate *self, KeyId id, bool is_previous, uint64_t arrival, Archive *archive) {
  const Track *track = track_of(self, id);
  Deadline place = {.time = row_time(self->spare_row), .order = arrival};
  bool is_in_order = !track->first || deadline_precedes(&self->places[track->last], &place);
  bool has_come = place.time <= line_of(self)->now && arrival <= self->arrivals;
  if (archive_require(archive, is_in_order && has_come && self->waiting_count < self->waiting_capacity)) {
    add_waiting(self, id, self->spare_row, is_previous, arrival);
  }
}

// Each row is preceded by a flag of 1, and a 0 ends the list.
static void persist_waiting(Interpolate *self, KeyId key, Archive *archive) {
  for (WaitingId id = track_of(self, key)->first; archive_count(archive, id != 0, 1);) {
    WaitingRow *saved = id ? filler_waiting(&self->filler, id) : NULL;
    uint64_t arrival = self->places[id].order;
    archive_u64(archive, &arrival);
    bool is_previous = archive_count(archive, saved && saved->is_previous, 1);
    saved_row_persist(self->step.inputs[0].schema, saved ? saved->row : self->spare_row, archive);
    if (!saved) load_waiting(self, key, is_previous, arrival, archive);
    id = saved ? saved->next : 0;
  }
}

// Format 1 has the turn's place among all turns, from 1, and then its time.
static void load_format_1_turn(Interpolate *self, KeyId id, Archive *archive) {
  size_t place = archive_count(archive, 0, self->keys.table.capacity);
  int64_t due = 0;
  if (place) archive_i64(archive, &due);
  if (place) keys_set_deadline_ordered(&self->keys, id, due, place);
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Interpolate *self = (Interpolate *)step;
  filler_persist(&self->filler, track_of(self, id), archive);
  archive_bool(archive, &partition_at(self, id)->follows_previous);
  if (archive->is_format_1) {
    load_format_1_turn(self, id, archive);
  } else {
    persist_waiting(self, id, archive);
  }
  archive_require(archive, !keys_has_deadline(&self->keys, id) ||
                               self->keys.deadlines[id].time >= row_time(track_of(self, id)->words));
}

// Format 1 has the waiting rows of all keys at the end, in order.
static void load_format_1(Interpolate *self, Archive *archive) {
  const Word *row = self->spare_row;
  archive_i64(archive, &line_of(self)->now);
  self->previous_taken = archive_count(archive, 0, self->previous->count);
  self->keys.deadlines_set = archive_count(archive, 0, self->keys.table.capacity);
  keys_persist(&self->keys, archive, persist_key);
  for (size_t count = archive_count(archive, 0, self->waiting_capacity); count && !archive->failed; count--) {
    bool is_previous = archive_count(archive, 0, 1);
    saved_row_persist(self->step.inputs[0].schema, self->spare_row, archive);
    keys_prepare(&self->keys, &row, 1);
    KeyId id = keys_find(&self->keys, 0);
    if (archive_require(archive, id)) load_waiting(self, id, is_previous, ++self->arrivals, archive);
  }
}

static void persist(Step *step, Archive *archive) {
  Interpolate *self = (Interpolate *)step;
  filler_persist_names(&self->filler, archive);
  if (archive->is_format_1) {
    load_format_1(self, archive);
    return;
  }
  self->previous_taken = archive_count(archive, self->previous_taken, self->previous->count);
  archive_u64(archive, &self->arrivals);
  archive_require(archive, self->arrivals <= INT64_MAX);
  keys_persist(&self->keys, archive, persist_key);
}

static void persist_line(Step *step, void *line, Archive *archive) { archive_i64(archive, &((Line *)line)->now); }

// The step -----------------------------------------------------------------------------------------------------------

static void begin_line(Step *step, void *line) { *(Line *)line = (Line){.now = TIME_MIN, .multiple = TIME_MIN}; }

static void init(Step *step, const StepSetup *setup) {
  Interpolate *self = (Interpolate *)step;
  const Schema *input = step->inputs[0].schema;
  self->every = plan_integer(setup->plan, "every");
  self->offset = plan_int(setup->plan, "offset", 0);
  self->only_multiples = plan_flag(setup->plan, "only");
  self->previous = plan_get(setup->plan, "previous");
  self->spare_row = ARENA_ARRAY(setup->arena, Word, input->words);
  self->waiting_capacity = plan_size(setup->plan, "max_rows") + self->previous->count;
  filler_init(&self->filler, step, setup, self->waiting_capacity);
  self->places = ARENA_ARRAY(setup->arena, Deadline, (uint64_t)self->waiting_capacity + 1);
  keys_init(&self->keys, step, setup->arena, sizeof(Partition) + self->filler.track_bytes);
  keys_use_lines(&self->keys, setup->arena, sizeof(Line), begin_line, persist_line);
  keys_use_deadlines(&self->keys, setup->arena, NULL);  // `drain` follows them, and not `keys_expire`
  projection_init(&self->real, setup->arena, input->count);
  projection_add_time(&self->real);
  for (size_t i = 0; i < input->count; i++) projection_add(&self->real, &input->fields[i], &step->schema->fields[i]);
  step_makes_rows(step, setup->arena);
  step_gauge(step, "rows", &self->waiting_count, self->waiting_capacity);
  self->added = step_counter(step, "added");
}

const StepKind interpolate_step = {.name = "interpolate",
                                   .bytes = sizeof(Interpolate),
                                   .init = init,
                                   .push = push,
                                   .advance = advance,
                                   .finish = finish,
                                   .persist = persist,
                                   .due = due};
