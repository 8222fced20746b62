// A chain of callbacks: one for each program, and Lua at its end. A program changes nothing until a row is done, so the
// next in the chain can always start that row again.
#include "script/program.h"

#include <assert.h>
#include <locale.h>
#include <math.h>

#include "script/callback.h"
#include "script/host_private.h"
#include "script/parameters.h"

typedef struct Program {
  Function function;
  Function *next;
  bool is_last;  // the next is Lua
  bool fills;    // its second argument is `out`, not a row
  LuaHost *host;
  const char *where;
  uint64_t *call_count;  // of this function in this turn
  Expression expression;
  size_t group_rows;  // how many rows the next group has at most
  Parameters parameters;
  uint64_t read_at;  // the host's `ended_calls` when the parameters were read
  bool holds;        // the program is valid for the parameters as they were at `read_at`
  Word *old_state;   // a copy of a scan's state, as text that is written to the state may point into it
  size_t state_words;
} Program;

static const RowMask ALL_ROWS = ~(RowMask)0;

static bool is_c_locale(void) {
  static const int categories[] = {LC_COLLATE, LC_CTYPE, LC_NUMERIC, LC_TIME};
  for (size_t i = 0; i < COUNT_OF(categories); i++) {
    if (strcmp(setlocale(categories[i], NULL), "C") != 0) return false;
  }
  return true;
}

// Leaves the parameters on Lua's stack.
static bool push_parameters(Program *program) {
  program->read_at = program->host->ended_calls;
  program->holds = parameters_push(&program->parameters, program->host->lua, &program->expression) &&
                   (!program->expression.needs_c_locale || is_c_locale());
  return program->holds;
}

// Only Lua code can change a parameter, so they are read again only if Lua code has run.
static inline bool program_holds(Program *program) {
  LuaHost *host = program->host;
  if (program->read_at == host->ended_calls && !host->open_calls) return program->holds;
  int top = lua_gettop(host->lua);
  push_parameters(program);
  lua_settop(host->lua, top);
  return program->holds;
}

typedef struct ProtectedRun {
  Program *program;
  const Word *const *rows;
  size_t count;
  RowMask failed;
} ProtectedRun;

static int run_protected(lua_State *lua) {
  ProtectedRun *run = lua_touserdata(lua, 1);
  Expression *expression = &run->program->expression;
  expression->tables = tables_on_stack(lua);
  if (push_parameters(run->program)) run->failed = expression_run(expression, run->rows, run->count);
  return 0;
}

// Returns the rows that are left to the next callback. Looking up a text makes a Lua string, which may raise.
static inline RowMask run(Program *program, const Word *const *rows, size_t count) {
  if (!program->expression.looks_up) {
    return program_holds(program) ? expression_run(&program->expression, rows, count) : ALL_ROWS;
  }
  ProtectedRun protected = {program, rows, count, ALL_ROWS};
  Fault ignored;  // Lua meets the same failure when it runs the row
  host_run(program->host, run_protected, &protected, program->where, &ignored);
  return protected.failed;
}

// The first `computed` rows have their results in the expression. The `left` rows after them are for the next callback.
typedef struct Progress {
  size_t computed, left;
} Progress;

// The rows after one that fails are computed again, as Lua may change what they read. So while rows fail often, groups
// are kept short.
static inline Progress run_group(Program *program, const Word *const *rows, size_t count) {
  size_t tried = min_size(count, program->group_rows);
  RowMask failed = run(program, rows, tried);
  if (!program->holds) return (Progress){0, count};
  size_t computed = failed ? (size_t)__builtin_ctzll(failed) : tried;
  program->group_rows = failed ? computed + 1 : min_size(2 * program->group_rows, GROUP_ROWS);
  if (!failed) return (Progress){computed, 0};
  return (Progress){computed, program->is_last ? 1 : count - computed};
}

