#include "step/window/over_range.h"

// With one spare place for this many rows, closing the holes costs a row at most as many moves.
enum { ROWS_PER_SPARE_PLACE = 4 };

// Every front is empty. Makes every back a front.
static void flip(OverRange *over) {
  Summaries *summaries = window_summaries(&over->window);
  summaries_settle_slides(summaries);
  const OverRange fixed = *over;  // so that the compiler can keep it in registers
  for (Place place = fixed.end; place != fixed.oldest;) {
    place = place_before(&fixed, place);
    Held *held = held_at(&fixed, place);
    if (!held->key) continue;
    Partition *partition = partition_at(&fixed, held->key);
    summaries_merge(summaries, held->summary, held->summary, held_at(&fixed, partition->front)->summary);
    stack_on(&partition->front, held, place);
    partition->back = 0;
  }
  over->first_back = over->end;
}

// The oldest row is about to leave, and is in a back. When flips happen decides how floats round, so only a row that is
// still there at its time to leave starts one: whether its key has been seen to expire depends on the watermarks.
static void reach_backs(OverRange *over, const Held *oldest) {
  keys_expire(&over->window.keys, time_add(time_add(oldest->time, over->range), over->following));
  if (oldest->key) {
    flip(over);
  } else {
    over->first_back = place_after(over, over->oldest);
  }
}

// Where one key goes with its row, the next are likely to.
static void remove_key(OverRange *over, KeyId id) {
  KeyTable *table = &over->window.keys.table;
  Place ahead = over->oldest + KEYS_FETCHED_AHEAD, far_ahead = ahead + KEYS_FETCHED_AHEAD;
  if (far_ahead <= over->last_place)
    key_table_prefetch(table, held_at(over, ahead)->key, held_at(over, far_ahead)->key);
  key_table_remove(table, id);
}

static inline __attribute__((always_inline)) void drop_rows_before(OverRange *over, int64_t time) {
  for (; over->oldest != over->end; over->oldest = place_after(over, over->oldest)) {
    const Held *held = held_at(over, over->oldest);
    if (held->time >= time) return;
    if (over->oldest == over->first_back) reach_backs(over, held);
    KeyId id = held->key;
    if (!id) continue;
    Partition *partition = partition_at(over, id);
    window_drop_rows(&over->window, id, 1);
    partition->front = held->below;
    over->count--;
    if (!--partition->count) remove_key(over, id);
  }
}

static void make_holes(OverRange *over, Place top) {
  for (Place place = top; place; place = held_at(over, place)->below) held_at(over, place)->key = 0;
}

// None of the key's rows is waiting.
static void drop_key(Step *step, KeyId id) {
  OverRange *over = (OverRange *)step;
  const Partition *partition = partition_at(over, id);
  window_drop_rows(&over->window, id, partition->count);
  over->count -= partition->count;
  make_holes(over, partition->front);
  make_holes(over, partition->back);
}

void over_range_restack(OverRange *over) {
  for (KeyId id = 0; (id = key_table_newer(&over->window.keys.table, id));) {
    partition_at(over, id)->front = partition_at(over, id)->back = 0;
  }
  for (Place place = over->first_back; place != over->oldest;) {
    place = place_before(over, place);
    stack_on(&partition_at(over, held_at(over, place)->key)->front, held_at(over, place), place);
  }
  for (Place place = over->first_back; place != over->end; place = place_after(over, place)) {
    stack_on(&partition_at(over, held_at(over, place)->key)->back, held_at(over, place), place);
  }
}

static void close_holes(OverRange *over) {
  summaries_settle(window_summaries(&over->window));
  Place to = over->oldest;
  for (Place from = over->oldest;; from = place_after(over, from)) {
    if (over->first_back == from) over->first_back = to;
    if (over->oldest_waiting == from) over->oldest_waiting = to;
    if (from == over->end) break;
    if (!held_at(over, from)->key) continue;
    memmove(held_at(over, to), held_at(over, from), over->held_bytes);
    to = place_after(over, to);
  }
  over->end = to;
  over_range_restack(over);
}

static inline const Word *front_total(const OverRange *over, const Partition *partition) {
  return held_at(over, partition->front)->summary;
}

static inline const Word *back_so_far(const OverRange *over, KeyId id, const Partition *partition) {
  return back_total(over, partition->back ? id : 0);
}

// The summary of the next outcome has been seen to.
static inline __attribute__((always_inline)) void emit(OverRange *over, KeyId id, const Partition *partition,
                                                       const Word *row) {
  Outcome *outcome = over->window.next_outcome;
  outcome->rows = partition->count;
  outcome->is_full = (uint64_t)row_time(row) - (uint64_t)partition->first_time >= (uint64_t)over->range;
  outcome->stop = partition->last_time;
  window_open_row(&over->window, row);
  window_emit(&over->window, id, NULL);
}

// Returns the row's key, with room for the row in the ring, or 0 if the row was rejected.
static inline __attribute__((always_inline)) KeyId admit(OverRange *over, Arrival arrival) {
  Window *window = &over->window;
  int64_t time = row_time(arrival.row);
  KeyId id = window_admit(window, arrival, over->count < over->max_rows);
  if (!id) return 0;
  if (window->keys.last_seen) {
    keys_touch(&window->keys, id, time);
    if (place_after(over, over->end) == over->oldest) close_holes(over);
  }
  window_keep_row(window, id, arrival.row);
  if (!partition_at(over, id)->count) partition_at(over, id)->first_time = time;
  return id;
}

