#include "aggregate/summary.h"

#include <assert.h>

#include "row/function.h"

// Enough to amortise the indirect calls, and few enough that the list and its summaries stay in the first-level cache.
enum { MAX_MERGES = 256 };

void summaries_init(Summaries *summaries, Arena *arena, size_t max_parts) {
  *summaries = (Summaries){.parts = ARENA_ARRAY(arena, Part, max_parts)};
}

const Part *summaries_add_part(Summaries *summaries, const PartKind *kind, const Operands *operands, Word setting) {
  assert(!summaries->empty && "parts are added before the sealing");
  Part *part = summaries->parts;
  for (; part < summaries->parts + summaries->part_count; part++) {
    if (part->kind == kind && operands_equal(&part->in, operands) && part->setting.bits == setting.bits) return part;
  }
  *part = (Part){.kind = kind, .in = *operands, .setting = setting, .at = summaries->words};
  part->in.reads_time = kind->reads_time;
  operands_settle(&part->in, kind->needs);
  part->words = kind->measure ? kind->measure(part) : kind->words;
  for (const char *cell = kind->cells; cell && *cell; cell++) {
    part->words += part_cell_words(part_cell_field(part, *cell));
  }
  summaries->part_count++;
  summaries->words += part->words;
  return part;
}

void summaries_seal(Summaries *summaries, Arena *arena) {
  Word *empty = summaries_take(summaries, arena, 1);
  for (const Part *part = summaries->parts; part < summaries->parts + summaries->part_count; part++) {
    if (part->kind->start) part->kind->start(part, empty + part->at);
  }
  summaries->empty = empty;
  summaries->merges = summaries->next_merge = ARENA_ARRAY(arena, SummaryMerge, MAX_MERGES);
  summaries->merges_end = summaries->merges + MAX_MERGES;
  summaries->slides = summaries->next_slide = ARENA_ARRAY(arena, SummarySlide, CACHED_ROWS);
}

Word *summaries_take(const Summaries *summaries, Arena *arena, uint64_t count) {
  return arena_take(arena, count, (uint64_t)summaries->words * sizeof(Word));
}

void summaries_settle(Summaries *summaries) {
  size_t merges = (size_t)(summaries->next_merge - summaries->merges);
  size_t slides = (size_t)(summaries->next_slide - summaries->slides);
  assert(!(merges && slides) && slides <= CACHED_ROWS);
  summaries->next_merge = summaries->merges;
  summaries->next_slide = summaries->slides;
  summaries->settlings++;
  for (const Part *part = summaries->parts; part < summaries->parts + summaries->part_count; part++) {
    if (merges) part->kind->merge(part, summaries->merges, merges);
    if (slides) part->kind->slide(part, summaries->slides, slides);
  }
}
