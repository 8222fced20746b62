// Ends the loading of a script: makes callbacks of its functions, and puts its limits into force.
#include <lauxlib.h>

#include "base/clock.h"
#include "base/console.h"
#include "script/host_private.h"
#include "script/program.h"

typedef struct Binding {
  LuaHost *host;
  const Plan *limits;
  const Functions *functions;
} Binding;

static int bind_functions(lua_State *lua) {
  const Binding *binding = lua_touserdata(lua, 1);
  LuaHost *host = binding->host;
  luaL_getsubtable(lua, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  for (size_t i = 0; i < binding->functions->count; i++) {
    lua_getfield(lua, 2, "weir.functions");
    lua_getfield(lua, -1, "bindings");
    lua_geti(lua, -1, (lua_Integer)i + 1);
    programs_bind(binding->functions->items[i], lua);
    lua_settop(lua, 2);
  }
  size_t limit = clamp_to_size((uint64_t)plan_int(binding->limits, "lua_memory", 0));
  if (host->is_adopted || allocator_set_limit(&host->allocator, limit)) return 0;
  return luaL_error(lua, "the script holds %s of Lua values, but `lua_memory` in weir.limits is %s",
                    size_text(host->allocator.used).text, size_text(limit).text);
}

bool lua_host_bind(LuaHost *host, Arena *arena, const Plan *plan, Functions *functions, Fault *fault) {
  const Plan *plans = plan_get(plan, "functions"), *limits = plan_get(plan, "limits");
  // When memory runs out the arena leaves by longjmp, so it must not be used inside a call into Lua.
  *functions = (Functions){ARENA_ARRAY(arena, Function *, plans->count), plans->count};
  timeouts_init(&host->timeouts, arena, plans->count);
  for (uint32_t i = 0; i < plans->count; i++) functions->items[i] = programs_create(host, arena, &plans->items[i], i);
  if (!host_run(host, bind_functions, &(Binding){host, limits, functions}, "script", fault)) return false;
  host->pack_depth = plan_size(limits, "depth");
  watchdog_set_limit(&host->watchdog, plan_int(limits, "call", SECOND));
  host->is_bound = true;
  return true;
}
