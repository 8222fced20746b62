// :over, with `rows` or with `range`. Both keep each key's values in the sliding store of aggregate/sliding.h. They
// differ only in when a row leaves, and in how long its output waits for `following`.
//
// With `range`, a key drops its old rows when its next row comes, and the key is removed once its newest row is old. So
// some rows are held after they have left the window. That matters only when a bound is reached. Then the window turns
// eager: each key gets a deadline for its oldest row, which makes the counts exact. Results are the same either way.
#include "step/window/over.h"

#include "step/window/format_1.h"
#include "step/window/saving.h"

static inline OverLine *line_of(const Over *over) { return keys_line(&over->window.keys); }

static inline uint32_t waiting_count(const Over *over, KeyId id) {
  return over->waiting ? over->waiting[partition_of(id)].count : 0;
}

static inline const Word *oldest_waiting(const Over *over, KeyId id) {
  return over->waiting[partition_of(id)].oldest_row;
}

static inline void drop_rows(Over *over, KeyId id, OverKey *key, uint32_t count) {
  sliding_drop(over_sliding(over), partition_of(id), &key->rows, count);
}

// Emits the output for `row`, which has `newer` rows after it in the window. The caller must already have queued the
// merge that fills `next_outcome->summary`.
static inline __attribute__((always_inline)) void emit(Over *over, KeyId id, OverKey *key, const Word *row,
                                                       uint32_t newer) {
  Outcome *outcome = over->window.next_outcome;
  uint32_t count = key->rows.queue.count;
  outcome->rows = count;
  outcome->is_full = over->rows ? count == over->rows
                                : row_time(row) >= key->first_time &&
                                      (uint64_t)row_time(row) - (uint64_t)key->first_time >= (uint64_t)over->range;
  outcome->stop = key->last_time;
  window_open_row(&over->window, row);
  if (over->rows && over->following) outcome->row[0].integer = 0;  // the output has no time order, and so no time
  window_emit(&over->window, (KeptRows){&key->rows.queue, partition_of(id)}, 0, count - 1 - newer);
}

// Emits the key's oldest waiting row. The key must hold exactly the rows of that row's window.
static void emit_oldest_waiting(Over *over, KeyId id, OverKey *key) {
  sliding_total(over_sliding(over), partition_of(id), &key->rows, over->window.next_outcome->summary);
  emit(over, id, key, oldest_waiting(over, id), waiting_count(over, id) - 1);
  block_queue_drop(&over->waiting_rows, &over->waiting[partition_of(id)], 1);
  line_of(over)->waiting_count--;
}

// Adds the row to its key's window, and emits it or lets it wait.
static inline __attribute__((always_inline)) void add_row(Over *over, KeyId id, OverKey *key, Arrival arrival) {
  Window *window = &over->window;
  int64_t time = row_time(arrival.row);
  keys_touch(&window->keys, id, time);
  if (over->waiting) {
    sliding_add(over_sliding(over), partition_of(id), &key->rows, arrival.values);
    key->last_time = time;
    return;
  }
  sliding_add_and_total(over_sliding(over), partition_of(id), &key->rows, arrival.values,
                        window->next_outcome->summary);
  key->last_time = time;
  emit(over, id, key, arrival.row, 0);
}

static inline __attribute__((always_inline)) void prefetch_key(const Window *window, KeyId id) {
  const Over *over = (const Over *)window;
  const SlidingRows *rows = &over_key(over, id)->rows;
  sliding_prefetch(over_sliding(over), partition_of(id), rows);
  if (!rows->queue.count || (over->rows && !window->aggregates.is_evaluated)) return;
  __builtin_prefetch(rows->queue.oldest_row + 1);
  __builtin_prefetch(rows->queue.oldest_row + 3 * window->aggregates.kept.pool.row_words);
}

static const Word *next_to_leave(const Window *window, KeyId id) {
  return over_key((const Over *)window, id)->rows.queue.oldest_row;
}

static void let_wait(Over *over, KeyId id, const Word *row) {
  words_copy(over_add_waiting(over, id, window_line(&over->window)->position), row, over->window.input_words);
}

// With `rows` --------------------------------------------------------------------------------------------------------

