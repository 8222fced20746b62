#include "step/window/window.h"

#include <stdio.h>

// Wide rows and summaries are worked on in shorter batches, so that a batch stays in the cache and its memory stays
// small.
enum { BATCH_BYTES = 16 * 1024 };

// Meters that a window may still add after the gauges of its indexes.
enum { OTHER_METERS = 4 };

static size_t batch_of(size_t most, size_t words) {
  return min_size(min_size(most, CACHED_ROWS), max_size(BATCH_BYTES / sizeof(Word) / max_size(words, 1), 1));
}

static void init_outcomes(Window *window, Arena *arena) {
  const Summaries *summaries = window_summaries(window), *carries = &window->aggregates.carries;
  size_t count = batch_of(window->step.made_capacity, summaries->words);
  Word *totals = summaries_take(summaries, arena, count), *carried = summaries_take(carries, arena, count);
  window->outcomes = window->next_outcome = ARENA_ARRAY(arena, Outcome, count);
  window->outcomes_end = window->outcomes + count;
  for (size_t i = 0; i < count; i++) {
    window->outcomes[i] = (Outcome){.row = window->step.made[i],
                                    .summary = summaries_at(summaries, totals, i),
                                    .carried = summaries_at(carries, carried, i)};
  }
}

void window_init(Window *window, const StepSetup *setup, Keeping keeping) {
  Step *step = &window->step;
  Aggregates *aggregates = &window->aggregates;
  step_makes_rows(step, setup->arena);
  aggregates_init(aggregates, setup->arena,
                  &(AggregatesSetup){plan_get(setup->plan, "agg"), step->inputs[0].schema, step->schema,
                                     setup->functions, keeping});
  window->batch_rows = batch_of(step->batch_limit, aggregates->columns.schema.words);
  columns_reserve(&aggregates->columns, setup->arena, window->batch_rows);
  init_outcomes(window, setup->arena);
  window->input_words = step->inputs[0].schema->words;
  window->keeps_rows = aggregates->kept.has_queues || aggregates->kept.is_numbered;
  window->reads_positions = aggregates->columns.position_at != 0;
  window->shown_fields = ARENA_ARRAY(setup->arena, Field, step->schema->count);
  window->max_rows = SIZE_MAX;
  window->early = plan_int(setup->plan, "early", NEVER_EARLY);
  if (window->early != NEVER_EARLY) window->final = &step->schema->fields[step->schema->count - 1];
  window->key_at = 1;
  if (plan_flag(setup->plan, "has_bounds")) {
    window->start = &step->schema->fields[0];
    window->stop = &step->schema->fields[1];
    window->key_at = window->stop->at + 1;
  }
}

void window_begin_line(Step *step, void *line) { *(WindowLine *)line = (WindowLine){.now = TIME_MIN}; }

void window_persist_line(Step *step, void *line, Archive *archive) {
  archive_i64(archive, &((WindowLine *)line)->now);
  archive_u64(archive, &((WindowLine *)line)->position);
}

// The first aggregate that reads an index.
static const Aggregate *reader_of(const Window *window, const Index *index) {
  const Aggregate *aggregate = window->aggregates.items;
  while (aggregate->index != index) aggregate++;
  return aggregate;
}

RowRoom window_room(Window *window, Arena *arena, size_t rows_each) {
  Step *step = &window->step;
  Kept *kept = &window->aggregates.kept;
  size_t keys = window->keys.table.capacity;
  if (!rows_each && kept->has_queues) {
    window->max_rows = plan_size(step->plan, "max_rows");
    step_gauge(step, "rows", &kept->count, window->max_rows);
  }
  for (size_t i = 0; i < kept->index_count && step->meter_count + OTHER_METERS < STEP_MAX_METERS; i++) {
    const Index *index = kept->indexes[i];
    if (!index->max_values) continue;
    step_gauge(step, plan_text(reader_of(window, index)->plan, "gauge"), &index->value_count, index->max_values);
  }
  if (rows_each) return (RowRoom){keys, (uint64_t)keys * rows_each, rows_each};
  return (RowRoom){keys, kept->has_queues ? window->max_rows : 0, 0};
}

void window_keep(Window *window, Arena *arena, RowRoom room, bool slides) {
  Kept *kept = &window->aggregates.kept;
  window->queues = ARENA_ARRAY(arena, BlockQueue, window->keeps_rows ? room.partitions : 1);
  if (!window->keeps_rows) return;
  kept->pool.block_rows = block_pool_best_block(room, kept->pool.row_words, 0);
  kept_reserve(kept, arena, room, slides);
}

// Taking rows --------------------------------------------------------------------------------------------------------

void window_prefetch_indexes(const Window *window, size_t count) {
  enum { ROUNDS = 2, FEW_KEYS = 16 };  // with so few keys, indexes stay cached or are too deep for two rounds
  const Columns *columns = &window->aggregates.columns;
  for (int round = 0; round < ROUNDS && window->keys.table.count > FEW_KEYS; round++) {
    for (size_t i = 0; i < count; i++) {
      KeyId id = window->keys.batch[i].id;
      const Word *coming = columns->batch + i * columns->schema.words;
      if (id)
        kept_prefetch(&window->aggregates.kept, partition_of(id), coming,
                      window->next_to_leave ? window->next_to_leave(window, id) : NULL, round);
    }
  }
}

void window_reject_unread(Window *window, size_t index, const Word *row, const Fault *fault) {
  keys_enter(&window->keys, index);
  window_line(window)->position++;
  step_reject(&window->step, 0, row, fault);
}

