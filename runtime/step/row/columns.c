#include "step/row/columns.h"

// Up to this many words, passes of a fixed width cost less than a call to memcpy for each row.
enum { NARROW_WORDS = 8 };

// Copies the first `words` of a run, and returns the rest of it.
static inline ProjectionRun copy_column(ProjectionRun run, size_t words, const Word *const *from, Word *const *to,
                                        size_t count) {
  for (size_t i = 0; i < count; i++) words_copy(to[i] + run.to, from[i] + run.from, words);
  return (ProjectionRun){run.from + words, run.to + words, run.words - words, run.zeros};
}

void columns_copy(const Projection *projection, const Word *const *from, Word *const *to, size_t count) {
  for (size_t number = 0; number < projection->count; number++) {
    ProjectionRun run = projection->runs[number];
    if (run.words > NARROW_WORDS) run = copy_column(run, run.words, from, to, count);
    while (run.words >= 4) run = copy_column(run, 4, from, to, count);
    if (run.words >= 2) run = copy_column(run, 2, from, to, count);
    if (run.words) run = copy_column(run, 1, from, to, count);
    for (size_t i = 0; run.zeros && i < count; i++) to[i][run.to].bits = 0;
  }
}
