// Copies fields from rows of one schema into rows of another. Neighbouring cells are copied as one run.
#ifndef WEIR_ROW_PROJECTION_H
#define WEIR_ROW_PROJECTION_H

#include "row/schema.h"

typedef struct ProjectionRun {
  size_t from, to, words;
  size_t zeros;  // words cleared after the copy: the flag of a field that has become optional
} ProjectionRun;

typedef struct Projection {
  ProjectionRun *runs;
  size_t count;
} Projection;

void projection_init(Projection *projection, Arena *arena, size_t max_fields);

void projection_add_time(Projection *projection);

// The two fields have the same type and size. `to` may be optional where `from` is not.
void projection_add(Projection *projection, const Field *from, const Field *to);

static inline void projection_apply(const Projection *projection, const Word *from, Word *to) {
  for (const ProjectionRun *run = projection->runs, *end = run + projection->count; run < end; run++) {
    words_copy(to + run->to, from + run->from, run->words);
    if (run->zeros) to[run->to + run->words].bits = 0;
  }
}

#endif
