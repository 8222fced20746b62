// What all windows share: keys, aggregates, and the way from a window to an output row.
//
// A window takes rows through `window_push`. To emit, it opens an outcome, fills it in (its summary by a merge), and
// calls `window_emit`. Outcomes are finished and handed on many at a time, by `window_flush`.
//
// Each window's logic is written for one time line (see step/step.h). A line's time is stored in that line's payload,
// and all other state belongs to a single key, so a checkpoint can save a key at a time.
#ifndef WEIR_STEP_WINDOW_WINDOW_H
#define WEIR_STEP_WINDOW_WINDOW_H

#include "aggregate/aggregates.h"
#include "step/keys.h"

// The value of `Window.early` without the `early` option.
#define NEVER_EARLY INT64_C(-1)

// Every line's payload starts with this.
typedef struct WindowLine {
  uint64_t position;  // of the latest row among the line's rows, from 1
  int64_t now;        // how far the line's time has come; each kind of window defines this
} WindowLine;

typedef struct Window {
  Step step;
  Keys keys;
  Aggregates aggregates;
  Outcome *outcomes;  // whose rows are the step's `made`, in order
  Outcome *next_outcome, *outcomes_end;
  size_t batch_rows;          // the most rows taken at once
  const Field *start, *stop;  // `window_start` and `window_end`; NULL if the output has none
  const Field *final;         // NULL without `early`
  int64_t early;
  size_t input_words;
  size_t key_at;                // where the key starts in an output row that stands for a whole window
  BlockQueue *queues;           // of kept rows, by partition; one empty queue if none are kept. :over has its own
  bool reads_positions;         // the window needs each row's position as it takes the row
  bool keeps_rows;              // the aggregates hold rows or index them
  size_t max_rows;              // SIZE_MAX where the window bounds its rows itself
  struct SavedLayout *saved;    // while state is being loaded
  struct Migration *migration;  // the same, for format 1
  // For prefetching: the values of the key's row that will probably leave when its next row comes. The callback may be
  // NULL, and may return NULL.
  const Word *(*next_to_leave)(const struct Window *window, KeyId id);
  Field *shown_fields;  // room for the fields of a rejected output row
} Window;

// A row on its way into a window.
typedef struct Arrival {
  const Word *row;
  const Word *values;  // see aggregate/columns.h; they last until the next flush
  size_t index;        // for `keys_find`
} Arrival;

// Initialises everything except the keys, their lines, and the room for kept rows.
void window_init(Window *window, const StepSetup *setup, Keeping keeping);

// The `begin` and `persist` of a line whose payload is only a WindowLine.
void window_begin_line(Step *step, void *line);
void window_persist_line(Step *step, void *line, Archive *archive);

// The room for kept rows: `rows_each` in each key or, if that is 0, `max_rows` over all keys. Also adds the gauges.
RowRoom window_room(Window *window, Arena *arena, size_t rows_each);

// Makes room for kept rows, in `queues`. The window `slides` if some rows of a key can leave while others stay.
void window_keep(Window *window, Arena *arena, RowRoom room, bool slides);

// Arrays of state by key have no place for the KeyId 0.
static inline size_t partition_of(KeyId id) { return id - 1; }

static inline Summaries *window_summaries(Window *window) { return &window->aggregates.summaries; }

static inline WindowLine *window_line(const Window *window) { return keys_line(&window->keys); }

// Taking rows --------------------------------------------------------------------------------------------------------

// Finishes the outcomes so far and hands on their rows. Afterwards every summary is settled.
void window_flush(Step *step);

// Rejects a row for which a `where` function has failed.
void window_reject_unread(Window *window, size_t index, const Word *row, const Fault *fault);

// Prefetches what the indexes will touch for the first `count` rows of the batch.
void window_prefetch_indexes(const Window *window, size_t count);

