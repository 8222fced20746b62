// The summary of counts and of sums of integers is a tally: a row can be taken out of it again, exactly and at once.
// Each of its parts is one integer, of one word or of two with the low one first.
#ifndef WEIR_AGGREGATE_TALLY_H
#define WEIR_AGGREGATE_TALLY_H

#include "aggregate/summary.h"

typedef struct Tally {
  size_t words;
  const bool *is_wide;  // by word: an integer of two starts there
} Tally;

static inline Tally tally_of(const Summaries *summaries, Arena *arena) {
  bool *is_wide = ARENA_ARRAY(arena, bool, summaries->words);
  for (size_t i = 0; i < summaries->part_count; i++)
    is_wide[summaries->parts[i].at] = summaries->parts[i].kind->words == 2;
  return (Tally){summaries->words, is_wide};
}

// Adds `item` to `total`. Copies the one to `kept`, and then the other to `result`.
static inline void tally_add(Tally tally, Word *total, const Word *item, Word *kept, Word *result) {
  for (size_t at = 0; at < tally.words; at++) {
    uint64_t low = kept[at].bits = item[at].bits;
    uint64_t sum = result[at].bits = total[at].bits += low;
    if (!tally.is_wide[at]) continue;
    at++;
    uint64_t high = kept[at].bits = item[at].bits;
    result[at].bits = total[at].bits += high + (sum < low);
  }
}

static inline void tally_subtract(Tally tally, Word *total, const Word *item) {
  for (size_t at = 0; at < tally.words; at++) {
    bool borrows = total[at].bits < item[at].bits;
    total[at].bits -= item[at].bits;
    if (!tally.is_wide[at]) continue;
    at++;
    total[at].bits -= item[at].bits + borrows;
  }
}

#endif
