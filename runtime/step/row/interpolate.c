// :interpolate adds rows at the multiples of `every` that lie between a key's rows.
//
// Real rows wait in a ring until no key can add a row before them. Added rows are never stored. Instead each key that
// may add one stands in a queue, due at the next multiple; as the output moves in time order, so does that queue. The
// output is the merge of the two, and it stops at a key that is due and whose next row or value may still come.
#include "step/keys.h"
#include "step/row/fill.h"

// Added rows between two questions to the host.
enum { OVERDUE_PERIOD = 1024 };

// A key's payload. Its Track follows.
typedef struct Turn {
  int64_t due;
  uint32_t place;  // in the queue
  bool is_queued;
  bool follows_previous;  // the track's last row is from `previous`
} Turn;

typedef struct Interpolate {
  Step step;
  Keys keys;     // in the order of their newest rows
  RowRing ring;  // the rows of `previous` are marked
  Filler filler;
  KeyId *queue;
  size_t queue_head, queue_count;
  int64_t every, offset;
  int64_t multiple;  // the first that is not before the last real row emitted
  bool only_multiples;
  int64_t now;      // the input's watermark, or its last row's time
  Projection real;  // from an input row to an output row
  const Plan *previous;
  size_t previous_taken;
  Word *previous_row;
  uint64_t *added;
  bool is_overdue;
} Interpolate;

static void init(Step *step, const StepSetup *setup) {
  Interpolate *self = (Interpolate *)step;
  const Schema *input = step->inputs[0].schema;
  self->every = plan_int(setup->plan, "every", 1);
  self->offset = plan_int(setup->plan, "offset", 0);
  self->only_multiples = plan_flag(setup->plan, "only");
  self->now = self->multiple = TIME_MIN;
  self->previous = plan_get(setup->plan, "previous");
  self->previous_row = ARENA_ARRAY(setup->arena, Word, input->words);
  row_ring_init(&self->ring, setup->arena, input, plan_size(setup->plan, "max_rows") + self->previous->count);
  filler_init(&self->filler, step, setup, &self->ring);
  keys_init(&self->keys, step, setup->arena, sizeof(Turn) + self->filler.track_bytes);
  self->queue = ARENA_ARRAY(setup->arena, KeyId, self->keys.table.capacity);
  projection_init(&self->real, setup->arena, input->count);
  projection_add_time(&self->real);
  for (size_t i = 0; i < input->count; i++) projection_add(&self->real, &input->fields[i], &step->schema->fields[i]);
  step_makes_rows(step, setup->arena);
  step_gauge(step, "rows", &self->ring.count, self->ring.capacity);
  self->added = step_counter(step, "added");
}

static Turn *turn_of(const Interpolate *self, KeyId id) { return keys_payload(&self->keys, id); }
static Track *track_of(Turn *turn) { return (Track *)(turn + 1); }

// The latest time at which a row is still a neighbour of the key's last one.
static int64_t reach_of(const Interpolate *self, Turn *turn) {
  return time_add(row_time(track_of(turn)->words), self->filler.gap);
}

// The queue ----------------------------------------------------------------------------------------------------------

static size_t queue_place(const Interpolate *self, size_t index) {
  size_t place = self->queue_head + index;
  return place < self->keys.table.capacity ? place : place - self->keys.table.capacity;
}

static Turn *first_turn(const Interpolate *self) {
  return self->queue_count ? turn_of(self, self->queue[self->queue_head]) : NULL;
}

// Queues a key, unless a row at `due` would be too far from its last one.
static void enqueue(Interpolate *self, KeyId id, int64_t due) {
  Turn *turn = turn_of(self, id);
  if (due >= reach_of(self, turn)) return;
  turn->due = due;
  turn->is_queued = true;
  turn->place = (uint32_t)queue_place(self, self->queue_count++);
  self->queue[turn->place] = id;
}

static KeyId dequeue(Interpolate *self) {
  KeyId id = self->queue[self->queue_head];
  turn_of(self, id)->is_queued = false;
  self->queue_head = queue_place(self, 1);
  self->queue_count--;
  return id;
}

// Output -------------------------------------------------------------------------------------------------------------

// From `time` to the first multiple that is not before it. Times only rise, so most rows need no division.
static int64_t distance_to_multiple(Interpolate *self, int64_t time) {
  if (time < self->multiple) return time_subtract(self->multiple, time);
  int64_t reduced = time % self->every;  // near zero, where no floor is out of range
  int64_t past = reduced - time_floor(reduced, self->every, self->offset), distance = past ? self->every - past : 0;
  self->multiple = time_add(time, distance);
  return distance;
}

