// A chain of callbacks: one for each program, and Lua at its end. Programs change nothing until a row is done, so the
// next in the chain can always start that row again.
#include "script/lifted.h"

#include <assert.h>
#include <locale.h>
#include <math.h>

#include "script/callback.h"
#include "script/host_private.h"
#include "script/parameters.h"

typedef struct Lifted {
  Function function;
  Function *next;
  bool is_last;  // the next is Lua
  bool fills;    // its second argument is `out`, not a row
  LuaHost *host;
  uint64_t *call_count;  // of this function in this turn
  Expression expression;
  Parameters parameters;
  uint64_t read_at;  // the host's `ended_calls` when the parameters were read
  bool holds;        // for the parameters as they were then
  Word *old_state;   // text that is written to a state may come from that state
  size_t state_words;
} Lifted;

static void read_parameters(Lifted *lifted) {
  lifted->read_at = lifted->host->ended_calls;
  lifted->holds = parameters_read(&lifted->parameters, lifted->host->lua, &lifted->expression) &&
                  (!lifted->expression.orders_text || strcmp(setlocale(LC_COLLATE, NULL), "C") == 0);
}

static inline bool program_holds(Lifted *lifted) {
  if (lifted->read_at != lifted->host->ended_calls || lifted->host->open_calls) read_parameters(lifted);
  return lifted->holds;
}

// The first `computed` rows have their results in the expression. The `left` rows after them are for the next callback.
typedef struct Progress {
  size_t computed, left;
} Progress;

static inline Progress run_group(Lifted *lifted, const Word *const *rows, size_t count) {
  if (!program_holds(lifted)) return (Progress){0, count};
  RowMask failed = expression_run(&lifted->expression, rows, min_size(count, GROUP_ROWS));
  size_t computed = failed ? (size_t)__builtin_ctzll(failed) : min_size(count, GROUP_ROWS);
  if (!failed) return (Progress){computed, 0};
  return (Progress){computed, lifted->is_last ? 1 : count - computed};
}

static size_t test(Function *self, const Word *const *rows, size_t count, bool *passed, Fault *fault) {
  Lifted *lifted = (Lifted *)self;
  size_t done = 0;
  while (done < count) {
    Progress progress = run_group(lifted, rows + done, count - done);
    *lifted->call_count += progress.computed;
    RowMask passes = lifted->expression.passes->bits;
    for (size_t i = 0; i < progress.computed; i++, passes >>= 1) passed[done++] = passes & 1;
    if (!progress.left) continue;
    size_t tested = lifted->next->test(lifted->next, rows + done, progress.left, passed + done, fault);
    done += tested;
    if (tested < progress.left) break;
  }
  return done;
}

static bool is_cell_as_it_is(Type type, ValueKind kind, Word word) {
  if (kind == VALUE_REAL) return type == TYPE_FLOAT && isfinite(word.real);
  return (kind == VALUE_INTEGER && type == TYPE_INT) || (kind == VALUE_BOOL && type == TYPE_BOOL);
}

static inline bool store_output(const Case *cases, size_t index, const Field *field, Word *row, Fault *fault) {
  const Case *found = case_for_row(cases, index);
  Word word = {.integer = case_word(found, index)};
  if (is_cell_as_it_is(field->type, found->kind, word)) {
    row[field->at] = word;
    field_set_present(field, row);
    return true;
  }
  Value value;
  case_value(found, index, &value);
  return field_store(field, row, &value, fault);
}

// Stores one output of the first `count` rows of the group. Returns how many came before the first that does not fit.
static size_t store_column(const Case *cases, size_t count, const Field *field, Word *const *targets, Fault *fault) {
  for (size_t i = 0; i < count; i++) {
    if (!store_output(cases, i, field, targets[i], fault)) return i;
  }
  return count;
}

// The same for all outputs. `fault` ends up with the first field of the first row that does not fit, as in Lua.
static size_t store_outputs(const Lifted *lifted, size_t count, const Field *const *fields, Word *const *targets,
                            Fault *fault) {
  const Expression *expression = &lifted->expression;
  if (!lifted->fills) return store_column(expression->result, count, fields[0], targets, fault);
  for (size_t i = 0; i < expression->change_count; i++) {
    count = store_column(expression->changes[i].cases, count, fields[i], targets, fault);
  }
  return count;
}

