// :match finds a key's rows in sequence. The script's `steps` are called stages here, as a step is something else.
//
// A key has room for one attempt after each stage but the last. The key is held from its first attempt until its newest
// attempt is older than `within`, which is the keys' `expire`. An attempt that waits at an absent stage sets the key's
// deadline.
#include "step/keys.h"
#include "step/row/predicate.h"

// The attempt stored for a stage has passed all stages up to and including that stage.
typedef struct Attempt {
  bool is_open;
  Word kept[];  // for each stage passed, a row of the `keep` fields. The first row's time is the attempt's start
} Attempt;

typedef struct Stage {
  Predicate fits;
  size_t attempt_at;  // in the words of a key's payload
  Projection output;  // from its kept row
} Stage;

typedef struct Match {
  Step step;
  Keys keys;
  Stage *stages;
  size_t last;  // the last stage
  bool is_last_absent;
  const Schema *kept;
  Projection keep;  // from a row to its kept row
  Projection key;   // from a key to the output
  Word *last_kept;
} Match;

static Attempt *attempt_at(const Match *match, KeyId id, size_t stage) {
  return (Attempt *)((Word *)keys_payload(&match->keys, id) + match->stages[stage].attempt_at);
}

static Word *kept_of(const Match *match, Attempt *attempt, size_t stage) {
  return attempt->kept + stage * match->kept->words;
}

static int64_t end_of(const Match *match, const Attempt *attempt) {
  return time_add(row_time(attempt->kept), match->keys.expire);
}

static bool is_alive(const Match *match, KeyId id, size_t stage, int64_t now) {
  const Attempt *attempt = attempt_at(match, id, stage);
  return id && attempt->is_open && now <= end_of(match, attempt);
}

// Emits the attempt before the last stage, and `last_kept` unless that stage is absent.
static void emit(Match *match, KeyId id, const Word *key, int64_t time) {
  Word *output = step_row(&match->step);
  output[0].integer = output[1].integer = time;
  projection_apply(&match->key, key, output);
  for (size_t stage = 0; stage < match->last; stage++) {
    projection_apply(&match->stages[stage].output, kept_of(match, attempt_at(match, id, match->last - 1), stage),
                     output);
  }
  if (!match->is_last_absent) projection_apply(&match->stages[match->last].output, match->last_kept, output);
  step_emit(&match->step);
  if (id) keys_remove(&match->keys, id);
}

static void on_due(Step *step, KeyId id, int64_t time) {
  emit((Match *)step, id, key_table_key(&step->keys->table, id), time);
}

// Sets a bit for each stage that the row fits and that an attempt has reached. Rejects the row if a function fails.
static bool try_stages(Match *match, KeyId id, size_t index, const Word *row, uint64_t *fitting) {
  for (size_t stage = match->last + 1; stage--;) {
    if (stage && !is_alive(match, id, stage - 1, row_time(row))) continue;
    Predicate *predicate = &match->stages[stage].fits;
    bool fits = false;
    if (!predicate_ask(predicate, index, &fits)) {
      step_reject(&match->step, 0, row, &predicate->fault);
      return false;
    }
    *fitting |= (uint64_t)fits << stage;
    if (fits && stage == match->last && !match->is_last_absent) break;
  }
  return true;
}

// Advances the attempt that waits before `stage` with this row, or begins an attempt if `stage` is 0.
static void move_on(Match *match, KeyId id, size_t stage, const Word *row) {
  Attempt *attempt = attempt_at(match, id, stage);
  bool awaits_absence = match->is_last_absent && stage + 1 == match->last;
  if (awaits_absence && attempt->is_open) return;
  if (stage) {
    Attempt *before = attempt_at(match, id, stage - 1);
    words_copy(attempt->kept, before->kept, stage * match->kept->words);
    before->is_open = false;
  } else {
    keys_touch(&match->keys, id, row_time(row));
  }
  attempt->is_open = true;
  projection_apply(&match->keep, row, kept_of(match, attempt, stage));
  if (awaits_absence) keys_set_deadline(&match->keys, id, end_of(match, attempt));
}

static void end_awaited(Match *match, KeyId id) {
  attempt_at(match, id, match->last - 1)->is_open = false;
  keys_clear_deadline(&match->keys, id);
}

static bool has_attempts(const Match *match, KeyId id, int64_t now) {
  for (size_t stage = 0; stage < match->last; stage++) {
    if (is_alive(match, id, stage, now)) return true;
  }
  return false;
}

