// Tells every source and `:retime` of a pipeline about the clocks, and about the silence of the feeds above it.
#ifndef WEIR_INPUT_LISTENERS_H
#define WEIR_INPUT_LISTENERS_H

#include "input/feed.h"

// A source or a `:retime`.
typedef struct Listener {
  Sorter *sorter;
  Feed **feeds;  // that its rows come from
  size_t feed_count;
  const Plan *partners;  // the sources and `:retime`s whose rows are joined or united with its own
} Listener;

typedef struct Listeners {
  Step *const *steps;
  Listener *items;  // in the order of declaration
  size_t count;
} Listeners;

void listeners_init(Listeners *listeners, Arena *arena, Step *const *steps, size_t step_count, Feed *feeds);

// Call after the feeds were read, and before their rows are judged.
void listeners_attend(const Listeners *listeners, const Moment *now);

// Advances the watermarks of silent listeners. Call once no more rows can move; the sources may then have more to emit.
void listeners_tick(const Listeners *listeners);

// How long the loop may sleep before a tick would do something. `steps_wait` if any step holds something that a
// watermark would release.
int64_t listeners_patience(const Listeners *listeners, bool steps_wait);

// The newest time that has reached the sources and `:retime`s at which the time of `step` starts.
int64_t newest_above(const Step *step);

#endif
