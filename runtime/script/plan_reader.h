#ifndef WEIR_SCRIPT_PLAN_READER_H
#define WEIR_SCRIPT_PLAN_READER_H

#include <lua.h>

#include "base/arena.h"
#include "base/plan.h"

// Copies the plain data at `index`; anything else, such as a function, becomes nil. A table with a first item is a
// list, and any other a map of its string keys. Never raises. Call within `arena_try`.
const Plan *plan_read(lua_State *lua, int index, Arena *arena);

#endif
