#include "input/retime.h"

static Sorter *sorter_in(Step *step) { return &((Retime *)step)->sorter; }

static void init(Step *step, const StepSetup *setup) { sorter_init(sorter_in(step), step, setup->arena, TIMING_EVENT); }

// At most NEIGHBOURS rows are left staged after emitting, so there is always room for more.
static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Sorter *sorter = sorter_in(step);
  size_t words = step->schema->words;
  for (size_t at = 0, taken = 0; at < count; at += taken) {
    taken = min_size(count - at, sorter_room(sorter));
    assert(taken > 0);
    Word *staged = sorter_next_row(sorter);
    for (size_t i = 0; i < taken; i++) words_copy_inline(staged + i * words, rows[at + i], words);
    sorter_stage(sorter, taken);
    sorter_emit_all(sorter, SUPPLY_OPEN);
  }
}

static void ignore_watermark(Step *step, size_t port, int64_t watermark) {}

static void finish(Step *step, size_t port) { sorter_emit_all(sorter_in(step), SUPPLY_CLOSING); }

static void persist(Step *step, Archive *archive) {
  sorter_persist_watermark(sorter_in(step), archive);
  sorter_persist_rows(sorter_in(step), archive);
}

static void close_retime(Step *step) { sorter_close(sorter_in(step)); }

const StepKind retime_step = {.name = "retime",
                              .bytes = sizeof(Retime),
                              .init = init,
                              .push = push,
                              .advance = ignore_watermark,
                              .finish = finish,
                              .persist = persist,
                              .close = close_retime,
                              .starts_time = true};
