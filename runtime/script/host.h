// Running users' Lua: their functions as callbacks, under the limits on memory and time.
// Legal order: create, load the script, bind, run, destroy; all on one thread. Any call may be made from within
// another.
#ifndef WEIR_SCRIPT_HOST_H
#define WEIR_SCRIPT_HOST_H

#include <lua.h>

#include "row/function.h"
#include "script/timeouts.h"

typedef struct LuaHost LuaHost;

// A new state with the standard libraries, or with `adopted` the caller's own, whose heap and libraries stay as they
// are and which `destroy` leaves open. NULL if memory runs out.
LuaHost *lua_host_create(lua_State *adopted);
void lua_host_destroy(LuaHost *host);

lua_State *lua_host_state(const LuaHost *host);

// The host of a state or of one of its coroutines; NULL if it has none.
LuaHost *lua_host_of(lua_State *lua);

// Raises the limits for loading to those that the script sets for its run, where these are higher.
void lua_host_allow(LuaHost *host, uint64_t heap_bytes, int64_t call_time);

// `lua_pcall` on the host's state, under the limits; until `bind` those are generous ones for loading. On failure the
// function and its arguments are popped, nothing is pushed, and `fault` names the script's line.
bool lua_host_call(LuaHost *host, int argument_count, int result_count, Fault *fault);

// Makes callbacks of the functions that lua/weir/functions.lua holds, which `plan.functions` describes, and puts
// `plan.limits` into force. Call within `arena_try`. Fails if the script already holds more than its heap limit.
bool lua_host_bind(LuaHost *host, Arena *arena, const Plan *plan, Functions *functions, Fault *fault);

// Starts to enforce the limit on a call's time; call it before the script loads. It needs a signal handler (SIGRTMIN),
// so the program has to ask for it. That signal can interrupt a wait once after Lua has run.
bool lua_host_start_watchdog(LuaHost *host, Fault *fault);

// Time between a pause and its resume is not charged to the call in progress, if there is one. They nest, and cost a
// few stores.
void lua_host_pause(LuaHost *host);
void lua_host_resume(LuaHost *host);

Timeouts *lua_host_timeouts(LuaHost *host);

size_t lua_host_heap_bytes(const LuaHost *host);

#endif
