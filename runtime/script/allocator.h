// The cap on a Lua state's heap.
#ifndef WEIR_SCRIPT_ALLOCATOR_H
#define WEIR_SCRIPT_ALLOCATOR_H

#include "script/watchdog.h"

typedef struct Allocator {
  size_t used, limit;
  size_t live;  // the lowest `used` since the last forced collection
  bool is_collection_due;
  lua_State *lua;
  const Watchdog *watchdog;  // knows which coroutine runs
} Allocator;

// Takes over a state that `luaL_newstate` made. The allocator must outlive it.
void allocator_install(Allocator *allocator, lua_State *lua, const Watchdog *watchdog, size_t limit);

// Collects all garbage, gives its pages back and sets a new limit. False, with the old one kept, if more is in use.
bool allocator_set_limit(Allocator *allocator, size_t limit);

#endif