// Adds the row to the waiting rows, and emits the oldest of them once it has `following` rows after it.
static void wait_for_rows(Over *over, KeyId id, OverKey *key, const Word *row) {
  let_wait(over, id, row);
  if (waiting_count(over, id) > over->following) emit_oldest_waiting(over, id, key);
}

static inline __attribute__((always_inline)) void take_by_rows(Window *window, Arrival arrival) {
  Over *over = (Over *)window;
  keys_expire(&window->keys, row_time(arrival.row));
  KeyId id = keys_find(&window->keys, arrival.index);
  bool is_full = id && over_key(over, id)->rows.queue.count == over->rows;
  id = window_admit(window, id, arrival, window_has_room(window, id, arrival.values, is_full));
  if (!id) return;
  OverKey *key = over_key(over, id);
  if (is_full) drop_rows(over, id, key, 1);
  add_row(over, id, key, arrival);
  if (over->waiting) wait_for_rows(over, id, key, arrival.row);
}

// The key gets no more rows, so its waiting rows are emitted with the following rows that they have.
static void drop_key_by_rows(Step *step, KeyId id) {
  Over *over = (Over *)step;
  OverKey *key = over_key(over, id);
  while (waiting_count(over, id)) {
    uint32_t rows = over->rows - (uint32_t)over->following + waiting_count(over, id) - 1;
    if (key->rows.queue.count > rows) drop_rows(over, id, key, key->rows.queue.count - rows);
    emit_oldest_waiting(over, id, key);
  }
  sliding_clear(over_sliding(over), partition_of(id), &key->rows);
}

static inline __attribute__((always_inline)) void prefetch_by_rows(const Window *window, KeyId id) {
  const Over *over = (const Over *)window;
  prefetch_key(window, id);
  sliding_prefetch_next_block(over_sliding(over), &over_key(over, id)->rows);
}

static void push_by_rows(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, take_by_rows, prefetch_by_rows);
}

static void advance_by_rows(Step *step, size_t port, int64_t watermark) {
  keys_expire(step->keys, watermark);
  if (!((Over *)step)->waiting) step_advance(step, watermark);
}

// A window of `rows` keeps its rows when time restarts. It drops them if an aggregate reads their times, which cannot
// be mixed with the new times, or if rows wait for `following`.
static void restart_by_rows(Step *step, size_t port) {
  const Over *over = (Over *)step;
  const Summaries *summaries = &over->window.aggregates.summaries;
  bool reads_time = false;
  for (size_t i = 0; i < summaries->part_count; i++) reads_time |= summaries->parts[i].in.reads_time;
  if (reads_time || over->waiting) keys_drop_all(step->keys);
}

// With `range` -------------------------------------------------------------------------------------------------------

static inline int64_t oldest_time(const OverKey *key) { return row_time(key->rows.queue.oldest_row); }

// Drops the key's rows that are older than `time`, but keeps at least `least`. A key that has no new row keeps its last
// row, until the key itself expires.
static inline __attribute__((always_inline)) void drop_rows_before(Over *over, KeyId id, OverKey *key, int64_t time,
                                                                   uint32_t least) {
  // The number of old rows is unpredictable, so a few are counted at a time, without a branch for each.
  enum { AT_ONCE = 4 };
  const BlockPool *pool = &over->window.aggregates.kept.pool;
  const BlockQueue *queue = &key->rows.queue;
  while (queue->count > least) {
    const Word *oldest = queue->oldest_row;
    size_t looked = min_size(min_size(queue->count - least, pool->block_rows - queue->start), AT_ONCE), old = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < AT_ONCE; i++) old += row_time(oldest + min_size(i, looked - 1) * pool->row_words) < time;
    drop_rows(over, id, key, (uint32_t)min_size(old, looked));
    if (__builtin_expect(old < AT_ONCE, 1)) return;
  }
}

// Rows before this time can be dropped: no row that is waiting at `now`, or comes later, has them in its window.
static inline int64_t horizon(const Over *over, int64_t now) {
  return time_subtract(time_subtract(now, over->following), over->range);
}

