// :over with `range`, where rows leave by age alone and all aggregates are tallies. It needs none of over_range.c's
// stacks: the rows of all keys lie in one ring, in time order, and each is taken out of its key's total as it leaves.
#include "aggregate/tally.h"
#include "step/window/window.h"

typedef struct Held {
  int64_t time;
  KeyId key;
  Word summary[];
} Held;

typedef struct Partition {
  uint32_t count;
  uint32_t number;  // while saving
  int64_t first_time;
  Word total[];
} Partition;

typedef struct OverTally {
  Window window;
  Tally tally;
  Held *first_place, *last_place;
  Held *oldest, *end;  // `end` is free, and has TIME_MAX so that it never leaves
  size_t held_bytes, count, max_rows;
  int64_t range;
} OverTally;

static inline Held *held_after(const OverTally *over, Held *held) {
  return held == over->last_place ? over->first_place : (Held *)((char *)held + over->held_bytes);
}

// Where one key goes with its row, the next are likely to.
__attribute__((noinline)) static void remove_key(OverTally *over, const Held *held) {
  const char *ahead = (const char *)held + KEYS_FETCHED_AHEAD * over->held_bytes;
  const char *far_ahead = ahead + KEYS_FETCHED_AHEAD * over->held_bytes;
  KeyTable *table = &over->window.keys.table;
  if (far_ahead <= (char *)over->last_place) key_table_prefetch(table, ((Held *)ahead)->key, ((Held *)far_ahead)->key);
  key_table_remove(table, held->key);
}

static inline __attribute__((always_inline)) void move_to(OverTally *over, Tally tally, int64_t now) {
  int64_t start = time_subtract(now, over->range);
  Held *held = over->oldest;
  for (; held->time < start; held = held_after(over, held)) {
    Partition *partition = keys_payload(&over->window.keys, held->key);
    tally_subtract(tally, partition->total, held->summary);
    over->count--;
    if (!--partition->count) remove_key(over, held);
  }
  over->oldest = held;
}

// Writes the key's new total to the next outcome.
static inline __attribute__((always_inline)) void hold(OverTally *over, Tally tally, KeyId id, int64_t time,
                                                       const Word *summary) {
  Partition *partition = keys_payload(&over->window.keys, id);
  Held *held = over->end;
  over->end = held_after(over, held);
  over->end->time = TIME_MAX;
  over->count++;
  held->time = time;
  held->key = id;
  partition->count++;
  tally_add(tally, partition->total, summary, held->summary, over->window.next_outcome->summary);
}

static inline __attribute__((always_inline)) void take_with(OverTally *over, Tally tally, Arrival arrival) {
  Window *window = &over->window;
  int64_t time = row_time(arrival.row);
  move_to(over, tally, time);
  KeyId id = window_admit(window, arrival, over->count < over->max_rows);
  if (!id) return;
  Partition *partition = keys_payload(&window->keys, id);
  if (__builtin_expect(!partition->count, 0)) partition->first_time = time;
  hold(over, tally, id, time, arrival.summary);
  Outcome *outcome = window->next_outcome;
  outcome->rows = partition->count;
  outcome->is_full = (uint64_t)time - (uint64_t)partition->first_time >= (uint64_t)over->range;
  window_open_row(window, arrival.row);
  window->next_outcome++;  // there is one for each row of a batch
}

static inline void take(Window *window, Arrival arrival) {
  take_with((OverTally *)window, ((OverTally *)window)->tally, arrival);
}

// The commonest tally, for which the loops over its words fall away.
static inline void take_one_sum(Window *window, Arrival arrival) {
  static const bool is_wide[] = {true, false};
  take_with((OverTally *)window, (Tally){2, is_wide}, arrival);
}

static void init(Step *step, const StepSetup *setup) {
  OverTally *over = (OverTally *)step;
  window_init(&over->window, setup);
  over->tally = tally_of(window_summaries(&over->window), setup->arena);
  size_t summary_bytes = over->tally.words * sizeof(Word);
  keys_init(&over->window.keys, step, setup->arena, sizeof(Partition) + summary_bytes);
  over->range = plan_int(setup->plan, "range", 0);
  over->max_rows = plan_size(setup->plan, "max_rows");
  over->held_bytes = sizeof(Held) + summary_bytes;
  over->oldest = over->end = over->first_place = arena_take(setup->arena, over->max_rows + 1, over->held_bytes);
  over->last_place = (Held *)((char *)over->first_place + over->max_rows * over->held_bytes);
  over->end->time = TIME_MAX;
  step_gauge(step, "rows", &over->count, over->max_rows);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Tally tally = ((OverTally *)step)->tally;
  if (tally.words == 2 && tally.is_wide[0]) {
    window_push((Window *)step, rows, count, true, take_one_sum);
  } else {
    window_push((Window *)step, rows, count, true, take);
  }
}

static void advance(Step *step, size_t port, int64_t watermark) {
  move_to((OverTally *)step, ((OverTally *)step)->tally, watermark);
  step_advance(step, watermark);
}

// Saved state: the keys, and then all rows in time order, each with its key's number ----------------------------------

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Partition *partition = keys_payload(&((Window *)step)->keys, id);
  archive_i64(archive, &partition->first_time);
}

static void save_rows(OverTally *over, Archive *archive) {
  Keys *keys = &over->window.keys;
  uint32_t number = 0;
  for (KeyId id = 0; (id = key_table_newer(&keys->table, id));)
    ((Partition *)keys_payload(keys, id))->number = ++number;
  for (Held *held = over->oldest; held != over->end; held = held_after(over, held)) {
    archive_count(archive, ((Partition *)keys_payload(keys, held->key))->number, number);
    archive_i64(archive, &held->time);
    summaries_persist(window_summaries(&over->window), held->summary, archive);
  }
}

// Keys that are loaded into an empty table have their numbers as their ids.
static void load_rows(OverTally *over, size_t count, Archive *archive) {
  Window *window = &over->window;
  for (int64_t time = TIME_MIN; over->count < count;) {
    KeyId id = (KeyId)archive_count(archive, 0, window->keys.table.count);
    int64_t before = time;
    archive_i64(archive, &time);
    summaries_persist(window_summaries(window), window->lifted, archive);
    if (!archive_require(archive, id && time >= before)) return;
    hold(over, over->tally, id, time, window->lifted);
  }
  for (KeyId id = 0; (id = key_table_newer(&window->keys.table, id));) {
    archive_require(archive, ((Partition *)keys_payload(&window->keys, id))->count);
  }
}

static void persist(Step *step, Archive *archive) {
  OverTally *over = (OverTally *)step;
  window_persist(&over->window, archive, persist_key);
  size_t count = archive_count(archive, over->count, over->max_rows);
  if (archive->loading) {
    load_rows(over, count, archive);
  } else {
    save_rows(over, archive);
  }
}

const StepKind over_tally_step = {"over_tally", sizeof(OverTally), init, push, advance, .persist = persist};
