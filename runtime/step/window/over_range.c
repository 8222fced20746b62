// :over with `range`. All keys share one pool of rows, which are linked in time order and expire from its old end.
//
// Each key's rows are also the two stacks that aggregate/ring.h describes. All keys flip together, in one walk from the
// newest row to the oldest: that reads memory in order, where a walk along one key's rows would wait for each.
//
// With `following`, a row's output waits until no row within its reach can still come.
#include "step/window/window.h"

typedef struct Held {
  PoolId next;          // of its key
  PoolId older, newer;  // a ring through item 0, whose `newer` is the oldest row
  KeyId key;
  int64_t time;
  Word summary[];  // then the row, if outputs wait
} Held;

typedef struct Partition {
  PoolId oldest, newest;
  uint32_t count, back_count;
  int64_t first_time, last_time;
} Partition;

typedef struct OverRange {
  Window window;
  Pool held;              // item 0 has the summary of no rows
  Word *backs;            // by partition, the total of the back
  uint32_t *key_numbers;  // by id, while saving
  int64_t range, following;
  bool waits;
  PoolId oldest_waiting;
} OverRange;

static inline Held *held_at(const OverRange *over, PoolId id) { return pool_item(&over->held, id); }

static inline Word *held_row(const OverRange *over, Held *held) {
  return held->summary + over->window.aggregates.summaries.words;
}

static inline Partition *partition_at(const OverRange *over, KeyId id) { return keys_payload(&over->window.keys, id); }

static inline Word *back_total(const OverRange *over, KeyId id) {
  return window_summary_at(&over->window, over->backs, partition_of(id));
}

// Adds a row as the newest of all and of its key. Its summary is left to the caller.
static inline Held *hold(OverRange *over, KeyId key, Partition *partition, int64_t time) {
  PoolId id = pool_take(&over->held);
  Held *held = held_at(over, id), *ends = held_at(over, 0);
  *held = (Held){.older = ends->older, .key = key, .time = time};
  held_at(over, ends->older)->newer = id;
  *(partition->count++ ? &held_at(over, partition->newest)->next : &partition->oldest) = id;
  ends->older = partition->newest = id;
  partition->last_time = time;
  return held;
}

static inline void release_oldest(OverRange *over, Partition *partition) {
  Held held = *held_at(over, partition->oldest);
  held_at(over, held.older)->newer = held.newer;
  held_at(over, held.newer)->older = held.older;
  pool_give_back(&over->held, partition->oldest);
  partition->oldest = held.next;
  partition->count--;
}

// Every front is empty. Makes every back a front.
static void flip(OverRange *over) {
  for (PoolId id = held_at(over, 0)->older; id;) {
    Held *held = held_at(over, id);
    id = held->older;
    partition_at(over, held->key)->back_count = 0;
    summaries_merge(window_summaries(&over->window), held->summary, held->summary, held_at(over, held->next)->summary);
  }
}

static inline void drop_rows_before(OverRange *over, int64_t time) {
  for (const Held *oldest = NULL; (oldest = held_at(over, held_at(over, 0)->newer))->time < time;) {
    KeyId id = oldest->key;
    Partition *partition = partition_at(over, id);
    if (partition->count == partition->back_count) flip(over);
    release_oldest(over, partition);
    window_drop_rows(&over->window, id, 1);
    if (!partition->count) key_table_remove(&over->window.keys.table, id);
  }
}

// None of the key's rows is waiting.
static void drop_key(Step *step, KeyId id) {
  OverRange *over = (OverRange *)step;
  Partition *partition = partition_at(over, id);
  window_drop_rows(&over->window, id, partition->count);
  while (partition->count) release_oldest(over, partition);
}

static inline void emit(OverRange *over, KeyId id, const Partition *partition, const Word *row) {
  Summaries *summaries = window_summaries(&over->window);
  Outcome *outcome = window_open_row(&over->window, row);
  outcome->rows = partition->count;
  outcome->is_full = (uint64_t)row_time(row) - (uint64_t)partition->first_time >= (uint64_t)over->range;
  outcome->stop = partition->last_time;
  PoolId front = partition->oldest * (partition->count > partition->back_count);
  summaries_merge(summaries, outcome->summary, held_at(over, front)->summary,
                  partition->back_count ? back_total(over, id) : summaries->empty);
  window_emit(&over->window, id, NULL);
}

// Everything that the key holds is within the row's reach: a later row would have made it go on before this.
static void emit_oldest_waiting(OverRange *over) {
  Held *held = held_at(over, over->oldest_waiting);
  drop_rows_before(over, time_subtract(held->time, over->range));
  over->oldest_waiting = held->newer;
  emit(over, held->key, partition_at(over, held->key), held_row(over, held));
}

static inline void move_to(OverRange *over, int64_t now) {
  int64_t settled = time_subtract(now, over->following);  // rows before it have all that follows them
  while (over->oldest_waiting && held_at(over, over->oldest_waiting)->time < settled) emit_oldest_waiting(over);
  drop_rows_before(over, time_subtract(settled, over->range));
  if (over->window.keys.expire != TIME_MAX) keys_expire(&over->window.keys, now);
}

// A key cannot be evicted while its rows wait.
static bool would_evict_waiting_rows(const OverRange *over, Arrival arrival) {
  const Keys *keys = &over->window.keys;
  if (!keys->evicted || !keys_are_full(keys) || keys_find(keys, arrival.index)) return false;
  return partition_at(over, key_table_oldest(&keys->table))->last_time >= held_at(over, over->oldest_waiting)->time;
}

