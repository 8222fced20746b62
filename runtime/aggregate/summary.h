// A summary is the states of all of a window's parts over one run of rows, back to back.
//
// A window does not merge summaries itself. It writes each merge down, and `summaries_settle` has each part run the
// whole list in a tight loop. So a row costs no indirect call, and the cache misses of many rows overlap. Until then
// the summaries named in the list must be neither read nor written in any other way.
//
// Slides are a second list, which runs after the merges. So settle before a merge that reads or overwrites what a
// slide uses.
#ifndef WEIR_AGGREGATE_SUMMARY_H
#define WEIR_AGGREGATE_SUMMARY_H

#include "aggregate/part.h"

typedef struct Summaries {
  Part *parts;
  size_t part_count;
  size_t words;       // of one summary
  const Word *empty;  // the summary of no rows
  Merge *merges, *next_merge, *merges_end;
  Slide *slides, *next_slide;
} Summaries;

// Legal order: init, add parts, seal, then all else.
void summaries_init(Summaries *summaries, Arena *arena, size_t max_parts);

// Returns where the part's state lies in a summary. Aggregates that ask for the same part share it.
size_t summaries_add_part(Summaries *summaries, const PartKind *kind, const Field *field);

void summaries_seal(Summaries *summaries, Arena *arena);

// Room for `count` summaries. Their contents mean nothing until they are written.
Word *summaries_take(const Summaries *summaries, Arena *arena, uint64_t count);

// Writes the summary of each row, at once.
void summaries_lift(const Summaries *summaries, const Word *const *rows, size_t count, Word *lifted);

// Carries out the merges and slides that have been written down.
void summaries_settle(Summaries *summaries);

static inline void summaries_merge(Summaries *summaries, Word *to, const Word *older, const Word *newer) {
  *summaries->next_merge++ = (Merge){to, older, newer};
  if (__builtin_expect(summaries->next_merge == summaries->merges_end, 0)) summaries_settle(summaries);
}

static inline void summaries_copy(Summaries *summaries, Word *to, const Word *from) {
  summaries_merge(summaries, to, summaries->empty, from);
}

// Adds `newer` to a running total. `has_rows` is false where the total's contents mean nothing yet.
static inline void summaries_extend(Summaries *summaries, Word *total, bool has_rows, const Word *newer) {
  __builtin_prefetch(total);
  summaries_merge(summaries, total, has_rows ? total : summaries->empty, newer);
}

// At most BATCH_ROWS between two settlings. The row must last until the next.
static inline void summaries_slide(Summaries *summaries, Slide slide) { *summaries->next_slide++ = slide; }

static inline void summaries_settle_slides(Summaries *summaries) {
  if (summaries->next_slide != summaries->slides) summaries_settle(summaries);
}

// Replaces each of `count` neighbouring summaries by its merge with all those after it, and then with `newer`.
void summaries_accumulate(Summaries *summaries, Word *first, size_t count, const Word *newer);

// Saves or loads one summary, which must be settled.
void summaries_persist(const Summaries *summaries, Word *summary, Archive *archive);

#endif
