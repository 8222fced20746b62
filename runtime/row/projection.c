#include "row/projection.h"

void projection_init(Projection *projection, Arena *arena, size_t max_fields) {
  *projection = (Projection){.runs = ARENA_ARRAY(arena, ProjectionRun, max_fields + 1)};
}

static void add_run(Projection *projection, ProjectionRun run) {
  ProjectionRun *last = &projection->runs[max_size(projection->count, 1) - 1];
  if (projection->count && !last->zeros && last->from + last->words == run.from && last->to + last->words == run.to) {
    last->words += run.words;
    last->zeros = run.zeros;
  } else {
    projection->runs[projection->count++] = run;
  }
}

void projection_add_time(Projection *projection) { add_run(projection, (ProjectionRun){.words = 1}); }

void projection_add(Projection *projection, const Field *from, const Field *to) {
  add_run(projection, (ProjectionRun){from->at, to->at, field_words(from), field_words(to) - field_words(from)});
}
