// A summary is the states of all of a window's parts over one run of rows, back to back.
//
// A window does not merge summaries itself. It queues each merge in a list (`summaries_write_down`), and
// `summaries_settle` has each part run the whole list in a tight loop. So a row costs no indirect call, and the cache
// misses of many rows overlap. Until the list is settled, the summaries and rows named in the list must not be read or
// written in any other way.
//
// Slides are queued in a second list. The lists have no order between them, so only one may have entries at a time.
#ifndef WEIR_AGGREGATE_SUMMARY_H
#define WEIR_AGGREGATE_SUMMARY_H

#include "aggregate/part.h"

typedef struct Summaries {
  Part *parts;
  size_t part_count;
  size_t words;       // of one summary
  const Word *empty;  // the summary of no rows
  SummaryMerge *merges, *next_merge, *merges_end;
  SummarySlide *slides, *next_slide;
  uint32_t settlings;  // counts the calls of `summaries_settle`, and wraps
} Summaries;

// Legal order: init, add parts, seal, then all else.
void summaries_init(Summaries *summaries, Arena *arena, size_t max_parts);

// Aggregates that ask for the same part share it.
const Part *summaries_add_part(Summaries *summaries, const PartKind *kind, const Operands *operands, Word setting);

void summaries_seal(Summaries *summaries, Arena *arena);

// Room for `count` summaries. Their contents are undefined.
Word *summaries_take(const Summaries *summaries, Arena *arena, uint64_t count);

static inline Word *summaries_at(const Summaries *summaries, Word *first, size_t index) {
  return first + index * summaries->words;
}

// Runs the queued merges and slides.
void summaries_settle(Summaries *summaries);

static inline void summaries_write_down(Summaries *summaries, SummaryMerge merge) {
  *summaries->next_merge++ = merge;
  if (__builtin_expect(summaries->next_merge == summaries->merges_end, 0)) summaries_settle(summaries);
}

static inline void summaries_merge(Summaries *summaries, Word *to, const Word *older, const Word *newer) {
  summaries_write_down(summaries, (SummaryMerge){to, older, newer, false});
}

static inline void summaries_copy(Summaries *summaries, Word *to, const Word *from) {
  summaries_merge(summaries, to, summaries->empty, from);
}

// Queues adding a row of values to a running total. If `has_rows` is false, the total's old contents are ignored.
static inline void summaries_add_row(Summaries *summaries, Word *total, bool has_rows, const Word *values) {
  __builtin_prefetch(total);
  summaries_write_down(summaries, (SummaryMerge){total, has_rows ? total : summaries->empty, values, true});
}

// Queues a slide. At most CACHED_ROWS may be queued between two calls of `summaries_settle`.
static inline void summaries_slide(Summaries *summaries, SummarySlide slide) { *summaries->next_slide++ = slide; }

#endif
