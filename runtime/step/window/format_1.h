// Loads the windows of a format 1 checkpoint, which weir 0.1 wrote. No other file knows that format's window layout.
#ifndef WEIR_STEP_WINDOW_FORMAT_1_H
#define WEIR_STEP_WINDOW_FORMAT_1_H

#include "step/window/window.h"

struct Hop;
struct Over;

// Called for each key of a range window, once all its rows are in place.
typedef void ResumeKey(struct Over *over, KeyId id);

void format_1_load_over(struct Over *over, Archive *archive, ResumeKey *resume_key);
void format_1_load_hop(struct Hop *hop, Archive *archive);

// For :session, :group, :tumble with `rows`, and :grid.
void format_1_load_keys(Window *window, Archive *archive, void (*load_key)(Step *step, KeyId id, Archive *archive));

// For the `load_key` of those steps: loads the total and the kept rows of a run of `rows` rows.
void format_1_load_run(Window *window, KeyId id, Word *total, uint64_t rows, Archive *archive);

// Format 1 held an :over's rows as summaries, from which the values cannot be recovered. So those rows stay summaries,
// outside the arena, until they have left their window. This saves or loads one key's summaries, in the present format.
// The key's front had `front_count` rows when it was saved, and loading leaves out the oldest `skipped`.
void format_1_persist_front(struct Over *over, KeyId id, uint32_t front_count, uint32_t skipped, Archive *archive);

void format_1_free_fronts(struct Over *over);

#endif
