#include "base/plan.h"

#include <stdio.h>
#include <stdlib.h>

const Plan *plan_get(const Plan *map, const char *key) {
  static const Plan absent = {.kind = PLAN_NIL, .items = &absent};  // not NULL, so that `items + count` is valid
  for (size_t i = 0; i < map->count; i++) {
    if (map->items[i].key && strcmp(map->items[i].key, key) == 0) return &map->items[i];
  }
  return &absent;
}

bool plan_has(const Plan *map, const char *key) { return plan_get(map, key)->kind != PLAN_NIL; }

bool plan_flag(const Plan *map, const char *key) {
  const Plan *value = plan_get(map, key);
  return value->kind == PLAN_BOOL && value->integer;
}

int64_t plan_int(const Plan *map, const char *key, int64_t otherwise) {
  const Plan *value = plan_get(map, key);
  return value->kind == PLAN_INTEGER ? value->integer : otherwise;
}

int64_t plan_integer(const Plan *map, const char *key) {
  const Plan *value = plan_get(map, key);
  if (value->kind == PLAN_INTEGER) return value->integer;
  fprintf(stderr, "weir: internal error: the plan has no number `%s`\n", key);
  abort();
}

size_t plan_size(const Plan *map, const char *key) { return (size_t)plan_integer(map, key); }

const char *plan_text(const Plan *map, const char *key) { return plan_get(map, key)->text.data; }

bool plan_text_is(const Plan *map, const char *key, const char *text) {
  const char *value = plan_text(map, key);
  return value && strcmp(value, text) == 0;
}

bool plan_equal(const Plan *a, const Plan *b) {
  if (a->kind != b->kind || a->integer != b->integer || a->real != b->real || a->count != b->count) return false;
  for (size_t i = 0; i < a->count; i++) {
    const Plan *x = &a->items[i], *y = &b->items[i];
    if (strcmp(x->key ? x->key : "", y->key ? y->key : "") != 0 || !plan_equal(x, y)) return false;
  }
  return bytes_equal(a->text, b->text);
}