static void emit_real_row(Interpolate *self) {
  RingRow *oldest = row_ring_oldest(&self->ring);
  KeyId id = oldest->key;
  Turn *turn = turn_of(self, id);
  int64_t time = row_time(oldest->row);
  row_ring_unlink(&track_of(turn)->waiting, oldest);
  filler_remember(&self->filler, track_of(turn), oldest->row);
  turn->follows_previous = oldest->is_marked;
  int64_t distance = distance_to_multiple(self, time);
  if (!oldest->is_marked && (!self->only_multiples || distance == 0)) {
    projection_apply(&self->real, oldest->row, step_row(&self->step));
    step_emit(&self->step);
  }
  if (!turn->is_queued) enqueue(self, id, time_add(time, distance ? distance : self->every));
  row_ring_drop_oldest(&self->ring);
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

// Adds the row that the first key in the queue is due to add, if it has one. Returns false if that is not yet known.
static bool take_turn(Interpolate *self, Turn *turn) {
  Track *track = track_of(turn);
  bool may_wait = !self->step.inputs[0].ended;
  if (turn->due > row_time(track->words)) {
    const RingRow *after = track->waiting.first ? row_ring_get(&self->ring, track->waiting.first) : NULL;
    if (!after && may_wait && self->now <= reach_of(self, turn)) return false;
    bool is_gap =
        after && row_time(after->row) <= reach_of(self, turn) && !(after->is_marked && turn->follows_previous);
    if (is_gap && may_wait && !filler_is_ready(&self->filler, track, self->now)) return false;
    if (!is_gap || gives_up(self, turn)) {
      dequeue(self);
      return true;
    }
    filler_emit(&self->filler, track, turn->due);
    ++*self->added;
  }
  enqueue(self, dequeue(self), time_add(turn->due, self->every));
  return true;
}

static void drop_idle_keys(Interpolate *self) {
  for (KeyId id = 0; (id = key_table_oldest(&self->keys.table));) {
    Turn *turn = turn_of(self, id);
    if (turn->is_queued || track_of(turn)->waiting.first || self->now <= reach_of(self, turn)) return;
    key_table_remove(&self->keys.table, id);
  }
}

// Emits all that is certain. Real rows go first at equal times, since one may stand where a row would be added.
static void drain(Interpolate *self) {
  for (;;) {
    Turn *turn = first_turn(self);
    if (self->ring.count && (!turn || row_time(row_ring_oldest(&self->ring)->row) <= turn->due)) {
      emit_real_row(self);
    } else if (!turn || !take_turn(self, turn)) {
      return;
    }
  }
}

static void move_to(Interpolate *self, int64_t now) {
  if (now <= self->now) return;
  self->now = now;
  drain(self);
  drop_idle_keys(self);
}

// Input --------------------------------------------------------------------------------------------------------------

static void link_row(Interpolate *self, KeyId id, size_t index) {
  row_ring_link(&self->ring, &track_of(turn_of(self, id))->waiting, id, row_ring_id(&self->ring, index));
}

static void take(Interpolate *self, size_t index, const Word *row, bool is_previous) {
  move_to(self, row_time(row));
  if (self->ring.count == self->ring.capacity) {
    Fault fault;
    fault_set(&fault, REASON_MAX_ROWS,
              "no room for a row to wait until the gaps before it close: raise `max_rows` (now %zu)",
              self->ring.capacity - self->previous->count);
    step_reject(&self->step, 0, row, &fault);
    return;
  }
  KeyId id = keys_admit(&self->keys, index, row);
  if (!id) return;
  key_table_touch(&self->keys.table, id);
  row_ring_add(&self->ring, row)->is_marked = is_previous;
  link_row(self, id, self->ring.count - 1);
  drain(self);
}

// The rows of `previous` join the input as it reaches their times.
static void take_previous_up_to(Interpolate *self, int64_t time) {
  for (const Word *row = self->previous_row; self->previous_taken < self->previous->count; self->previous_taken++) {
    Bytes words = self->previous->items[self->previous_taken].text;
    memcpy(self->previous_row, words.data, words.size);
    if (row_time(row) > time) return;
    keys_prepare(&self->keys, &row, 1);
    take(self, 0, row, true);
  }
}

static void pass_watermark(Interpolate *self) {
  const Turn *turn = first_turn(self);
  step_advance(&self->step, turn ? min_i64(turn->due, self->now) : self->now);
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

// Saved state --------------------------------------------------------------------------------------------------------

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Interpolate *self = (Interpolate *)step;
  Turn *turn = turn_of(self, id);
  size_t capacity = self->keys.table.capacity, index = (turn->place + capacity - self->queue_head) % capacity;
  filler_persist(&self->filler, track_of(turn), archive);
  archive_bool(archive, &turn->follows_previous);
  size_t rank = archive_count(archive, turn->is_queued ? index + 1 : 0, self->queue_count);
  if (rank) archive_i64(archive, &turn->due);
  if (!archive->loading || !rank) return;
  archive_require(archive, !self->queue[rank - 1] && turn->due >= row_time(track_of(turn)->words));
  turn->is_queued = true;
  turn->place = (uint32_t)rank - 1;
  self->queue[turn->place] = id;
}

static void persist(Step *step, Archive *archive) {
  Interpolate *self = (Interpolate *)step;
  archive_i64(archive, &self->now);
  self->previous_taken = archive_count(archive, self->previous_taken, self->previous->count);
  self->queue_count = archive_count(archive, self->queue_count, self->keys.table.capacity);
  keys_persist(&self->keys, archive, persist_key);
  row_ring_persist(&self->ring, self->now, archive);
  if (!archive->loading) return;
  for (size_t i = 0; i < self->queue_count; i++) archive_require(archive, self->queue[i] != 0);
  for (size_t i = 0; i < self->ring.count && !archive->failed; i++) {
    keys_prepare(&self->keys, &(const Word *){row_ring_at(&self->ring, i)->row}, 1);
    KeyId id = keys_find(&self->keys, 0);
    if (archive_require(archive, id != 0)) link_row(self, id, i);
  }
}

const StepKind interpolate_step = {.name = "interpolate",
                                   .bytes = sizeof(Interpolate),
                                   .init = init,
                                   .push = push,
                                   .advance = advance,
                                   .finish = finish,
                                   .persist = persist};
