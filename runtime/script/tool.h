// An object from lua/weir/tools/, in a Lua state of its own: the part of a command that is easier to write in Lua. Only
// plain data passes, as plans. Legal order: open, calls, close.
#ifndef WEIR_SCRIPT_TOOL_H
#define WEIR_SCRIPT_TOOL_H

#include "base/arena.h"
#include "base/fault.h"
#include "base/plan.h"

typedef struct Tool {
  struct LuaHost *host;
  Arena arena;  // holds the last result
} Tool;

// Arguments. `key` is NULL in a list; text with no data is nil.
static inline Plan plan_of_bytes(const char *key, Bytes text) {
  return (Plan){text.data ? PLAN_TEXT : PLAN_NIL, key, .text = text};
}
static inline Plan plan_of_text(const char *key, const char *text) {
  return plan_of_bytes(key, text ? bytes_of(text) : (Bytes){0});
}
static inline Plan plan_of_int(const char *key, int64_t integer) {
  return (Plan){PLAN_INTEGER, key, .integer = integer};
}
static inline Plan plan_of_flag(const char *key, bool flag) { return (Plan){PLAN_BOOL, key, .integer = flag}; }
static inline Plan plan_of_items(const char *key, const Plan *items, size_t count) {
  return (Plan){PLAN_TABLE, key, .items = items, .count = count};
}
#define PLAN_OF(...) (&(Plan){PLAN_TABLE, .items = (Plan[]){__VA_ARGS__}, .count = COUNT_OF(((Plan[]){__VA_ARGS__}))})

// Makes the object, by `require("weir.tools." .. name).new(options)`.
bool tool_open(Tool *tool, const char *name, const Plan *options, Fault *fault);

// Calls one of its methods; `argument` may be NULL. The result lasts until the next call, and is NULL on failure.
const Plan *tool_call(Tool *tool, const char *method, const Plan *argument, Fault *fault);

// Safe on a Tool that is all zeros.
void tool_close(Tool *tool);

#endif