// Sets the key's deadline: for its oldest waiting row and, if the window is eager, for dropping its oldest row.
static void set_deadline(Over *over, KeyId id) {
  Keys *keys = &over->window.keys;
  const OverKey *key = over_key(over, id);
  const Word *waiting = waiting_count(over, id) ? oldest_waiting(over, id) : NULL;
  int64_t emit_at = waiting ? time_add(row_time(waiting), over->following) : TIME_MAX;
  int64_t drop_at = time_add(time_add(oldest_time(key), over->range), over->following);
  if (over->is_eager && key->rows.queue.count > 1 && drop_at < emit_at) {
    keys_set_deadline_ordered(keys, id, drop_at, UINT64_MAX - id);
  } else if (waiting) {
    keys_set_deadline_ordered(keys, id, emit_at, waiting[over->window.input_words].bits);
  } else {
    keys_clear_deadline(keys, id);
  }
}

// Emits the key's oldest waiting row. No held row is too new for its window, since the waiting row's deadline passes
// before any such row is added.
static void emit_by_range(Over *over, KeyId id, OverKey *key) {
  drop_rows_before(over, id, key, time_subtract(row_time(oldest_waiting(over, id)), over->range), 1);
  emit_oldest_waiting(over, id, key);
}

static void pass_deadline(Step *step, KeyId id, int64_t time) {
  Over *over = (Over *)step;
  OverKey *key = over_key(over, id);
  if (waiting_count(over, id) && time_add(row_time(oldest_waiting(over, id)), over->following) <= time) {
    emit_by_range(over, id, key);
  } else {
    drop_rows_before(over, id, key, horizon(over, time_add(time, 1)), 1);
  }
  set_deadline(over, id);
}

// Drops the old rows of all keys on all lines, and sets deadlines so that rows are dropped on time from now on.
static void turn_eager(Over *over) {
  Keys *keys = &over->window.keys;
  LineId own = over->window.step.line, last = keys->senders ? keys->senders->keys->table.highest_used : 0;
  over->is_eager = true;
  for (LineId line = 0; line <= last; line++) {
    if (!keys->lines[line].is_begun) continue;
    keys_go_to_line(keys, line);
    for (KeyId id = 0; (id = key_table_newer(&keys->table, id));) {
      keys_will_change(keys, id);
      drop_rows_before(over, id, over_key(over, id), horizon(over, line_of(over)->line.now), 1);
      set_deadline(over, id);
    }
  }
  keys_go_to_line(keys, own);
}

static bool make_room(Over *over, KeyId id, Arrival arrival) {
  if (!over->is_eager) turn_eager(over);
  return window_has_room(&over->window, id, arrival.values, 0);
}

// Turning eager costs a visit to each key, so the window stays eager until half its room is free again. With
// `max_values` it stays eager.
static void stay_eager_if_crowded(Over *over) {
  const Kept *kept = &over->window.aggregates.kept;
  over->is_eager = kept->has_own_bounds || kept->count > kept->capacity / 2;
}

static bool would_evict_waiting_rows(const Over *over) {
  const Keys *keys = &over->window.keys;
  if (!keys->evicted || !keys_are_full(keys)) return false;
  return waiting_count(over, keys->uses ? keys->uses[0].later : key_table_oldest(&keys->table)) > 0;
}

static inline __attribute__((always_inline)) void take_by_range(Window *window, Arrival arrival) {
  Over *over = (Over *)window;
  int64_t time = window_line(window)->now = row_time(arrival.row);
  keys_expire(&window->keys, time);
  KeyId id = keys_find(&window->keys, arrival.index);
  if (id) {
    drop_rows_before(over, id, over_key(over, id), horizon(over, time), 0);
  } else if (would_evict_waiting_rows(over)) {
    keys_reject(&window->keys, arrival.row);
    return;
  }
  id =
      window_admit(window, id, arrival, window_has_room(window, id, arrival.values, 0) || make_room(over, id, arrival));
  if (!id) return;
  OverKey *key = over_key(over, id);
  if (!key->rows.queue.count) key->first_time = time;
  add_row(over, id, key, arrival);
  if (over->waiting) let_wait(over, id, arrival.row);
  if (over->is_eager) stay_eager_if_crowded(over);
  // Only the key's first waiting row or, if eager, its second row needs a new deadline. In other cases an older row has
  // already set the deadline.
  bool is_due_sooner = waiting_count(over, id) == 1;
  if (is_due_sooner || (over->is_eager && key->rows.queue.count == 2)) set_deadline(over, id);
}

