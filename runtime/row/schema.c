#include "row/schema.h"

#include <math.h>

#include "row/packed.h"

static Type type_named(const char *name) {
  static const char *const names[] = {"int", "float", "bool", "string", "time", "any"};
  size_t type = 0;
  while (type + 1 < COUNT_OF(names) && strcmp(names[type], name) != 0) type++;
  return (Type)type;
}

Field field_from_plan(const Plan *field, size_t at) {
  Type type = type_named(plan_text(field, "type"));
  size_t max_bytes = plan_optional_size(field, "size");
  return (Field){.name = plan_text(field, "name"),
                 .type = type,
                 .optional = plan_flag(field, "optional"),
                 .at = at,
                 .value_words = type_has_bytes(type) ? words_for(max_bytes + sizeof(uint32_t)) : 1,
                 .max_bytes = max_bytes,
                 .unit = plan_int(field, "unit", 1)};
}

const Schema *schema_from_plan(Arena *arena, const Plan *fields) {
  Field *list = ARENA_ARRAY(arena, Field, fields->count);
  Schema *schema = ARENA_NEW(arena, Schema);
  *schema = (Schema){.fields = list, .count = fields->count, .words = 1};
  for (size_t i = 0; i < fields->count; i++) {
    list[i] = field_from_plan(&fields->items[i], schema->words);
    schema->words += field_words(&list[i]);
  }
  return schema;
}

const Schema *schema_with_order(Arena *arena, const Schema *schema) {
  Field *list = ARENA_ARRAY(arena, Field, schema->count + 1);
  Schema *wider = ARENA_NEW(arena, Schema);
  memcpy(list, schema->fields, schema->count * sizeof(Field));
  // A script's field names are valid UTF-8, so this name cannot collide with one.
  list[schema->count] =
      (Field){.name = "\xff order", .type = TYPE_INT, .at = schema->words, .value_words = 1, .unit = 1};
  *wider = (Schema){list, schema->count + 1, schema->words + 1, schema};
  return wider;
}

const Field *schema_find(const Schema *schema, const char *name) {
  for (size_t i = 0; name && i < schema->count; i++) {
    if (strcmp(schema->fields[i].name, name) == 0) return &schema->fields[i];
  }
  return NULL;
}

int cell_compare(const Field *field, const Word *a, const Word *b) {
  if (field->type == TYPE_FLOAT) return (a->real > b->real) - (a->real < b->real);
  if (!type_has_bytes(field->type)) return (a->integer > b->integer) - (a->integer < b->integer);
  return bytes_compare(cell_text(a, field->value_words), cell_text(b, field->value_words));
}

// A cell of zeros stands for a missing value, or for one that no step reads.
static bool is_valid_any(const Field *field, Bytes packed) {
  if (packed.size > field->max_bytes) return false;
  Cursor cursor = cursor_of(packed);
  return packed.size == 0 || (packed_skip(&cursor, PACKED_MAX_DEPTH) == SCAN_OK && cursor.at == cursor.end);
}

bool cell_is_valid(const Field *field, const Word *cell) {
  switch (field->type) {
    case TYPE_FLOAT:
      return isfinite(cell->real);
    case TYPE_BOOL:
      return cell->bits <= 1;
    case TYPE_STRING:
      return cell_text(cell, field->value_words).size <= field->max_bytes;
    case TYPE_ANY:
      return is_valid_any(field, cell_text(cell, field->value_words));
    default:
      return true;
  }
}
