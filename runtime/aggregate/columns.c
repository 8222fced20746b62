#include "aggregate/columns.h"

#include <assert.h>

static Field add_column(Columns *columns, Field column) {
  column.at = columns->schema.words;
  columns->schema.words += field_words(&column);
  return columns->fields[columns->schema.count++] = column;
}

void columns_init(Columns *columns, Arena *arena, const Schema *input, size_t max_conditions) {
  *columns = (Columns){.input = input,
                       .fields = ARENA_ARRAY(arena, Field, input->count + 2 + max_conditions),
                       .conditions = ARENA_ARRAY(arena, Condition, max_conditions),
                       .copied_from = ARENA_ARRAY(arena, size_t, input->words),
                       .copied_to = ARENA_ARRAY(arena, size_t, input->words),
                       .copied_count = 1};  // the time, from word 0 to word 0
  columns->schema.fields = columns->fields;
  add_column(columns, (Field){.name = TIME_COLUMN, .type = TYPE_TIME, .value_words = 1});
}

void columns_add_whole_row(Columns *columns) {
  assert(columns->schema.count == 1 && "a function reads the row by the input's layout");
  for (size_t i = 0; i < columns->input->count; i++) columns_add_field(columns, columns->input->fields[i].name);
  columns->position_at = add_column(columns, (Field){.name = POSITION_COLUMN, .type = TYPE_INT, .value_words = 1}).at;
}

Field columns_add_field(Columns *columns, const char *name) {
  if (!name) return (Field){0};
  const Field *known = schema_find(&columns->schema, name), *in_input = schema_find(columns->input, name);
  if (known) return *known;
  Field column = add_column(columns, *in_input);
  for (size_t i = 0; i < field_words(&column); i++, columns->copied_count++) {
    columns->copied_from[columns->copied_count] = in_input->at + i;
    columns->copied_to[columns->copied_count] = column.at + i;
  }
  return column;
}

Field columns_add_condition(Columns *columns, Function *function, const Plan *plan) {
  const char *name = plan_text(plan, "column");
  const Field *known = schema_find(&columns->schema, name);
  if (known) return *known;
  Field column = add_column(columns, (Field){.name = name, .type = TYPE_BOOL, .value_words = 1});
  columns->conditions[columns->condition_count++] = (Condition){function, plan, column};
  return column;
}

void columns_reserve(Columns *columns, Arena *arena, size_t batch_rows) {
  assert(batch_rows <= BATCH_ROWS);
  columns->batch = arena_take(arena, batch_rows, columns->schema.words * sizeof(Word));
}

size_t columns_read(const Columns *columns, const Word *const *rows, size_t count, Fault *fault) {
  const size_t words = columns->schema.words;
  for (size_t c = 0; c < columns->condition_count && count; c++) {
    const Condition *condition = &columns->conditions[c];
    bool passed[BATCH_ROWS];
    count = condition->function->test(condition->function, rows, count, passed, fault);
    Word *to = columns->batch + condition->column.at;
    for (size_t i = 0; i < count; i++, to += words) to->bits = !passed[i];
  }
  for (size_t c = 0; c < columns->copied_count; c++) {
    const size_t from = columns->copied_from[c];
    Word *to = columns->batch + columns->copied_to[c];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, to += words) *to = rows[i][from];
  }
  return count;
}