// Waiting rows are due before their key expires, and keep it from being evicted. So a key has waiting rows here only if
// it was loaded from damaged state.
static void drop_key_by_range(Step *step, KeyId id) {
  Over *over = (Over *)step;
  while (waiting_count(over, id)) emit_oldest_waiting(over, id, over_key(over, id));
  sliding_clear(over_sliding(over), partition_of(id), &over_key(over, id)->rows);
}

static void push_by_range(Step *step, size_t port, const Word *const *rows, size_t count) {
  // Taking a row mostly stalls on a chain of dependent loads, which leaves time to prefetch for a later row.
  enum { ROWS_AHEAD = 6 };
  window_push_prefetching((Window *)step, rows, count, take_by_range, prefetch_key, ROWS_AHEAD);
}

static void advance_by_range(Step *step, size_t port, int64_t watermark) {
  Over *over = (Over *)step;
  Keys *keys = step->keys;
  OverLine *line = line_of(over);
  line->line.now = max_i64(line->line.now, watermark);
  keys_expire(keys, watermark);
  if (line->waiting_count) {
    watermark = min_i64(watermark, time_subtract(keys->deadlines[keys_first_due(keys)].time, over->following));
  }
  step_advance(step, watermark);
}

// Emits all waiting rows, in order.
static void emit_all_by_range(Over *over) {
  Keys *keys = &over->window.keys;
  while (line_of(over)->waiting_count) {
    KeyId id = keys_first_due(keys);
    keys_will_change(keys, id);
    pass_deadline(&over->window.step, id, keys->deadlines[id].time);
  }
}

// Both ---------------------------------------------------------------------------------------------------------------

static void init_waiting(Over *over, Arena *arena, RowRoom room) {
  BlockPool *pool = &over->waiting_rows;
  over->window.reads_positions = true;
  pool->row_words = over->window.input_words + 1;
  pool->block_rows = block_pool_best_block(room, pool->row_words, 0);
  block_pool_reserve(pool, arena, room);
  over->waiting = ARENA_ARRAY(arena, BlockQueue, room.partitions);
}

static size_t key_bytes(const Over *over) {
  return sizeof(OverKey) + over->window.aggregates.summaries.words * sizeof(Word);
}

static void init_store(Over *over, const StepSetup *setup) {
  Window *window = &over->window;
  keys_use_lines(&window->keys, setup->arena, sizeof(OverLine), window_begin_line, window_persist_line);
  window->next_to_leave = next_to_leave;
  RowRoom room = window_room(window, setup->arena, over->rows);
  // Every key but one that is being added holds a row, and ids are used again, so no id exceeds `max_rows + 1`.
  if (!over->rows) room.partitions = min_size(room.partitions, window->max_rows + 1);
  sliding_init(over_sliding(over), setup->arena, room);
  if (over->rows && over->following) {
    size_t each = (size_t)over->following + 1;
    init_waiting(over, setup->arena, (RowRoom){room.partitions, (uint64_t)room.partitions * each, each});
  } else if (!over->rows && plan_has(setup->plan, "following")) {
    init_waiting(over, setup->arena, room);
  }
}

static void init_by_rows(Step *step, const StepSetup *setup) {
  Over *over = (Over *)step;
  over->following = plan_int(setup->plan, "following", 0);
  over->rows = (uint32_t)(plan_size(setup->plan, "rows") + (size_t)over->following);
  window_init(&over->window, setup, KEEPING_ALL_VALUES);
  keys_init(&over->window.keys, step, setup->arena, key_bytes(over));
  over->window.keys.drop = drop_key_by_rows;
  init_store(over, setup);
}

