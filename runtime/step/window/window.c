#include "step/window/window.h"

// Wide summaries are lifted in shorter batches, so that a batch stays in the cache and its memory stays small.
enum { BATCH_BYTES = 16 * 1024 };

static void init_outcomes(Window *window, Arena *arena) {
  size_t count = window->batch_rows, sample_count = window->aggregates.sample_count;
  Word *summaries = summaries_take(window_summaries(window), arena, count);
  Sample *samples = ARENA_ARRAY(arena, Sample, count * sample_count);
  window->outcomes = window->next_outcome = ARENA_ARRAY(arena, Outcome, count);
  window->outcomes_end = window->outcomes + count;
  for (size_t i = 0; i < count; i++) {
    window->outcomes[i] = (Outcome){.row = window->step.made[i],
                                    .summary = window_summary_at(window, summaries, i),
                                    .samples = samples + i * sample_count};
  }
}

void window_init(Window *window, const StepSetup *setup) {
  Step *step = &window->step;
  step_makes_rows(step, setup->arena);
  aggregates_init(&window->aggregates, setup->arena, plan_get(setup->plan, "agg"), step->inputs[0].schema, step->schema,
                  setup->functions);
  size_t summary_bytes = max_size(window_summaries(window)->words, 1) * sizeof(Word);
  window->batch_rows = min_size(min_size(step->made_capacity, CACHED_ROWS), max_size(BATCH_BYTES / summary_bytes, 1));
  window->lifted = summaries_take(window_summaries(window), setup->arena, window->batch_rows);
  init_outcomes(window, setup->arena);
  window->input_words = step->inputs[0].schema->words;
  window->key_at = 1;
  if (plan_flag(setup->plan, "has_bounds")) {
    window->start = &step->schema->fields[0];
    window->stop = &step->schema->fields[1];
    window->key_at = window->stop->at + 1;
  }
}

void window_keep_each(Window *window, Arena *arena, size_t rows) {
  size_t keys = window->keys.table.capacity;
  kept_reserve(&window->aggregates.kept, arena, (KeptRoom){keys, (uint64_t)keys * rows, rows});
}

void window_keep(Window *window, Arena *arena, size_t rows) {
  kept_reserve(&window->aggregates.kept, arena, (KeptRoom){window->keys.table.capacity, rows, 0});
}

void window_keep_max_rows(Window *window, Arena *arena) {
  Kept *kept = &window->aggregates.kept;
  window_keep(window, arena, plan_size(window->step.plan, "max_rows"));
  if (kept->is_used) step_gauge(&window->step, "rows", &kept->entries.count, kept->entries.capacity);
}

static void reject_out_of_range(Window *window, Outcome *outcome) {
  const Field *field = schema_find(window->step.schema, outcome->out_of_range);
  Fault fault;
  fault_set(&fault, REASON_RANGE, "`%s` is too large for %s", field->name,
            field->type == TYPE_FLOAT ? "a float" : "64 bits: sum a `float` instead");
  outcome->out_of_range = NULL;
  step_reject_output(&window->step, outcome->row, &fault);
}

// Hands on the first `count` outcomes, which are finished.
static void hand_on(Window *window, size_t count) {
  const Word *const *rows = (const Word *const *)window->step.made;
  Outcome *outcomes = window->next_outcome = window->outcomes;
  for (size_t start = 0, end = window->aggregates.has_overflowed ? 0 : count; start < count; start = ++end) {
    while (end < count && !outcomes[end].out_of_range) end++;
    step_forward(&window->step, rows + start, end - start);
    if (end < count) reject_out_of_range(window, &outcomes[end]);
  }
}

void window_flush(Window *window) {
  size_t count = (size_t)(window->next_outcome - window->outcomes);
  aggregates_finish(&window->aggregates, window->outcomes, count);
  hand_on(window, count);
}

KeyId window_admit_slowly(Window *window, KeyId id, size_t index, const Word *row, bool has_room) {
  // A new key in a full table is either turned away, or evicts one whose rows make room.
  if (!id && (has_room || keys_are_full(&window->keys))) return keys_add(&window->keys, index, row);
  Fault fault;
  fault_set(&fault, REASON_MAX_ROWS, "no room for another row: raise `max_rows` (now %zu)",
            plan_size(window->step.plan, "max_rows"));
  step_reject(&window->step, 0, row, &fault);
  return 0;
}

void window_reject_time(Window *window, const Word *row) {
  Fault fault;
  fault_set(&fault, REASON_RANGE, "its window would reach beyond the times that 64 bits can hold");
  step_reject(&window->step, 0, row, &fault);
}

Outcome *window_open_key(Window *window, KeyId id, int64_t time) {
  const KeyTable *table = &window->keys.table;
  Outcome *outcome = window->next_outcome;
  outcome->row[0].integer = time;
  words_copy(outcome->row + window->key_at, key_table_key(table, id), table->key_words);
  return outcome;
}

void window_set_bounds(const Window *window, Outcome *outcome, int64_t start, int64_t stop) {
  outcome->start = outcome->row[window->start->at].integer = start;
  outcome->stop = outcome->row[window->stop->at].integer = stop;
}

bool window_evaluate(Window *window, KeyId id, const Word *edge) {
  Outcome *outcome = window->next_outcome;
  Holding holding = {&window->aggregates.kept, partition_of(id), edge, window->position, {0}, {0}};
  if (window->start && holding.kept->holds_rows) {
    holding.start = field_load(window->start, outcome->row);
    holding.stop = field_load(window->stop, outcome->row);
  }
  Fault fault;
  if (aggregates_evaluate(&window->aggregates, &holding, outcome, &fault)) return true;
  // The reject shows the whole row, so it is finished with those before it.
  size_t before = (size_t)(outcome - window->outcomes);
  aggregates_finish(&window->aggregates, window->outcomes, before + 1);
  hand_on(window, before);
  outcome->out_of_range = NULL;
  step_reject_output(&window->step, outcome->row, &fault);
  return false;
}

int64_t window_newest(const Window *window) {
  const Step *step = &window->step;
  return max_i64(step->host->newest(step->host, step), step->inputs[0].watermark);
}

void window_persist(Window *window, Archive *archive, void (*persist_key)(Step *step, KeyId id, Archive *archive)) {
  archive_u64(archive, &window->position);
  keys_persist(&window->keys, archive, persist_key);
}