static inline void take(Window *window, Arrival arrival) {
  OverRange *over = (OverRange *)window;
  int64_t time = row_time(arrival.row);
  move_to(over, time);
  if (over->oldest_waiting && would_evict_waiting_rows(over, arrival)) {
    keys_reject(&window->keys, arrival.row);
    return;
  }
  KeyId id = window_admit(window, arrival, !pool_is_full(&over->held));
  if (!id) return;
  keys_touch(&window->keys, id, time);
  Partition *partition = partition_at(over, id);
  if (!partition->count) partition->first_time = time;
  summaries_extend(window_summaries(window), back_total(over, id), partition->back_count++, arrival.summary);
  Held *held = hold(over, id, partition, time);
  summaries_copy(window_summaries(window), held->summary, arrival.summary);
  window_keep_row(window, id, arrival.row);
  if (over->waits) {
    words_copy(held_row(over, held), arrival.row, window->step.inputs[0].schema->words);
    if (!over->oldest_waiting) over->oldest_waiting = partition->newest;
  } else {
    emit(over, id, partition, arrival.row);
  }
}

static void init(Step *step, const StepSetup *setup) {
  OverRange *over = (OverRange *)step;
  Window *window = &over->window;
  window_init(window, setup);
  keys_init(&window->keys, step, setup->arena, sizeof(Partition));
  over->range = plan_int(setup->plan, "range", 0);
  over->following = plan_int(setup->plan, "following", 0);
  over->waits = plan_has(setup->plan, "following");
  window->keys.drop = drop_key;
  window->keys.expire = time_add(window->keys.expire, over->following);
  size_t max_rows = plan_size(setup->plan, "max_rows");
  size_t words = window_summaries(window)->words + (over->waits ? step->inputs[0].schema->words : 0);
  pool_init(&over->held, setup->arena, max_rows, sizeof(Held) + words * sizeof(Word));
  held_at(over, 0)->time = TIME_MAX;  // stops every walk
  words_copy(held_at(over, 0)->summary, window_summaries(window)->empty, window_summaries(window)->words);
  over->backs = summaries_take(window_summaries(window), setup->arena, window->keys.table.capacity);
  over->key_numbers = ARENA_ARRAY(setup->arena, uint32_t, window->keys.table.capacity + 1);
  window_keep(window, setup->arena, max_rows);
  step_gauge(step, "rows", &over->held.count, max_rows);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, take);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  OverRange *over = (OverRange *)step;
  move_to(over, watermark);
  window_flush(&over->window);
  step_advance(step, min_i64(watermark, held_at(over, over->oldest_waiting)->time));
}

static void finish(Step *step, size_t port) {
  OverRange *over = (OverRange *)step;
  while (over->oldest_waiting) emit_oldest_waiting(over);
  window_flush(&over->window);
}

// Saved state: the keys, then all rows in time order, each with its key's number, then each key's kept rows.

static void persist_key(Step *step, KeyId id, Archive *archive) {
  OverRange *over = (OverRange *)step;
  Partition *partition = partition_at(over, id);
  partition->back_count = (uint32_t)archive_count(archive, partition->back_count, over->held.capacity);
  archive_i64(archive, &partition->first_time);
  summaries_persist(window_summaries(&over->window), back_total(over, id), archive);
}

static void persist_contents(OverRange *over, Held *held, bool is_waiting, Archive *archive) {
  summaries_persist(window_summaries(&over->window), held->summary, archive);
  if (is_waiting) row_persist(over->window.step.inputs[0].schema, held_row(over, held), archive);
}

static void save_rows(OverRange *over, Archive *archive) {
  const KeyTable *table = &over->window.keys.table;
  uint32_t number = 0;
  for (KeyId id = 0; (id = key_table_newer(table, id));) over->key_numbers[id] = ++number;
  bool is_waiting = false;
  for (PoolId id = 0; (id = held_at(over, id)->newer);) {
    Held *held = held_at(over, id);
    is_waiting |= id == over->oldest_waiting;
    archive_count(archive, over->key_numbers[held->key], number);
    archive_i64(archive, &held->time);
    archive_bool(archive, &is_waiting);
    persist_contents(over, held, is_waiting, archive);
  }
}

// Keys that are loaded into an empty table have their numbers as their ids.
static void load_row(OverRange *over, Archive *archive) {
  KeyId id = (KeyId)archive_count(archive, 0, over->window.keys.table.count);
  int64_t time = 0;
  bool is_waiting = false;
  archive_i64(archive, &time);
  archive_bool(archive, &is_waiting);
  bool is_in_order = !over->held.count || time >= held_at(over, held_at(over, 0)->older)->time;
  if (!archive_require(archive, id && is_in_order && (is_waiting ? over->waits : !over->oldest_waiting))) return;
  Partition *partition = partition_at(over, id);
  persist_contents(over, hold(over, id, partition, time), is_waiting, archive);
  if (is_waiting && !over->oldest_waiting) over->oldest_waiting = partition->newest;
}

static void persist(Step *step, Archive *archive) {
  OverRange *over = (OverRange *)step;
  Window *window = &over->window;
  window_persist(window, archive, persist_key);
  size_t count = archive_count(archive, over->held.count, over->held.capacity);
  if (!archive->loading) save_rows(over, archive);
  while (over->held.count < count && !archive->failed) load_row(over, archive);
  for (KeyId id = 0; (id = key_table_newer(&window->keys.table, id));) {
    const Partition *partition = partition_at(over, id);
    bool is_last_seen = !window->keys.last_seen || window->keys.last_seen[id] == partition->last_time;
    archive_require(archive, partition->count && partition->back_count <= partition->count && is_last_seen);
    kept_persist(&window->aggregates.kept, partition_of(id), partition->count, archive);
  }
}

const StepKind over_range_step = {"over_range", sizeof(OverRange), init, push, advance, finish, .persist = persist};