// The plan's `expire` is how long a key lasts: at most `range`, and then `following` longer.
static void init_by_range(Step *step, const StepSetup *setup) {
  Over *over = (Over *)step;
  over->following = plan_int(setup->plan, "following", 0);
  over->range = plan_int(setup->plan, "range", 0);
  window_init(&over->window, setup, KEEPING_ALL_VALUES_AND_TIMES);
  keys_init(&over->window.keys, step, setup->arena, key_bytes(over));
  keys_use_deadlines(&over->window.keys, setup->arena, pass_deadline);
  over->window.keys.drop = drop_key_by_range;
  init_store(over, setup);
}

// At the end of input, keys with nothing to emit stay: a run that resumes on other input goes on with their windows.
static void finish(Step *step, size_t port) {
  Over *over = (Over *)step;
  if (!over->rows) emit_all_by_range(over);
  if (!step->inputs[0].from->ended || (over->rows && over->waiting)) keys_drop_all(step->keys);
}

// Call for each key once it has been loaded.
static void resume_key(Over *over, KeyId id) {
  OverKey *key = over_key(over, id);
  sliding_rebuild(over_sliding(over), partition_of(id), &key->rows);
  if (over->rows) return;
  if (over->saved_range < over->range) {
    // An edit has lengthened `range`. The window grows from where the saved, shorter window began.
    int64_t start = time_subtract(time_subtract(line_of(over)->line.now, over->following), over->saved_range);
    drop_rows_before(over, id, key, start, 1);
    key->first_time = max_i64(key->first_time, start);
  }
  set_deadline(over, id);
}

static void persist_waiting(Over *over, KeyId id, uint32_t rows, Archive *archive) {
  const Schema *schema = over->window.step.inputs[0].schema;
  size_t most = !over->waiting ? 0 : over->rows ? min_size((size_t)over->following, rows) : rows;
  size_t count = archive_count(archive, waiting_count(over, id), most);
  if (!over->waiting) return;
  BlockQueue *queue = &over->waiting[partition_of(id)];
  RowCursor cursor = block_queue_cursor(queue);
  for (uint32_t age = 0; age < count && !archive->failed; age++) {
    Word *row =
        archive->loading ? over_add_waiting(over, id, 0) : block_queue_seek(&over->waiting_rows, queue, &cursor, age);
    saved_row_persist(schema, row, archive);
    archive_words(archive, row + schema->words, 1);
  }
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Over *over = (Over *)step;
  OverKey *key = over_key(over, id);
  SlidingRows *rows = &key->rows;
  archive_i64(archive, &key->first_time);
  archive_i64(archive, &key->last_time);
  if (step->keys->saving.lacks_times) step->keys->last_seen[id] = key->last_time;
  uint32_t count = (uint32_t)archive_count(archive, rows->queue.count, INT32_MAX);
  uint32_t front_count = (uint32_t)archive_count(archive, rows->front_count, count);
  uint32_t skipped = over->rows && count > over->rows ? count - over->rows : 0;  // an edit has made the window shorter
  window_persist_rows(&over->window, (KeptRows){&rows->queue, partition_of(id)}, count, skipped, archive);
  if (!archive_require(archive, count && rows->queue.count == count - skipped)) return;
  rows->front_count = skipped <= front_count ? front_count - skipped : rows->queue.count;
  format_1_persist_front(over, id, front_count, skipped, archive);
  persist_waiting(over, id, rows->queue.count, archive);
  if (archive->loading && !archive->failed) resume_key(over, id);
}

static void persist(Step *step, Archive *archive) {
  Over *over = (Over *)step;
  over->saved_range = over->range;
  if (archive->is_format_1) {
    format_1_load_over(over, archive, resume_key);
    return;
  }
  archive_i64(archive, &over->saved_range);
  archive_bool(archive, &over->is_eager);
  window_persist(&over->window, archive, persist_key);
}

static void close_over(Step *step) { format_1_free_fronts((Over *)step); }

const StepKind over_rows_step = {"over_rows",          sizeof(Over),        init_by_rows,
                                 push_by_rows,         advance_by_rows,     finish,
                                 .persist = persist,   .close = close_over, .restart = restart_by_rows,
                                 .flush = window_flush};
const StepKind over_range_step = {"over_range",       sizeof(Over),        init_by_range,
                                  push_by_range,      advance_by_range,    finish,
                                  .persist = persist, .close = close_over, .flush = window_flush};
