#include "codec/read/record.h"

const Field as_written = {.name = "a value", .type = TYPE_STRING, .optional = true};

static bool is_same_number(int64_t integer, double real) {
  return real >= -0x1p63 && real < 0x1p63 && (int64_t)real == integer && (double)integer == real;
}

static bool is_same(const Value *value, const Plan *item) {
  switch (item->kind) {
    case PLAN_TEXT:
      return value->kind == VALUE_TEXT && bytes_equal(value->text, item->text);
    case PLAN_BOOL:
      return value->kind == VALUE_BOOL && value->integer == item->integer;
    case PLAN_INTEGER:
      if (value->kind == VALUE_REAL) return is_same_number(item->integer, value->real);
      return value->kind == VALUE_INTEGER && value->integer == item->integer;
    default:
      if (value->kind == VALUE_INTEGER) return is_same_number(value->integer, item->real);
      return value->kind == VALUE_REAL && value->real == item->real;
  }
}

bool value_is_listed(const Value *value, const Plan *list) {
  for (size_t i = 0; i < list->count; i++) {
    if (is_same(value, &list->items[i])) return true;
  }
  return false;
}