// Also serves `compute`, with one field.
static size_t fill(Function *self, const Word *const *rows, size_t count, const Field *const *fields,
                   Word *const *targets, Fault *fault) {
  Lifted *lifted = (Lifted *)self;
  Function *next = lifted->next;
  size_t done = 0;
  while (done < count) {
    Progress progress = run_group(lifted, rows + done, count - done);
    size_t stored = store_outputs(lifted, progress.computed, fields, targets + done, fault);
    *lifted->call_count += min_size(stored + 1, progress.computed);
    done += stored;
    if (stored < progress.computed) break;
    if (!progress.left) continue;
    stored = lifted->fills ? next->fill(next, rows + done, progress.left, fields, targets + done, fault)
                           : next->compute(next, rows + done, progress.left, fields[0], targets + done, fault);
    done += stored;
    if (stored < progress.left) break;
  }
  return done;
}

static size_t compute(Function *self, const Word *const *rows, size_t count, const Field *field, Word *const *targets,
                      Fault *fault) {
  return fill(self, rows, count, &field, targets, fault);
}

static inline bool is_same_time(const Change *change, const Word *state) {
  if (change->field->type != TYPE_TIME) return false;
  Value value;
  case_value(case_for_row(change->cases, 0), 0, &value);
  return field_reads_as(change->field, state, &value);
}

static bool call(Function *self, const Argument *arguments, size_t count, Value *result, Fault *fault) {
  Lifted *lifted = (Lifted *)self;
  const Expression *expression = &lifted->expression;
  const Word *rows[EXPRESSION_ARGUMENTS] = {arguments[0].row, arguments[count - 1].row};
  if (lifted->old_state) {
    words_copy(lifted->old_state, arguments[0].state, lifted->state_words);
    rows[0] = lifted->old_state;
  }
  if (!program_holds(lifted) || expression_run_one(expression, rows)) {
    return lifted->next->call(lifted->next, arguments, count, result, fault);
  }
  ++*lifted->call_count;
  for (size_t i = 0; i < expression->change_count; i++) {
    const Change *change = &expression->changes[i];
    if (is_same_time(change, arguments[0].state)) continue;
    if (!store_output(change->cases, 0, change->field, arguments[0].state, fault)) return false;
  }
  case_value(case_for_row(expression->result, 0), 0, result);
  return true;
}

static bool pack(Function *self, const Argument *arguments, size_t count, Buffer *packed, Fault *fault) {
  Function *next = ((Lifted *)self)->next;
  return next->pack(next, arguments, count, packed, fault);
}

static bool changes_text(const Expression *expression) {
  for (size_t i = 0; i < expression->change_count; i++) {
    if (expression->changes[i].field->type == TYPE_STRING) return true;
  }
  return false;
}

static void init_program(Lifted *lifted, Arena *arena, const Plan *program, const Function *in_lua, size_t count) {
  assert(count >= 1 && count <= EXPRESSION_ARGUMENTS);
  const Schema *schemas[] = {callback_schema(in_lua, 0), callback_schema(in_lua, count - 1)};
  expression_init(&lifted->expression, arena, program, schemas, lifted->fills ? 1 : count);
  parameters_init(&lifted->parameters, arena, plan_get(program, "parameters"));
  if (lifted->fills || !changes_text(&lifted->expression)) return;
  lifted->state_words = schemas[0]->words;
  lifted->old_state = ARENA_ARRAY(arena, Word, lifted->state_words);
}

Function *lifted_create(LuaHost *host, Arena *arena, const Plan *plan, uint32_t position) {
  const Plan *programs = plan_get(plan, "programs");
  Function *in_lua = callback_create(host, arena, plan, position), *first = in_lua;
  for (size_t i = programs->count; i-- > 0;) {
    Lifted *lifted = ARENA_NEW(arena, Lifted);
    *lifted = (Lifted){
        .function = {test, compute, fill, call, pack}, .next = first, .is_last = first == in_lua, .host = host};
    lifted->fills = plan_flag(plan, "fills");
    lifted->call_count = &host->timeouts.call_counts[position];
    init_program(lifted, arena, &programs->items[i], in_lua, plan_get(plan, "arguments")->count);
    first = &lifted->function;
  }
  return first;
}

void lifted_bind(Function *function, lua_State *lua) {
  for (size_t number = 1; function->test == test; number++) {
    parameters_bind(&((Lifted *)function)->parameters, lua, number);
    function = ((Lifted *)function)->next;
  }
  callback_bind(function, lua);
}
