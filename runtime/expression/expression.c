// Builds an expression from its plan.
#include <assert.h>

#include "expression/operations.h"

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

static void init_load(Term *term, Arena *arena, const Plan *plan, const Schema *const *schemas, size_t group_rows) {
  term->argument = plan_size(plan, "argument") - 1;
  const Field *field = schema_find(schemas[term->argument], plan_text(plan, "field"));
  term->words = field->value_words;
  term->at = field->at + (term->operation == OPERATION_load_missing ? field->value_words : 0);
  if (term->operation != OPERATION_load_text) return;
  term->texts = ARENA_ARRAY(arena, Bytes, group_rows);
  for (size_t i = 0; i < group_rows; i++) term->out[i].text = &term->texts[i];
}

static void add_term(Expression *expression, Arena *arena, const Plan *plan, const Schema *const *schemas,
                     size_t position) {
  Term *term = &expression->terms[position - 1];
  term->operation = operation_named(plan_text(plan, "op"));
  term->out = ARENA_ARRAY(arena, Slot, expression->group_rows);
  if (term->operation == OPERATION_NONE) {
    assert(plan_text_is(plan, "op", "constant") || plan_text_is(plan, "op", "parameter"));
    term->texts = ARENA_NEW(arena, Bytes);
    Value value = constant_value(plan_get(plan, "value"));
    expression_set(expression, position, &value);
    return;
  }
  const Plan *operands = plan_get(plan, "operands");
  for (size_t i = 0; operands->count && i < COUNT_OF(term->operands); i++) {
    term->operands[i] = slots_at(expression, (size_t)operands->items[i < operands->count ? i : 0].integer);
  }
  if (plan_has(plan, "field")) init_load(term, arena, plan, schemas, expression->group_rows);
  expression->orders_text |= term->operation == OPERATION_order_text;
  expression->steps[expression->step_count++] = *term;
}

static ValueKind kind_of(const Plan *plan) {
  if (plan_text_is(plan, "kind", "integer")) return VALUE_INTEGER;
  if (plan_text_is(plan, "kind", "float")) return VALUE_REAL;
  if (plan_text_is(plan, "kind", "string")) return VALUE_TEXT;
  return plan_text_is(plan, "kind", "nil") ? VALUE_MISSING : VALUE_BOOL;
}

static const Case *cases_from_plan(const Expression *expression, Arena *arena, const Plan *plans) {
  Case *cases = ARENA_ARRAY(arena, Case, plans->count);
  for (size_t i = 0; i < plans->count; i++) {
    const Plan *plan = &plans->items[i];
    cases[i] = (Case){slots_at(expression, plan_size(plan, "when")), slots_at(expression, plan_size(plan, "term")),
                      kind_of(plan), plan_text_is(plan, "kind", "true")};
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
                             .steps = ARENA_ARRAY(arena, Term, terms->count),
                             .group_rows = argument_count == 1 ? GROUP_ROWS : 1};
  for (size_t i = 0; i < terms->count; i++) add_term(expression, arena, &terms->items[i], schemas, i + 1);
  expression->fails = slots_at(expression, plan_size(program, "fails"));
  expression->passes = slots_at(expression, plan_size(program, "passes"));
  expression->result = cases_from_plan(expression, arena, plan_get(program, "result"));
  size_t written = plan_size(program, "written_argument");
  if (written) init_changes(expression, arena, plan_get(program, "changes"), schemas[written - 1]);
}
