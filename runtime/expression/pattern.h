// Lua's patterns, matched without Lua. lua/weir/lift/pattern.lua takes a pattern apart into the items that are read
// here.
#ifndef WEIR_EXPRESSION_PATTERN_H
#define WEIR_EXPRESSION_PATTERN_H

#include "base/arena.h"
#include "base/plan.h"
#include "row/text_cursor.h"

enum { PATTERN_CAPTURES = 9 };

typedef struct Pattern {
  const struct PatternItem *items;
  size_t capture_count;
  bool is_anchored;
  int first_byte;  // that every match starts with, or -1
} Pattern;

// The state of the searches in one text. Backtracking can take very long, and only Lua code runs under the time limit
// for a call. So the searches share a budget of steps. Once it is spent they find nothing, and the row must be run in
// Lua.
typedef struct Search {
  const char *start, *end;  // of the text
  int64_t steps_left;
  // Of the whole match, and then of each capture. A position capture is empty.
  const char *starts[1 + PATTERN_CAPTURES], *ends[1 + PATTERN_CAPTURES];
} Search;

void pattern_init(Pattern *pattern, Arena *arena, const Plan *plan);

static inline void search_begin(Search *search, Bytes text) {
  enum { MOST_STEPS = 1 << 20 };  // a few milliseconds
  search->start = text.data;
  search->end = text.data + text.size;
  search->steps_left = MOST_STEPS;
}

static inline Bytes search_capture(const Search *search, size_t number) {
  return text_between(search->starts[number], search->ends[number]);
}

static inline bool search_is_spent(const Search *search) { return search->steps_left < 0; }

// Finds the first match that starts at `from` or later, and sets the captures. `from` is at most the end of the text.
bool pattern_find(const Pattern *pattern, Search *search, const char *from);

#endif
