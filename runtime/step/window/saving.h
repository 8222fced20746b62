// Saves and loads what a window's aggregates hold, by name, so that it outlives an edit to the script.
//
// A header names each part of a summary, each kept column and each set of distinct values by what it holds: its kind,
// its fields and its `where`. The names of the aggregates play no role, so they may be renamed. On loading, a part,
// column or set with no saved counterpart starts empty.
#ifndef WEIR_STEP_WINDOW_SAVING_H
#define WEIR_STEP_WINDOW_SAVING_H

#include "step/window/window.h"

// Saves or loads the header, and then the lines and keys with `keys_persist`. The calls below are for `persist_key`.
void window_persist(Window *window, Archive *archive, void (*persist_key)(Step *step, KeyId id, Archive *archive));

// Saves or loads one summary, of the window's `summaries` or of its `carries`.
void window_persist_summary(Window *window, const Summaries *summaries, Word *summary, Archive *archive);

// Saves or loads the kept rows and indexes of a key whose window has `count` rows. Loading leaves out the oldest
// `skipped` of them.
void window_persist_rows(Window *window, KeptRows rows, uint64_t count, uint64_t skipped, Archive *archive);

// Numbers the `count` rows of a key whose queue has just been loaded, and builds the indexes that come from the queue.
void window_index_loaded(Window *window, KeptRows rows, uint64_t count);

#endif