static void reject_for_room(Window *window, KeyId id, Arrival arrival) {
  const Kept *kept = &window->aggregates.kept;
  Fault fault;
  if (kept->count >= window->max_rows) {
    fault_set(&fault, REASON_MAX_ROWS, "no room for another row: raise `max_rows` (now %zu)", window->max_rows);
  } else {
    const Index *index = kept_full_index(kept, id ? partition_of(id) : SIZE_MAX, arrival.values, 0);
    fault_set(&fault, REASON_MAX_ROWS, "no room for another value: raise `max_values` of `%s` (now %zu)",
              reader_of(window, index)->output.name, index->max_values);
  }
  step_reject(&window->step, 0, arrival.row, &fault);
}

KeyId window_admit_slowly(Window *window, KeyId id, Arrival arrival, bool has_room) {
  Keys *keys = &window->keys;
  if (!id && (has_room || keys_are_full(keys))) {
    // A new key in a full table is either turned away, or evicts another key, whose freed rows and values may make
    // room.
    id = keys_add(keys, arrival.index, arrival.row);
    if (!id || has_room || window_has_room(window, id, arrival.values, 0)) return id;
    keys_remove(keys, id);
    id = 0;
  }
  reject_for_room(window, id, arrival);
  return 0;
}

void window_reject_time(Window *window, const Word *row) {
  Fault fault;
  fault_set(&fault, REASON_RANGE, "its window would reach beyond the times that 64 bits can hold");
  step_reject(&window->step, 0, row, &fault);
}

// Emitting -----------------------------------------------------------------------------------------------------------

// The output's schema without the results that have no value. Their cells hold zeros, which must not be shown.
static Schema shown_schema(const Window *window, const Outcome *outcome) {
  const Schema *output = window->step.schema;
  Schema shown = {.fields = window->shown_fields, .words = output->words};
  for (const Field *field = output->fields; field < output->fields + output->count; field++) {
    bool lacks_value = false;
    for (size_t i = 0; i < window->aggregates.count; i++) {
      const Aggregate *aggregate = &window->aggregates.items[i];
      lacks_value |= aggregate->output.at == field->at && (outcome->valueless & aggregate->bit) != 0;
    }
    if (!lacks_value) window->shown_fields[shown.count++] = *field;
  }
  return shown;
}

static void reject_unfit(Window *window, Outcome *outcome) {
  const Field *field = outcome->unfit;
  Fault fault;
  if (outcome->why_unfit == REASON_MISSING) {
    fault_set(&fault, REASON_MISSING, "`%s` has no value, as the edit that added it came after this window's last row",
              field->name);
  } else {
    fault_set(&fault, REASON_RANGE, "`%s` is too large for %s", field->name,
              field->type == TYPE_FLOAT ? "a float" : "64 bits: sum a `float` instead");
  }
  Schema shown = shown_schema(window, outcome);
  outcome->unfit = NULL;
  window->step.host->reject(window->step.host, &window->step, &shown, outcome->row, &fault);
}

// Hands on the first `count` outcomes, which are finished. Unfit outcomes are rejected instead, in the same order.
static void hand_on(Window *window, size_t count) {
  const Word *const *rows = (const Word *const *)window->step.made;
  Outcome *outcomes = window->next_outcome = window->outcomes;
  size_t start = 0;
  for (size_t i = 0; window->aggregates.has_unfit && i < count; i++) {
    if (!outcomes[i].unfit) continue;
    step_forward(&window->step, rows + start, i - start);
    reject_unfit(window, &outcomes[i]);
    start = i + 1;
  }
  window->aggregates.has_unfit = false;
  if (start < count) step_forward(&window->step, rows + start, count - start);
}

void window_flush(Step *step) {
  Window *window = (Window *)step;
  size_t count = (size_t)(window->next_outcome - window->outcomes);
  aggregates_finish(&window->aggregates, window->outcomes, count);
  hand_on(window, count);
}

Outcome *window_open_key(Window *window, KeyId id, int64_t time, bool is_final) {
  const KeyTable *table = &window->keys.table;
  Outcome *outcome = window->next_outcome;
  outcome->row[0].integer = time;
  words_copy(outcome->row + window->key_at, key_table_key(table, id), table->key_words);
  if (window->final) outcome->row[window->final->at].bits = is_final;
  return outcome;
}

void window_set_bounds(const Window *window, Outcome *outcome, int64_t start, int64_t stop) {
  outcome->start = outcome->row[window->start->at].integer = start;
  outcome->stop = outcome->row[window->stop->at].integer = stop;
}

bool window_evaluate(Window *window, KeptRows rows, uint64_t hidden, uint32_t own_age) {
  Outcome *outcome = window->next_outcome;
  Holding holding = {&window->aggregates.kept, rows, hidden, own_age, {0}, {0}};
  if (window->start && window->aggregates.columns.position_at) {
    holding.start = field_load(window->start, outcome->row);
    holding.stop = field_load(window->stop, outcome->row);
  }
  Fault fault;
  if (aggregates_evaluate(&window->aggregates, &holding, outcome, &fault)) return true;
  // The reject shows the whole output row, so this outcome is finished too, together with the outcomes before it.
  size_t before = (size_t)(outcome - window->outcomes);
  aggregates_finish(&window->aggregates, window->outcomes, before + 1);
  hand_on(window, before);
  outcome->unfit = NULL;
  step_reject_output(&window->step, outcome->row, &fault);
  return false;
}
