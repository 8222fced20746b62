// :interpolate adds rows at the multiples of `every` that lie between a key's rows.
//
// Real rows wait until no key can add a row before them. Added rows are never stored. Instead a key that may add one
// has a *turn*, due at the next multiple. A key's deadline is its next event: its first waiting row, or its turn. The
// output follows the deadlines, and stops at a turn whose next row or value may still come.
#include <assert.h>

#include "step/keys.h"
#include "step/row/fill.h"

// Added rows between two questions to the host.
enum { OVERDUE_PERIOD = 1024 };

// At equal times real rows go first, since one may stand where a row would be added. So turns are numbered from here.
#define FIRST_TURN (UINT64_C(1) << 63)

// A key's payload. Its Track follows.
typedef struct Turn {
  int64_t due;
  uint64_t number;        // rises in the order in which turns were given; 0 if the key has none
  bool follows_previous;  // the track's last row is from `previous`
} Turn;

typedef struct Line {
  int64_t now;       // the input's watermark, or its last row's time
  int64_t multiple;  // the first that is not before the last real row emitted
} Line;

typedef struct Interpolate {
  Step step;
  Keys keys;  // in the order of their newest rows
  Filler filler;
  size_t waiting_count, waiting_capacity;
  WaitingId highest_used, first_free;
  uint64_t numbers_given;  // to waiting rows and turns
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
static Turn *turn_of(const Interpolate *self, KeyId id) { return keys_payload(&self->keys, id); }
static Track *track_of(Turn *turn) { return (Track *)(turn + 1); }

static const WaitingRow *first_waiting(const Interpolate *self, Turn *turn) {
  return track_of(turn)->first ? filler_waiting(&self->filler, track_of(turn)->first) : NULL;
}

// The latest time at which a row is still a neighbour of the key's last one.
static int64_t reach_of(const Interpolate *self, Turn *turn) {
  return time_add(row_time(track_of(turn)->words), self->filler.gap);
}

// Events -------------------------------------------------------------------------------------------------------------

// Adds a row to the end of a key's chain, with undefined cells.
static WaitingRow *add_waiting(Interpolate *self, Track *track) {
  assert(self->waiting_count < self->waiting_capacity);
  WaitingId id = self->first_free ? self->first_free : ++self->highest_used;
  WaitingRow *added = filler_waiting(&self->filler, id);
  if (self->first_free) self->first_free = added->next;
  self->waiting_count++;
  *added = (WaitingRow){0};
  *(track->first ? &filler_waiting(&self->filler, track->last)->next : &track->first) = id;
  track->last = id;
  return added;
}

// The row stays readable until the next is added.
static const WaitingRow *remove_waiting(Interpolate *self, Track *track) {
  WaitingId id = track->first;
  WaitingRow *removed = filler_waiting(&self->filler, id);
  track->first = removed->next;
  removed->next = self->first_free;
  self->first_free = id;
  self->waiting_count--;
  return removed;
}

// Gives a key a turn, unless a row at `due` would be too far from its last one.
static void give_turn(Interpolate *self, Turn *turn, int64_t due) {
  turn->due = due;
  turn->number = due < reach_of(self, turn) ? FIRST_TURN + ++self->numbers_given : 0;
}

static void set_deadline(Interpolate *self, KeyId id) {
  Keys *keys = &self->keys;
  Turn *turn = turn_of(self, id);
  const WaitingRow *waiting = first_waiting(self, turn);
  if (waiting && (!turn->number || row_time(waiting->row) <= turn->due)) {
    keys_set_deadline_ordered(keys, id, row_time(waiting->row), waiting->number);
  } else if (!turn->number) {
    keys_clear_deadline(keys, id);
  } else if (!keys_has_deadline(keys, id) || keys->deadlines[id].order != turn->number) {
    keys_set_deadline_ordered(keys, id, turn->due, turn->number);
  }
}

// Output -------------------------------------------------------------------------------------------------------------

// From `time` to the first multiple that is not before it. Times only rise, so most rows need no division.
static int64_t distance_to_multiple(Interpolate *self, int64_t time) {
  Line *line = line_of(self);
  if (time < line->multiple) return time_subtract(line->multiple, time);
  int64_t reduced = time % self->every;  // near zero, where no floor is out of range
  int64_t past = reduced - time_floor(reduced, self->every, self->offset), distance = past ? self->every - past : 0;
  line->multiple = time_add(time, distance);
  return distance;
}

static void emit_real_row(Interpolate *self, Turn *turn) {
  const WaitingRow *real = remove_waiting(self, track_of(turn));
  int64_t time = row_time(real->row), distance = distance_to_multiple(self, time);
  filler_remember(&self->filler, track_of(turn), real->row);
  turn->follows_previous = real->is_previous;
  if (!real->is_previous && (!self->only_multiples || distance == 0)) {
    projection_apply(&self->real, real->row, step_row(&self->step));
    step_emit(&self->step);
  }
  if (!turn->number) give_turn(self, turn, time_add(time, distance ? distance : self->every));
}

// Once a stop is overdue, gaps are no longer filled. One reject stands for the rest of each.
static bool gives_up(Interpolate *self, Turn *turn) {
  if (!self->is_overdue && *self->added % OVERDUE_PERIOD == OVERDUE_PERIOD - 1) {
    self->is_overdue = self->step.host->is_overdue(self->step.host);
  }
  if (!self->is_overdue) return false;
  Fault fault;
  fault_set(&fault, REASON_ERROR, "the run was stopped before this row and the rest of its gap were added");
  step_reject_output(&self->step, filler_start_row(&self->filler, track_of(turn), turn->due), &fault);
  return true;
}

// Adds the row that a turn is for, if there is one. Returns false if that is not yet known.
static bool take_turn(Interpolate *self, Turn *turn) {
  Track *track = track_of(turn);
  bool may_wait = !self->step.inputs[0].ended;
  int64_t now = line_of(self)->now;
  if (turn->due > row_time(track->words)) {
    const WaitingRow *after = first_waiting(self, turn);
    if (!after && may_wait && now <= reach_of(self, turn)) return false;
    bool is_gap =
        after && row_time(after->row) <= reach_of(self, turn) && !(after->is_previous && turn->follows_previous);
    if (is_gap && may_wait && !filler_is_ready(&self->filler, track, now)) return false;
    if (!is_gap || gives_up(self, turn)) {
      turn->number = 0;
      return true;
    }
    filler_emit(&self->filler, track, turn->due);
    ++*self->added;
  }
  give_turn(self, turn, time_add(turn->due, self->every));
  return true;
}

// Emits all that is certain.
static void drain(Interpolate *self) {
  for (KeyId id = 0; (id = keys_first_due(&self->keys)); set_deadline(self, id)) {
    keys_will_change(&self->keys, id);
    if (self->keys.deadlines[id].order < FIRST_TURN) {
      emit_real_row(self, turn_of(self, id));
    } else if (!take_turn(self, turn_of(self, id))) {
      return;
    }
  }
}

static void drop_idle_keys(Interpolate *self) {
  for (KeyId id = 0; (id = key_table_oldest(&self->keys.table));) {
    if (keys_has_deadline(&self->keys, id) || line_of(self)->now <= reach_of(self, turn_of(self, id))) return;
    keys_remove(&self->keys, id);
  }
}

static void move_to(Interpolate *self, int64_t now) {
  if (now <= line_of(self)->now) return;
  line_of(self)->now = now;
  drain(self);
  drop_idle_keys(self);
}

// The time of the earliest event that is still to come out, or TIME_MAX.
static int64_t next_event(const Interpolate *self) {
  KeyId id = keys_first_due(&self->keys);
  return id ? self->keys.deadlines[id].time : TIME_MAX;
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
  WaitingRow *added = add_waiting(self, track_of(turn_of(self, id)));
  *added = (WaitingRow){.number = ++self->numbers_given, .is_previous = is_previous};
  words_copy(added->row, row, self->step.inputs[0].schema->words);
  bool is_next = first_waiting(self, turn_of(self, id)) == added;
  if (is_next && row_time(row) < next_event(self)) emit_real_row(self, turn_of(self, id));
  if (is_next) set_deadline(self, id);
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
  step_advance(&self->step, min_i64(next_event(self), line_of(self)->now));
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

// A turn waits, and a key stays, until its last row is out of reach at the latest.
static int64_t due(const Step *step) {
  const Interpolate *self = (const Interpolate *)step;
  KeyId id = keys_first_due(&self->keys) ? keys_first_due(&self->keys) : key_table_oldest(&self->keys.table);
  if (!id) return TIME_MAX;
  Turn *turn = turn_of(self, id);
  return time_add(min_i64(reach_of(self, turn), filler_awaits_until(&self->filler, track_of(turn), line_of(self)->now)),
                  1);
}

// Saved state --------------------------------------------------------------------------------------------------------

static void persist_waiting_row(Interpolate *self, WaitingRow *waiting, Archive *archive) {
  archive_u64(archive, &waiting->number);
  archive_bool(archive, &waiting->is_previous);
  archive_require(archive, waiting->number < FIRST_TURN);
  saved_row_persist(self->step.inputs[0].schema, waiting->row, archive);
}

// Each row follows a flag that says that there is one.
static void persist_waiting(Interpolate *self, Track *track, Archive *archive) {
  for (WaitingId id = track->first; archive_count(archive, id != 0, self->waiting_count < self->waiting_capacity);) {
    WaitingRow *waiting = archive->loading ? add_waiting(self, track) : filler_waiting(&self->filler, id);
    persist_waiting_row(self, waiting, archive);
    id = waiting->next;
  }
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Interpolate *self = (Interpolate *)step;
  Turn *turn = turn_of(self, id);
  filler_persist(&self->filler, track_of(turn), archive);
  archive_bool(archive, &turn->follows_previous);
  archive_u64(archive, &turn->number);
  if (turn->number) archive_i64(archive, &turn->due);
  if (!archive->is_format_1) persist_waiting(self, track_of(turn), archive);
  if (!archive->loading) return;
  if (turn->number) turn->number |= FIRST_TURN;
  archive_require(archive, !turn->number || turn->due >= row_time(track_of(turn)->words));
  keys_clear_deadline(&self->keys, id);
  set_deadline(self, id);
}

// Format 1 numbers the turns from 1, and has the waiting rows of all keys at the end, in order.
static void load_format_1(Interpolate *self, Archive *archive) {
  const Word *row = self->spare_row;
  archive_i64(archive, &line_of(self)->now);
  self->previous_taken = archive_count(archive, 0, self->previous->count);
  self->numbers_given = archive_count(archive, 0, self->keys.table.capacity);
  keys_persist(&self->keys, archive, persist_key);
  for (size_t count = archive_count(archive, 0, self->waiting_capacity); count; count--) {
    bool is_previous = archive_count(archive, 0, 1);
    saved_row_persist(self->step.inputs[0].schema, self->spare_row, archive);
    keys_prepare(&self->keys, &row, 1);
    KeyId id = keys_find(&self->keys, 0);
    if (!archive_require(archive, id)) return;
    WaitingRow *added = add_waiting(self, track_of(turn_of(self, id)));
    *added = (WaitingRow){.number = ++self->numbers_given, .is_previous = is_previous};
    words_copy(added->row, row, self->step.inputs[0].schema->words);
    set_deadline(self, id);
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
  archive_u64(archive, &self->numbers_given);
  archive_require(archive, self->numbers_given < FIRST_TURN / 2);
  keys_persist(&self->keys, archive, persist_key);
}

static void persist_line(Step *step, void *line, Archive *archive) { archive_i64(archive, &((Line *)line)->now); }

// The step -----------------------------------------------------------------------------------------------------------

static void begin_line(Step *step, void *line) { *(Line *)line = (Line){TIME_MIN, TIME_MIN}; }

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
  keys_init(&self->keys, step, setup->arena, sizeof(Turn) + self->filler.track_bytes);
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