static void take(Match *match, size_t index, const Word *row) {
  Keys *keys = &match->keys;
  keys_enter(keys, index);
  keys_expire(keys, row_time(row));
  KeyId id = keys_find(keys, index);
  uint64_t fitting = 0;
  if (!try_stages(match, id, index, row, &fitting) || !fitting) return;
  bool fits_last = fitting >> match->last;
  if (fits_last && !match->is_last_absent) {
    projection_apply(&match->keep, row, match->last_kept);
    emit(match, id, keys->batch[index].key, row_time(row));
    return;
  }
  if (!id) id = keys_add(keys, index, row);
  if (!id) return;
  if (fits_last) end_awaited(match, id);
  for (size_t stage = match->last; stage--;) {
    if (fitting >> stage & 1) move_on(match, id, stage, row);
  }
  if (fits_last && !has_attempts(match, id, row_time(row))) keys_remove(keys, id);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Match *match = (Match *)step;
  keys_prepare(&match->keys, rows, count);
  for (size_t stage = 0; stage <= match->last; stage++) predicate_begin(&match->stages[stage].fits, rows, count);
  for (size_t i = 0; i < count; i++) take(match, i, rows[i]);
}

static void persist_attempts(Step *step, KeyId id, Archive *archive) {
  Match *match = (Match *)step;
  for (size_t stage = 0; stage < match->last; stage++) {
    Attempt *attempt = attempt_at(match, id, stage);
    archive_bool(archive, &attempt->is_open);
    for (size_t i = 0; attempt->is_open && i <= stage; i++)
      saved_row_persist(match->kept, kept_of(match, attempt, i), archive);
  }
  const Attempt *awaited = match->is_last_absent ? attempt_at(match, id, match->last - 1) : NULL;
  archive_require(archive, keys_has_deadline(&match->keys, id) == (awaited && awaited->is_open));
  if (!archive->loading || archive->failed || !keys_has_deadline(&match->keys, id)) return;
  // If `within` has been shortened, the attempt may be overdue. Its key must not expire before it is emitted.
  Keys *keys = &match->keys;
  keys_move_deadline(keys, id, end_of(match, attempt_at(match, id, match->last - 1)));
  keys->last_seen[id] = max_i64(keys->last_seen[id], time_subtract(keys->deadlines[id].time, keys->expire));
}

static void persist(Step *step, Archive *archive) {
  saved_schema_persist(((Match *)step)->kept, archive);
  keys_persist(&((Match *)step)->keys, archive, persist_attempts);
}

// Returns the words of a key's payload. The output has `at`, the key, and then the kept fields of each stage.
static size_t init_stages(Match *match, const StepSetup *setup) {
  const Plan *stages = plan_get(setup->plan, "steps");
  const Field *output = match->step.schema->fields + 1 + plan_get(setup->plan, "by")->count;
  size_t words = 0;
  match->stages = ARENA_ARRAY(setup->arena, Stage, stages->count);
  match->last = stages->count - 1;
  match->is_last_absent = plan_flag(&stages->items[match->last], "absent");
  for (size_t number = 0; number <= match->last; number++) {
    Stage *stage = &match->stages[number];
    stage->fits.function = functions_get(setup->functions, &stages->items[number], "fn");
    stage->attempt_at = words;
    if (number < match->last) words += words_for(sizeof(Attempt)) + (number + 1) * match->kept->words;
    projection_init(&stage->output, setup->arena, match->kept->count);
    for (size_t i = 0; i < match->kept->count && (number < match->last || !match->is_last_absent); i++) {
      projection_add(&stage->output, &match->kept->fields[i], output++);
    }
  }
  return words;
}

static void init(Step *step, const StepSetup *setup) {
  Match *match = (Match *)step;
  Keys *keys = &match->keys;
  match->kept = schema_from_plan(setup->arena, plan_get(setup->plan, "kept"));
  match->last_kept = ARENA_ARRAY(setup->arena, Word, match->kept->words);
  projection_init(&match->keep, setup->arena, match->kept->count);
  projection_add_time(&match->keep);
  for (const Field *field = match->kept->fields; field < match->kept->fields + match->kept->count; field++) {
    projection_add(&match->keep, schema_find(step->inputs[0].schema, field->name), field);
  }
  keys_init(keys, step, setup->arena, init_stages(match, setup) * sizeof(Word));
  keys_use_deadlines(keys, setup->arena, on_due);
  projection_init(&match->key, setup->arena, keys->field_count);
  for (size_t i = 0; i < keys->field_count; i++)
    projection_add(&match->key, &keys->fields[i], &step->schema->fields[1 + i]);
  step_makes_rows(step, setup->arena);
}

const StepKind match_step = {.name = "match",
                             .bytes = sizeof(Match),
                             .init = init,
                             .push = push,
                             .advance = keys_advance,
                             .finish = keys_reach_newest,
                             .persist = persist};