// Calls `take` with each row, on that row's line. Calls `prefetch`, if there is one, with the key of each row while
// that row is still `ahead` rows away, so that cache misses overlap.
static inline __attribute__((always_inline)) void window_push_prefetching(
    Window *window, const Word *const *rows, size_t count, void (*take)(Window *window, Arrival arrival),
    void (*prefetch)(const Window *window, KeyId id), size_t ahead) {
  const Columns *columns = &window->aggregates.columns;
  const size_t words = columns->schema.words, position_at = columns->position_at;
  // On a single line, positions that nothing reads are counted a batch at a time.
  const bool counts_each = window->reads_positions || window->keys.senders;
  Fault fault;
  while (count) {
    size_t length = min_size(count, window->batch_rows), good = columns_read(columns, rows, length, &fault);
    keys_prepare(&window->keys, rows, min_size(good + 1, length));
    for (size_t i = 0; prefetch && i < min_size(good, ahead); i++) {
      if (window->keys.batch[i].id) prefetch(window, window->keys.batch[i].id);
    }
    if (window->aggregates.kept.index_count) window_prefetch_indexes(window, good);
    Word *values = columns->batch;
    for (size_t i = 0; i < good; i++, values += words) {
      KeyId coming = prefetch && ahead < CACHED_ROWS && i + ahead < good ? window->keys.batch[i + ahead].id : 0;
      if (coming) prefetch(window, coming);
      keys_enter(&window->keys, i);
      if (counts_each) window_line(window)->position++;
      if (position_at) values[position_at].bits = window_line(window)->position;
      take(window, (Arrival){rows[i], values, i});
    }
    if (!counts_each) window_line(window)->position += good;
    window_flush(&window->step);
    if (good < length) window_reject_unread(window, good, rows[good], &fault);
    rows += min_size(good + 1, length);
    count -= min_size(good + 1, length);
  }
}

// The same, with each batch prefetched as a whole before its first row is taken.
static inline __attribute__((always_inline)) void window_push(Window *window, const Word *const *rows, size_t count,
                                                              void (*take)(Window *window, Arrival arrival),
                                                              void (*prefetch)(const Window *window, KeyId id)) {
  window_push_prefetching(window, rows, count, take, prefetch, CACHED_ROWS);
}

// Whether a row fits `max_rows` and every `max_values`, once the oldest `leaving` rows of its key have gone. `id` is 0
// for a new key.
static inline bool window_has_room(const Window *window, KeyId id, const Word *values, uint32_t leaving) {
  const Kept *kept = &window->aggregates.kept;
  if (kept->count >= window->max_rows) return false;
  return !kept->has_own_bounds || !kept_full_index(kept, id ? partition_of(id) : SIZE_MAX, values, leaving);
}

// The slow path of `window_admit`.
KeyId window_admit_slowly(Window *window, KeyId id, Arrival arrival, bool has_room);

// `id` is what `keys_find` gave for the row. Adds the key if it is new. Rejects the row and returns 0 if there is no
// room for the key, or none for the row.
static inline KeyId window_admit(Window *window, KeyId id, Arrival arrival, bool has_room) {
  return __builtin_expect(id && has_room, 1) ? id : window_admit_slowly(window, id, arrival, has_room);
}

// Rejects a row whose window would begin or end beyond 64 bits.
void window_reject_time(Window *window, const Word *row);

static inline KeptRows window_rows(const Window *window, KeyId id) {
  return (KeptRows){&window->queues[window->keeps_rows ? partition_of(id) : 0], partition_of(id)};
}

static inline void window_keep_row(Window *window, KeyId id, const Word *values) {
  if (window->keeps_rows) kept_add(&window->aggregates.kept, window_rows(window, id), values);
}

// Drops the key's oldest `count` kept rows.
static inline void window_drop_rows(Window *window, KeyId id, uint64_t count) {
  if (window->keeps_rows) kept_drop(&window->aggregates.kept, window_rows(window, id), count);
}

// Emitting -----------------------------------------------------------------------------------------------------------

// The next outcome, with a copy of `row` as the start of its output.
static inline Outcome *window_open_row(Window *window, const Word *row) {
  Outcome *outcome = window->next_outcome;
  words_copy_inline(outcome->row, row, window->input_words);
  return outcome;
}

// The next outcome, whose output has this time and the key.
Outcome *window_open_key(Window *window, KeyId id, int64_t time, bool is_final);

// Gives the outcome and its output their bounds.
void window_set_bounds(const Window *window, Outcome *outcome, int64_t start, int64_t stop);

// Works out the aggregates that read kept rows. Returns false if the outcome was rejected.
bool window_evaluate(Window *window, KeptRows rows, uint64_t hidden, uint32_t own_age);

// Emits the outcome that is open. See Holding for the last two arguments.
static inline void window_emit(Window *window, KeptRows rows, uint64_t hidden, uint32_t own_age) {
  if (window->aggregates.is_evaluated && !window_evaluate(window, rows, hidden, own_age)) return;
  if (++window->next_outcome == window->outcomes_end) window_flush(&window->step);
}

// The first multiple of `early` after `time`.
static inline int64_t window_next_early(const Window *window, int64_t time) {
  return window->early > 0 ? time_add(time_floor(time, window->early, 0), window->early) : TIME_MAX;
}

// With `early`: notes that a key took a row at `time`, and sets its deadline just before the next multiple of `early`.
static inline void window_mark_changed(Window *window, KeyId id, int64_t time) {
  if (!keys_has_deadline(&window->keys, id)) keys_set_deadline(&window->keys, id, window_next_early(window, time) - 1);
}

#endif
