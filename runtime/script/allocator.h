// The cap on a Lua state's heap.
#ifndef WEIR_SCRIPT_ALLOCATOR_H
#define WEIR_SCRIPT_ALLOCATOR_H

#include <lua.h>

#include "base/bytes.h"

typedef struct Allocator {
  size_t used, limit;
  size_t live;         // the least in use since the last collection that was forced
  bool is_collecting;  // an object was refused to force one, and Lua is about to ask again
} Allocator;

// Takes over a state that `luaL_newstate` made. The allocator must outlive it.
void allocator_install(Allocator *allocator, lua_State *lua, size_t limit);

// Collects all garbage, gives its pages back and sets a new limit. False, with the old one kept, if more is in use.
bool allocator_set_limit(Allocator *allocator, lua_State *lua, size_t limit);

#endif