static inline void take(Window *window, Arrival arrival) {
  OverRange *over = (OverRange *)window;
  int64_t time = row_time(arrival.row);
  drop_rows_before(over, time_subtract(time, over->range));
  if (window->keys.last_seen) keys_expire(&window->keys, time);
  KeyId id = admit(over, arrival);
  if (!id) return;
  Partition *partition = partition_at(over, id);
  Slide slide = {arrival.row, back_so_far(over, id, partition), front_total(over, partition),
                 .back = back_total(over, id), .total = window->next_outcome->summary};
  slide.item = hold(over, id, partition, time)->summary;
  summaries_slide(window_summaries(window), slide);
  emit(over, id, partition, arrival.row);
}

// With `following` ---------------------------------------------------------------------------------------------------

// Everything that the key holds is within the row's reach: a later row would have made it go on before this.
static void emit_oldest_waiting(OverRange *over) {
  Held *held = held_at(over, over->oldest_waiting);
  drop_rows_before(over, time_subtract(held->time, over->range));
  Place next = place_after(over, over->oldest_waiting);
  over->oldest_waiting = next == over->end ? 0 : next;
  const Partition *partition = partition_at(over, held->key);
  summaries_merge(window_summaries(&over->window), over->window.next_outcome->summary, front_total(over, partition),
                  back_so_far(over, held->key, partition));
  emit(over, held->key, partition, held_row(over, held));
}

static void move_to(OverRange *over, int64_t now) {
  int64_t settled = time_subtract(now, over->following);  // rows before it have all that follows them
  while (over->oldest_waiting && held_at(over, over->oldest_waiting)->time < settled) emit_oldest_waiting(over);
  drop_rows_before(over, time_subtract(settled, over->range));
  keys_expire(&over->window.keys, now);
}

static bool would_evict_waiting_rows(const OverRange *over, Arrival arrival) {
  const Keys *keys = &over->window.keys;
  if (!keys->evicted || !over->oldest_waiting || !keys_are_full(keys) || keys_find(keys, arrival.index)) return false;
  return partition_at(over, key_table_oldest(&keys->table))->last_time >= held_at(over, over->oldest_waiting)->time;
}

static inline void take_to_wait(Window *window, Arrival arrival) {
  OverRange *over = (OverRange *)window;
  move_to(over, row_time(arrival.row));
  if (would_evict_waiting_rows(over, arrival)) {
    keys_reject(&window->keys, arrival.row);
    return;
  }
  KeyId id = admit(over, arrival);
  if (!id) return;
  Partition *partition = partition_at(over, id);
  summaries_extend(window_summaries(window), back_total(over, id), partition->back, arrival.summary);
  Held *held = hold(over, id, partition, row_time(arrival.row));
  summaries_copy(window_summaries(window), held->summary, arrival.summary);
  words_copy(held_row(over, held), arrival.row, window->step.inputs[0].schema->words);
  if (!over->oldest_waiting) over->oldest_waiting = partition->back;
}

// The step -----------------------------------------------------------------------------------------------------------

static void init_ring(OverRange *over, Arena *arena) {
  const Summaries *summaries = window_summaries(&over->window);
  size_t row_words = over->waits ? over->window.step.inputs[0].schema->words : 0;
  size_t spare = over->window.keys.last_seen ? over->max_rows / ROWS_PER_SPARE_PLACE : 0;
  over->held_bytes = sizeof(Held) + (summaries->words + row_words) * sizeof(Word);
  over->oldest = over->first_back = over->end = 1;
  over->last_place = (Place)(over->max_rows + spare + 1);
  over->ring = arena_take(arena, over->last_place + 1, over->held_bytes);
  words_copy(held_at(over, 0)->summary, summaries->empty, summaries->words);
}

static void init(Step *step, const StepSetup *setup) {
  OverRange *over = (OverRange *)step;
  Window *window = &over->window;
  window_init(window, setup);
  keys_init(&window->keys, step, setup->arena, sizeof(Partition));
  over->range = plan_int(setup->plan, "range", 0);
  over->following = plan_int(setup->plan, "following", 0);
  over->waits = plan_has(setup->plan, "following");
  over->max_rows = plan_size(setup->plan, "max_rows");
  window->keys.drop = drop_key;
  window->keys.expire = time_add(window->keys.expire, over->following);
  init_ring(over, setup->arena);
  over->backs = summaries_take(window_summaries(window), setup->arena, window->keys.table.capacity + 1);
  words_copy(back_total(over, 0), window_summaries(window)->empty, window_summaries(window)->words);
  over->key_numbers = ARENA_ARRAY(setup->arena, uint32_t, window->keys.table.capacity + 1);
  window_keep(window, setup->arena, over->max_rows);
  step_gauge(step, "rows", &over->count, over->max_rows);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  if (((OverRange *)step)->waits) {
    window_push((Window *)step, rows, count, true, take_to_wait);
  } else {
    window_push((Window *)step, rows, count, false, take);
  }
}

static void advance(Step *step, size_t port, int64_t watermark) {
  OverRange *over = (OverRange *)step;
  move_to(over, watermark);
  window_flush(&over->window);
  step_advance(step, over->oldest_waiting ? min_i64(watermark, held_at(over, over->oldest_waiting)->time) : watermark);
}

static void finish(Step *step, size_t port) {
  OverRange *over = (OverRange *)step;
  while (over->oldest_waiting) emit_oldest_waiting(over);
  window_flush(&over->window);
}

const StepKind over_range_step = {
    "over_range", sizeof(OverRange), init, push, advance, finish, .persist = over_range_persist};
