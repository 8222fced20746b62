#include "script/lifted.h"

#include <assert.h>
#include <locale.h>
#include <math.h>

#include "script/callback.h"
#include "script/host_private.h"
#include "script/parameters.h"

typedef struct Lifted {
  Function function;
  Function *in_lua;
  LuaHost *host;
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

// Runs the next group. Returns how many of its rows have a result; `is_cut_short` if the row after them needs Lua.
static size_t run_group(const Lifted *lifted, const Word *const *rows, size_t count, bool *is_cut_short) {
  count = min_size(count, GROUP_ROWS);
  RowMask failed = expression_run(&lifted->expression, rows, count);
  *is_cut_short = failed != 0;
  return failed ? (size_t)__builtin_ctzll(failed) : count;
}

static size_t test(Function *self, const Word *const *rows, size_t count, bool *passed, Fault *fault) {
  Lifted *lifted = (Lifted *)self;
  Function *in_lua = lifted->in_lua;
  size_t done = 0;
  while (done < count) {
    if (!program_holds(lifted)) return done + in_lua->test(in_lua, rows + done, count - done, passed + done, fault);
    bool needs_lua = false;
    size_t end = done + run_group(lifted, rows + done, count - done, &needs_lua);
    for (RowMask passes = lifted->expression.passes->bits; done < end; passes >>= 1) passed[done++] = passes & 1;
    if (needs_lua && !in_lua->test(in_lua, rows + done, 1, passed + done, fault)) break;
    done += needs_lua;
  }
  return done;
}

// `field_store`, without the call for a value that is what its cell holds.
static inline bool store(const Field *field, Word *row, Value value, Fault *fault) {
  bool is_cell = field->type == TYPE_FLOAT ? value.kind == VALUE_REAL && isfinite(value.real)
                 : field->type == TYPE_INT ? value.kind == VALUE_INTEGER
                                           : field->type == TYPE_BOOL && value.kind == VALUE_BOOL;
  if (!is_cell) {
    Value other = value;
    return field_store(field, row, &other, fault);
  }
  row[field->at].integer = value.integer;
  field_set_present(field, row);
  return true;
}

static size_t compute(Function *self, const Word *const *rows, size_t count, const Field *field, Word *const *targets,
                      Fault *fault) {
  Lifted *lifted = (Lifted *)self;
  Function *in_lua = lifted->in_lua;
  size_t done = 0;
  while (done < count) {
    if (!program_holds(lifted)) {
      return done + in_lua->compute(in_lua, rows + done, count - done, field, targets + done, fault);
    }
    bool needs_lua = false;
    size_t computed = run_group(lifted, rows + done, count - done, &needs_lua);
    for (size_t i = 0; i < computed; i++, done++) {
      if (!store(field, targets[done], expression_output(lifted->expression.result, i), fault)) return done;
    }
    if (needs_lua && !in_lua->compute(in_lua, rows + done, 1, field, targets + done, fault)) break;
    done += needs_lua;
  }
  return done;
}

static bool call(Function *self, const Argument *arguments, size_t count, Value *result, Fault *fault) {
  Lifted *lifted = (Lifted *)self;
  const Expression *expression = &lifted->expression;
  const Word *rows[EXPRESSION_ARGUMENTS] = {arguments[0].row, arguments[count - 1].row};
  if (lifted->old_state) {
    words_copy(lifted->old_state + 1, arguments[0].state + 1, lifted->state_words - 1);
    rows[0] = lifted->old_state;
  }
  if (!program_holds(lifted) || expression_run_one(expression, rows)) {
    return lifted->in_lua->call(lifted->in_lua, arguments, count, result, fault);
  }
  for (size_t i = 0; i < expression->change_count; i++) {
    const Change *change = &expression->changes[i];
    if (!store(change->field, arguments[0].state, expression_output(change->cases, 0), fault)) return false;
  }
  *result = expression_output(expression->result, 0);
  return true;
}

static bool pack(Function *self, const Argument *arguments, size_t count, Buffer *packed, Fault *fault) {
  Function *in_lua = ((Lifted *)self)->in_lua;
  return in_lua->pack(in_lua, arguments, count, packed, fault);
}

static bool changes_text(const Expression *expression) {
  for (size_t i = 0; i < expression->change_count; i++) {
    if (expression->changes[i].field->type == TYPE_STRING) return true;
  }
  return false;
}

Function *lifted_create(LuaHost *host, Arena *arena, const Plan *plan) {
  const Plan *program = plan_get(plan, "program");
  size_t count = plan_get(plan, "arguments")->count;
  assert(count >= 1 && count <= EXPRESSION_ARGUMENTS);
  Lifted *lifted = ARENA_NEW(arena, Lifted);
  *lifted =
      (Lifted){.function = {test, compute, call, pack}, .in_lua = callback_create(host, arena, plan), .host = host};
  const Schema *schemas[] = {callback_schema(lifted->in_lua, 0), callback_schema(lifted->in_lua, count - 1)};
  expression_init(&lifted->expression, arena, program, schemas, count);
  parameters_init(&lifted->parameters, arena, plan_get(program, "parameters"));
  if (changes_text(&lifted->expression)) {
    lifted->state_words = schemas[0]->words;
    lifted->old_state = ARENA_ARRAY(arena, Word, lifted->state_words);
  }
  return &lifted->function;
}

void lifted_bind(Function *function, lua_State *lua) {
  Lifted *lifted = (Lifted *)function;
  callback_bind(lifted->in_lua, lua);
  parameters_bind(&lifted->parameters, lua);
}
