#include "aggregate/summary.h"

#include "row/function.h"

// Enough to spread the calls thin, and few enough that the list and what it names stay in the first-level cache.
enum { MAX_MERGES = 256 };

// In the list, each merge of a run waits for the one before to reach memory. From this length on it is quicker to
// settle early, and keep the running total in registers.
enum { LONG_RUN = 16 };

void summaries_init(Summaries *summaries, Arena *arena, size_t max_parts) {
  *summaries = (Summaries){.parts = ARENA_ARRAY(arena, Part, max_parts)};
  summaries->merges = summaries->next_merge = ARENA_ARRAY(arena, Merge, MAX_MERGES);
  summaries->merges_end = summaries->merges + MAX_MERGES;
  summaries->slides = summaries->next_slide = ARENA_ARRAY(arena, Slide, BATCH_ROWS);
}

size_t summaries_add_part(Summaries *summaries, const PartKind *kind, const Field *field) {
  Part *part = summaries->parts;
  for (; part < summaries->parts + summaries->part_count; part++) {
    if (part->kind == kind && part->field.at == field->at) return part->at;
  }
  *part = (Part){.kind = kind, .field = *field, .at = summaries->words};
  summaries->part_count++;
  summaries->words += kind->cells * part_cell_words(field) + kind->words;
  return part->at;
}

void summaries_seal(Summaries *summaries, Arena *arena) {
  Word *empty = summaries_take(summaries, arena, 1);
  for (const Part *part = summaries->parts; part < summaries->parts + summaries->part_count; part++) {
    if (part->kind->start) part->kind->start(part, empty + part->at);
  }
  summaries->empty = empty;
}

Word *summaries_take(const Summaries *summaries, Arena *arena, uint64_t count) {
  return arena_take(arena, count, (uint64_t)summaries->words * sizeof(Word));
}

void summaries_lift(const Summaries *summaries, const Word *const *rows, size_t count, Word *lifted) {
  for (const Part *part = summaries->parts; part < summaries->parts + summaries->part_count; part++) {
    part->kind->lift(part, rows, count, lifted, summaries->words);
  }
}

void summaries_settle(Summaries *summaries) {
  size_t merges = (size_t)(summaries->next_merge - summaries->merges);
  size_t slides = (size_t)(summaries->next_slide - summaries->slides);
  summaries->next_merge = summaries->merges;
  summaries->next_slide = summaries->slides;
  for (const Part *part = summaries->parts; part < summaries->parts + summaries->part_count; part++) {
    if (merges) part->kind->merge(part, summaries->merges, merges);
    if (slides) part->kind->slide(part, summaries->slides, slides);
  }
}

void summaries_accumulate(Summaries *summaries, Word *first, size_t count, const Word *newer) {
  size_t words = summaries->words;
  if (count < LONG_RUN) {
    for (; count--; newer = first + count * words) {
      summaries_merge(summaries, first + count * words, first + count * words, newer);
    }
    return;
  }
  summaries_settle(summaries);
  for (const Part *part = summaries->parts; part < summaries->parts + summaries->part_count; part++) {
    part->kind->accumulate(part, first, count, words, newer);
  }
}

void summaries_persist(const Summaries *summaries, Word *summary, Archive *archive) {
  archive_words(archive, summary, summaries->words);
  for (size_t i = 0; archive->loading && i < summaries->part_count; i++) {
    const Part *part = &summaries->parts[i];
    for (size_t cell = 0; cell < part->kind->cells; cell++) {
      archive_require(archive, cell_is_valid(&part->field, summary + part->at + cell * part_cell_words(&part->field)));
    }
  }
}