static size_t test(Function *self, const Word *const *rows, size_t count, bool *passed, Fault *fault) {
  Program *program = (Program *)self;
  size_t done = 0;
  while (done < count) {
    Progress progress = run_group(program, rows + done, count - done);
    *program->call_count += progress.computed;
    RowMask passes = program->expression.passes->bits;
    for (size_t i = 0; i < progress.computed; i++, passes >>= 1) passed[done++] = passes & 1;
    if (!progress.left) continue;
    size_t tested = program->next->test(program->next, rows + done, progress.left, passed + done, fault);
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
  if (found->kind == VALUE_TEXT && field->type == TYPE_STRING && found->values[index].text->size <= field->max_bytes) {
    field_set_text(field, row, *found->values[index].text);
    return true;
  }
  Value value;
  case_value(found, index, &value);
  return field_store(field, row, &value, fault);
}

// Stores one output of the first `count` rows of the group. Returns how many came before the first that does not fit.
static size_t store_column(const Case *cases, size_t count, const Field *field, Word *const *targets, Fault *fault) {
  size_t i = 0;
  if (!cases->when && cases->values && !field->optional) {  // the usual column: numbers of the field's own type
    const Slot *numbers = cases->values;
    for (size_t at = field->at;
         i < count && is_cell_as_it_is(field->type, cases->kind, (Word){.bits = numbers[i].bits}); i++) {
      targets[i][at].bits = numbers[i].bits;
    }
  }
  for (; i < count; i++) {
    if (!store_output(cases, i, field, targets[i], fault)) return i;
  }
  return count;
}

// `store_column` for all outputs. `fault` ends up with the first field of the first row that does not fit, as in Lua.
static size_t store_outputs(const Program *program, size_t count, const Field *const *fields, Word *const *targets,
                            Fault *fault) {
  const Expression *expression = &program->expression;
  if (!program->fills) return store_column(expression->result, count, fields[0], targets, fault);
  for (size_t i = 0; i < expression->change_count; i++) {
    count = store_column(expression->changes[i].cases, count, fields[i], targets, fault);
  }
  return count;
}

// Also serves `compute`, with one field.
static size_t fill(Function *self, const Word *const *rows, size_t count, const Field *const *fields,
                   Word *const *targets, Fault *fault) {
  Program *program = (Program *)self;
  Function *next = program->next;
  size_t done = 0;
  while (done < count) {
    Progress progress = run_group(program, rows + done, count - done);
    size_t stored = store_outputs(program, progress.computed, fields, targets + done, fault);
    *program->call_count += min_size(stored + 1, progress.computed);
    done += stored;
    if (stored < progress.computed) break;
    if (!progress.left) continue;
    stored = program->fills ? next->fill(next, rows + done, progress.left, fields, targets + done, fault)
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
  Program *program = (Program *)self;
  const Expression *expression = &program->expression;
  const Word *rows[EXPRESSION_ARGUMENTS] = {arguments[0].row, arguments[count - 1].row};
  if (program->old_state) {
    words_copy(program->old_state, arguments[0].state, program->state_words);
    rows[0] = program->old_state;
  }
  if (run(program, rows, 1)) {
    return program->next->call(program->next, arguments, count, result, fault);
  }
  ++*program->call_count;
  for (size_t i = 0; i < expression->change_count; i++) {
    const Change *change = &expression->changes[i];
    if (is_same_time(change, arguments[0].state)) continue;
    if (!store_output(change->cases, 0, change->field, arguments[0].state, fault)) return false;
  }
  case_value(case_for_row(expression->result, 0), 0, result);
  return true;
}

static bool pack(Function *self, const Argument *arguments, size_t count, Buffer *packed, Fault *fault) {
  Function *next = ((Program *)self)->next;
  return next->pack(next, arguments, count, packed, fault);
}

static bool changes_text(const Expression *expression) {
  for (size_t i = 0; i < expression->change_count; i++) {
    if (expression->changes[i].field->type == TYPE_STRING) return true;
  }
  return false;
}

static void init_program(Program *program, Arena *arena, const Plan *plan, const Function *in_lua, size_t count) {
  assert(count >= 1 && count <= EXPRESSION_ARGUMENTS);
  const Schema *schemas[] = {callback_schema(in_lua, 0), callback_schema(in_lua, count - 1)};
  expression_init(&program->expression, arena, plan, schemas, program->fills ? 1 : count);
  parameters_init(&program->parameters, arena, plan_get(plan, "parameters"));
  if (program->fills || !changes_text(&program->expression)) return;
  program->state_words = schemas[0]->words;
  program->old_state = ARENA_ARRAY(arena, Word, program->state_words);
}

Function *programs_create(LuaHost *host, Arena *arena, const Plan *plan, uint32_t position) {
  const Plan *programs = plan_get(plan, "programs");
  Function *in_lua = callback_create(host, arena, plan, position), *first = in_lua;
  for (size_t i = programs->count; i-- > 0;) {
    Program *program = ARENA_NEW(arena, Program);
    *program = (Program){
        .function = {test, compute, fill, call, pack}, .next = first, .is_last = first == in_lua, .host = host};
    program->where = plan_text(plan, "where");
    program->group_rows = GROUP_ROWS;
    program->fills = plan_flag(plan, "fills");
    program->call_count = &host->timeouts.call_counts[position];
    init_program(program, arena, &programs->items[i], in_lua, plan_get(plan, "arguments")->count);
    first = &program->function;
  }
  return first;
}

void programs_bind(Function *function, lua_State *lua) {
  for (size_t number = 1; function->test == test; number++) {
    parameters_bind(&((Program *)function)->parameters, lua, number);
    function = ((Program *)function)->next;
  }
  callback_bind(function, lua);
}
