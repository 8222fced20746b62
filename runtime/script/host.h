// Running users' Lua: their functions as callbacks, under the limits on memory and time.
// Legal order: create, load the script, bind, run, destroy.
#ifndef WEIR_SCRIPT_HOST_H
#define WEIR_SCRIPT_HOST_H

#include <lua.h>

#include "base/console.h"
#include "row/function.h"

typedef struct LuaHost LuaHost;

// A new state with the standard libraries, or with `adopted` the caller's own, which `destroy` leaves open.
// NULL if memory runs out.
LuaHost *lua_host_create(lua_State *adopted, const Console *console);
void lua_host_destroy(LuaHost *host);

lua_State *lua_host_state(const LuaHost *host);

// Makes callbacks of the functions that lua/weir/functions.lua holds, which `plan.functions` describes, and puts
// `plan.limits` into force. Call within `arena_try`. Fails if the script already holds more than its heap limit.
bool lua_host_bind(LuaHost *host, Arena *arena, const Plan *plan, Functions *functions, Fault *fault);

// Starts to enforce the limit on one call. It needs a signal handler, so the program has to ask for it.
bool lua_host_start_watchdog(LuaHost *host, Fault *fault);

size_t lua_host_heap_bytes(const LuaHost *host);

#endif
