// What a script declared, as a tree of plain values. The Lua side has checked it and filled in the defaults, so
// readers need not. It lives as long as its pipeline.
#ifndef WEIR_BASE_PLAN_H
#define WEIR_BASE_PLAN_H

#include "base/bytes.h"

typedef enum PlanKind { PLAN_NIL, PLAN_BOOL, PLAN_INTEGER, PLAN_REAL, PLAN_TEXT, PLAN_TABLE } PlanKind;

typedef struct Plan {
  PlanKind kind;
  const char *key;  // its name in a map; NULL in a list
  int64_t integer;  // also a boolean
  double real;
  Bytes text;                // followed by a terminator
  const struct Plan *items;  // a list's in order, a map's by key
  size_t count;
} Plan;

// Never returns NULL: an absent key gives a PLAN_NIL with no items.
const Plan *plan_get(const Plan *map, const char *key);

bool plan_has(const Plan *map, const char *key);
bool plan_flag(const Plan *map, const char *key);
int64_t plan_int(const Plan *map, const char *key, int64_t otherwise);

// These two are for keys that the Lua side always sets. An absent key is a bug in weir: they print its name and abort.
int64_t plan_integer(const Plan *map, const char *key);
size_t plan_size(const Plan *map, const char *key);

// For a count or a size that a script may leave out, where that means 0.
static inline size_t plan_optional_size(const Plan *map, const char *key) { return (size_t)plan_int(map, key, 0); }

// NULL if absent.
const char *plan_text(const Plan *map, const char *key);

bool plan_text_is(const Plan *map, const char *key, const char *text);

bool plan_equal(const Plan *a, const Plan *b);

#endif
