// :scan keeps a few cells of state for each key, which a function changes with every row.
//
// The function works on a copy, and a new key is added only after it has succeeded, so a failure changes nothing.
#include "step/keys.h"

typedef struct Scan {
  Step step;
  Keys keys;  // a payload is the state's cells
  Function *function;
  const Schema *state_schema;
  size_t cell_words;
  Word *initial;  // cells
  Word *state;    // a whole row, as the function wants it
} Scan;

static void init(Step *step, const StepSetup *setup) {
  Scan *scan = (Scan *)step;
  scan->function = functions_get(setup->functions, setup->plan, "fn");
  scan->state_schema = schema_from_plan(setup->arena, plan_get(setup->plan, "state"));
  scan->cell_words = scan->state_schema->words - 1;
  scan->state = ARENA_ARRAY(setup->arena, Word, scan->state_schema->words);
  scan->initial = ARENA_ARRAY(setup->arena, Word, scan->cell_words);
  memcpy(scan->initial, plan_text(setup->plan, "initial"), scan->cell_words * sizeof(Word));
  keys_init(&scan->keys, step, setup->arena, scan->cell_words * sizeof(Word));
  step_makes_rows(step, setup->arena);
}

static void emit(Scan *scan, const Word *row) {
  size_t row_words = scan->step.inputs[0].schema->words;
  Word *output = step_row(&scan->step);
  words_copy(output, row, row_words);
  words_copy(output + row_words, scan->state + 1, scan->cell_words);
  step_emit(&scan->step);
}

static void take(Scan *scan, size_t index, const Word *row) {
  Keys *keys = &scan->keys;
  keys_enter(keys, index);
  keys_expire(keys, row_time(row));
  KeyId id = keys_find(keys, index);
  if (!id && keys_are_full(keys) && !keys->evicted) {
    keys_reject(keys, row);
    return;
  }
  words_copy(scan->state + 1, id ? keys_payload(keys, id) : scan->initial, scan->cell_words);
  Argument arguments[] = {{ARGUMENT_STATE, .state = scan->state}, {ARGUMENT_ROW, .row = row}};
  Value result;
  Fault fault;
  if (!scan->function->call(scan->function, arguments, COUNT_OF(arguments), &result, &fault)) {
    step_reject(&scan->step, 0, row, &fault);
    return;
  }
  if (!id) id = keys_add(keys, index, row);
  keys_touch(keys, id, row_time(row));
  words_copy(keys_payload(keys, id), scan->state + 1, scan->cell_words);
  if (result.kind != VALUE_BOOL || result.integer) emit(scan, row);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Scan *scan = (Scan *)step;
  keys_prepare(&scan->keys, rows, count);
  for (size_t i = 0; i < count; i++) take(scan, i, rows[i]);
}

// A field of the state that is new starts from its initial value.
static void persist_state(Step *step, KeyId id, Archive *archive) {
  Scan *scan = (Scan *)step;
  scan->state[0].integer = 0;
  words_copy(scan->state + 1, archive->loading ? scan->initial : keys_payload(&scan->keys, id), scan->cell_words);
  saved_row_persist_over(scan->state_schema, scan->state, archive);
  words_copy(keys_payload(&scan->keys, id), scan->state + 1, scan->cell_words);
}

static void persist(Step *step, Archive *archive) {
  saved_schema_persist(((Scan *)step)->state_schema, archive);
  keys_persist(&((Scan *)step)->keys, archive, persist_state);
}

// Nothing in the state depends on time, so a restart of time keeps all of it.
static void restart(Step *step, size_t port) {}

const StepKind scan_step = {.name = "scan",
                            .bytes = sizeof(Scan),
                            .init = init,
                            .push = push,
                            .advance = keys_advance,
                            .persist = persist,
                            .restart = restart};
