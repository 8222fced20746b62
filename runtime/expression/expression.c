// Builds an expression from its plan.
#include <assert.h>

#include "expression/operations.h"
#include "expression/routine.h"

// The scratch is sized for the text that a group is likely to make. A row whose text does not fit is run in Lua.
// LIKELY_TEXT_BYTES is the assumed length of a parameter's text, and the length that a routine is assumed to add to its
// operands.
enum { LIKELY_TEXT_BYTES = 64, MOST_SCRATCH_BYTES = 64 * 1024 };

#define AS_NAME(name, ...) #name,

static Operation operation_named(const char *name) {
  static const char *const names[] = {ALL_OPERATIONS(AS_NAME)};
  size_t operation = 0;
  while (operation < COUNT_OF(names) && strcmp(names[operation], name) != 0) operation++;
  return (Operation)operation;
}

// NULL for position 0.
static const Slot *slots_at(const Expression *expression, size_t position) {
  return position ? expression->terms[position - 1].out : NULL;
}

void expression_set(Expression *expression, size_t position, const Value *value) {
  Term *term = &expression->terms[position - 1];
  Slot slot = {.bits = 0};
  if (value->kind == VALUE_TEXT) {
    *term->texts = value->text;
    slot.text = term->texts;
  } else {
    slot.integer = value->kind == VALUE_BOOL ? -value->integer : value->integer;
  }
  if (slot.bits == term->out->bits) return;
  for (size_t i = 0; i < expression->group_rows; i++) term->out[i] = slot;
}

static Value constant_value(const Plan *constant) {
  if (constant->kind == PLAN_TEXT) return (Value){VALUE_TEXT, .text = constant->text};
  if (constant->kind == PLAN_REAL) return (Value){VALUE_REAL, .real = constant->real};
  return (Value){constant->kind == PLAN_BOOL ? VALUE_BOOL : VALUE_INTEGER, .integer = constant->integer};
}

// Makes each slot point to a text of its own.
static Bytes *give_texts(const Expression *expression, Arena *arena, Slot *slots) {
  Bytes *texts = ARENA_ARRAY(arena, Bytes, expression->group_rows);
  for (size_t i = 0; i < expression->group_rows; i++) slots[i].text = &texts[i];
  return texts;
}

static void init_load(const Expression *expression, Term *term, Arena *arena, const Plan *plan,
                      const Schema *const *schemas) {
  term->argument = plan_size(plan, "argument") - 1;
  const Field *field = schema_find(schemas[term->argument], plan_text(plan, "field"));
  term->words = field->value_words;
  term->at = field->at + (term->operation == OPERATION_load_missing ? field->value_words : 0);
  if (term->operation != OPERATION_load_text) return;
  term->texts = give_texts(expression, arena, term->out);
  term->likely_bytes = field->max_bytes;
}

static const RoutineKind *routine_named(const char *name) {
  const RoutineKind *const lists[] = {text_routines, number_routines, lookup_routines};
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    for (const RoutineKind *kind = lists[i]; kind->name; kind++) {
      if (strcmp(kind->name, name) == 0) return kind;
    }
  }
  return NULL;
}

// The first operand is the condition. `outputs` has a letter for each output: `t` for a text, `n` for a number.
static void init_routine(Expression *expression, Term *term, Arena *arena, const Plan *plan) {
  const RoutineKind *kind = routine_named(plan_text(plan, "name"));
  assert(kind);
  const Plan *operands = plan_get(plan, "operands");
  Bytes outputs = plan_get(plan, "outputs")->text;
  Routine *routine = term->routine = ARENA_NEW(arena, Routine);
  *routine = (Routine){.body = kind->body,
                       .expression = expression,
                       .when = term->operands[0],
                       .operands = ARENA_ARRAY(arena, const Slot *, operands->count - 1),
                       .operand_count = operands->count - 1,
                       .outputs = ARENA_ARRAY(arena, Output, outputs.size),
                       .output_count = outputs.size};
  for (size_t i = 1; i < operands->count; i++)
    routine->operands[i - 1] = slots_at(expression, (size_t)operands->items[i].integer);
  for (size_t i = 0; i < outputs.size; i++) {
    Output *output = &routine->outputs[i];
    output->slots = ARENA_ARRAY(arena, Slot, expression->group_rows);
    if (outputs.data[i] == 't') output->texts = give_texts(expression, arena, output->slots);
  }
  if (kind->init) kind->init(routine, arena, plan_get(plan, "options"));
  term->likely_bytes += LIKELY_TEXT_BYTES;
  if (kind->makes_text) expression->scratch.capacity += term->likely_bytes;
  expression->needs_c_locale |= kind->needs_c_locale;
}

