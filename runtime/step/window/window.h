// What all windows share: keys, aggregates, and the way from a closed window to an output row.
//
// A window takes rows through `window_push`. To emit, it opens an outcome, fills it in (its summary by a
// merge), and calls `window_emit`. Outcomes are finished together, so every callback ends with `window_flush`.
#ifndef WEIR_STEP_WINDOW_WINDOW_H
#define WEIR_STEP_WINDOW_WINDOW_H

#include "aggregate/aggregates.h"
#include "step/keys.h"

typedef struct Window {
  Step step;
  Keys keys;
  Aggregates aggregates;
  Word *lifted;       // the summary of each row that is being pushed
  Outcome *outcomes;  // whose rows are the step's `made`, in order
  Outcome *next_outcome, *outcomes_end;
  size_t batch_rows;          // the most rows lifted, and outcomes held, at once
  uint64_t position;          // of the latest row in the input, from 1
  const Field *start, *stop;  // `window_start` and `window_end`; NULL if the output has none
  size_t input_words;
  size_t key_at;  // in an output row that stands for a whole window
} Window;

// A row on its way into a window.
typedef struct Arrival {
  const Word *row;
  Word *summary;
  size_t index;  // for `keys_find`
} Arrival;

// Everything but `keys_init` and `window_keep`.
void window_init(Window *window, const StepSetup *setup);

// Makes room for that many kept rows over all keys, if the aggregates keep any.
void window_keep(Window *window, Arena *arena, size_t rows);

// The same, for that many in each key.
void window_keep_each(Window *window, Arena *arena, size_t rows);

// The same for a window that does not bound its rows itself, and so has `max_rows`.
void window_keep_max_rows(Window *window, Arena *arena);

// Rings, kept rows and other arrays have no place for the KeyId 0.
static inline size_t partition_of(KeyId id) { return id - 1; }

static inline Summaries *window_summaries(Window *window) { return &window->aggregates.summaries; }

static inline Word *window_summary_at(const Window *window, Word *summaries, size_t index) {
  return summaries + index * window->aggregates.summaries.words;
}

// Finishes the outcomes so far and hands on their rows. Afterwards every summary is settled.
void window_flush(Window *window);

// Calls `take` with each row. Unless it `lifts`, `Arrival.summary` is only room.
static inline __attribute__((always_inline)) void window_push(Window *window, const Word *const *rows, size_t count,
                                                              bool lifts,
                                                              void (*take)(Window *window, Arrival arrival)) {
  for (size_t length = 0; count; rows += length, count -= length) {
    length = min_size(count, window->batch_rows);
    keys_prepare(&window->keys, rows, length);
    if (lifts) summaries_lift(window_summaries(window), rows, length, window->lifted);
    Word *summary = window->lifted;
    for (size_t i = 0, words = window_summaries(window)->words; i < length; i++, summary += words) {
      window->position++;
      take(window, (Arrival){rows[i], summary, i});
    }
    window_flush(window);
  }
}

// The slow way of `window_admit`. `id` is what was found.
KeyId window_admit_slowly(Window *window, KeyId id, size_t index, const Word *row, bool has_room);

// Finds or adds the row's key. Rejects the row and returns 0 if there is no room for the key, or none for the row.
static inline KeyId window_admit(Window *window, Arrival arrival, bool has_room) {
  KeyId id = keys_find(&window->keys, arrival.index);
  if (__builtin_expect(id && has_room, 1)) return id;
  return window_admit_slowly(window, id, arrival.index, arrival.row, has_room);
}

// Rejects a row whose window would begin or end beyond 64 bits.
void window_reject_time(Window *window, const Word *row);

static inline void window_keep_row(Window *window, KeyId id, const Word *row) {
  if (window->aggregates.kept.is_used) kept_add(&window->aggregates.kept, partition_of(id), row, window->position);
}

// Drops the key's oldest `count` kept rows.
static inline void window_drop_rows(Window *window, KeyId id, uint64_t count) {
  if (window->aggregates.kept.is_used) kept_drop(&window->aggregates.kept, partition_of(id), count);
}

// The next outcome, with a copy of `row` as the start of its output.
static inline Outcome *window_open_row(Window *window, const Word *row) {
  Outcome *outcome = window->next_outcome;
  words_copy_inline(outcome->row, row, window->input_words);
  return outcome;
}

// The next outcome, whose output has this time and the key.
Outcome *window_open_key(Window *window, KeyId id, int64_t time);

// Gives the outcome and its output their bounds.
void window_set_bounds(const Window *window, Outcome *outcome, int64_t start, int64_t stop);

// Works out the aggregates that read kept rows. Returns false if the outcome was rejected.
bool window_evaluate(Window *window, KeyId id, const Word *edge);

// `edge` is the key's first row at exactly the window's end, or NULL.
static inline void window_emit(Window *window, KeyId id, const Word *edge) {
  if (window->aggregates.kept.is_used && !window_evaluate(window, id, edge)) return;
  if (++window->next_outcome == window->outcomes_end) window_flush(window);
}

// The newest time that is known to have come: from the sources, or from the clock by way of the watermark.
int64_t window_newest(const Window *window);

// Saves or loads the position and the keys, calling `persist_key` after each.
void window_persist(Window *window, Archive *archive, void (*persist_key)(Step *step, KeyId id, Archive *archive));

#endif