static void init_constant_or_parameter(Expression *expression, Arena *arena, const Plan *plan, size_t position) {
  assert(plan_text_is(plan, "op", "constant") || plan_text_is(plan, "op", "parameter"));
  Term *term = &expression->terms[position - 1];
  const Plan *constant = plan_get(plan, "value");
  term->texts = ARENA_NEW(arena, Bytes);
  term->likely_bytes = constant->kind == PLAN_NIL ? LIKELY_TEXT_BYTES : constant->text.size;
  Value value = constant_value(constant);
  expression_set(expression, position, &value);
}

static void link_operands(const Expression *expression, Term *term, const Plan *operands) {
  for (size_t i = 0; i < operands->count; i++) {
    const Term *operand = &expression->terms[operands->items[i].integer - 1];
    term->likely_bytes = min_size(term->likely_bytes + operand->likely_bytes, MOST_SCRATCH_BYTES);
    if (i < COUNT_OF(term->operands)) term->operands[i] = operand->out;
  }
  if (operands->count == 1) term->operands[1] = term->operands[0];  // every formula reads two operands
}

static void add_term(Expression *expression, Arena *arena, const Plan *plan, const Schema *const *schemas,
                     size_t position) {
  Term *term = &expression->terms[position - 1];
  const Plan *operands = plan_get(plan, "operands");
  term->operation = operation_named(plan_text(plan, "op"));
  link_operands(expression, term, operands);
  if (plan_text_is(plan, "op", "output")) {
    term->out = expression->terms[operands->items[0].integer - 1].routine->outputs[plan_size(plan, "number") - 1].slots;
    return;
  }
  if (term->operation != OPERATION_routine) term->out = ARENA_ARRAY(arena, Slot, expression->group_rows);
  if (term->operation == OPERATION_NONE) {
    init_constant_or_parameter(expression, arena, plan, position);
    return;
  }
  if (term->operation == OPERATION_routine) init_routine(expression, term, arena, plan);
  if (plan_has(plan, "field")) init_load(expression, term, arena, plan, schemas);
  expression->needs_c_locale |= term->operation == OPERATION_order_text;
  expression->computed[expression->computed_count++] = *term;
}

Case case_of_kind(const char *name) {
  static const struct {
    const char *name;
    ValueKind kind;
  } kinds[] = {{"integer", VALUE_INTEGER},
               {"float", VALUE_REAL},
               {"string", VALUE_TEXT},
               {"nil", VALUE_MISSING},
               {"object", VALUE_OTHER}};
  for (size_t i = 0; i < COUNT_OF(kinds); i++) {
    if (strcmp(kinds[i].name, name) == 0) return (Case){.kind = kinds[i].kind};
  }
  return (Case){.kind = VALUE_BOOL, .is_true = strcmp(name, "true") == 0};
}

static const Case *cases_from_plan(const Expression *expression, Arena *arena, const Plan *plans) {
  Case *cases = ARENA_ARRAY(arena, Case, plans->count);
  for (size_t i = 0; i < plans->count; i++) {
    const Plan *plan = &plans->items[i];
    cases[i] = case_of_kind(plan_text(plan, "kind"));
    cases[i].when = slots_at(expression, plan_optional_size(plan, "when"));
    cases[i].values = slots_at(expression, plan_optional_size(plan, "term"));
  }
  return cases;
}

static void init_changes(Expression *expression, Arena *arena, const Plan *plans, const Schema *written) {
  Change *changes = ARENA_ARRAY(arena, Change, plans->count);
  for (size_t i = 0; i < plans->count; i++) {
    changes[i] = (Change){&written->fields[plan_size(&plans->items[i], "position") - 1],
                          cases_from_plan(expression, arena, plan_get(&plans->items[i], "cases"))};
  }
  expression->changes = changes;
  expression->change_count = plans->count;
}

void expression_init(Expression *expression, Arena *arena, const Plan *program, const Schema *const *schemas,
                     size_t argument_count) {
  const Plan *terms = plan_get(program, "terms");
  *expression = (Expression){.terms = ARENA_ARRAY(arena, Term, terms->count),
                             .computed = ARENA_ARRAY(arena, Term, terms->count),
                             .group_rows = argument_count == 1 ? GROUP_ROWS : 1};
  for (size_t i = 0; i < terms->count; i++) add_term(expression, arena, &terms->items[i], schemas, i + 1);
  size_t row_bytes = expression->scratch.capacity;  // so far, the sum of the routines' likely bytes for one row
  if (row_bytes)
    expression->scratch = arena_buffer(arena, min_size(row_bytes * expression->group_rows, MOST_SCRATCH_BYTES));
  expression->fails = slots_at(expression, plan_size(program, "fails"));
  expression->passes = slots_at(expression, plan_size(program, "passes"));
  expression->result = cases_from_plan(expression, arena, plan_get(program, "result"));
  size_t written = plan_optional_size(program, "written_argument");
  if (written) init_changes(expression, arena, plan_get(program, "changes"), schemas[written - 1]);
}
