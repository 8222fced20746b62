#include "script/tool.h"

#include <lauxlib.h>

#include "script/embedded.h"
#include "script/host.h"
#include "script/plan_reader.h"
#include "script/tool_native.h"

static const char OBJECT_KEY[] = "weir.tool";

static void push_plan(lua_State *lua, const Plan *plan) {
  luaL_checkstack(lua, 2, NULL);
  if (plan->kind == PLAN_NIL) lua_pushnil(lua);
  if (plan->kind == PLAN_BOOL) lua_pushboolean(lua, plan->integer != 0);
  if (plan->kind == PLAN_INTEGER) lua_pushinteger(lua, plan->integer);
  if (plan->kind == PLAN_REAL) lua_pushnumber(lua, plan->real);
  if (plan->kind == PLAN_TEXT) lua_pushlstring(lua, plan->text.data, plan->text.size);
  if (plan->kind == PLAN_TABLE) lua_newtable(lua);
  for (size_t i = 0; i < plan->count; i++) {
    push_plan(lua, &plan->items[i]);
    if (plan->items[i].key) {
      lua_setfield(lua, -2, plan->items[i].key);
    } else {
      lua_rawseti(lua, -2, (lua_Integer)i + 1);
    }
  }
}

typedef struct Request {
  const char *name;
  const Plan *argument;
} Request;

static int construct(lua_State *lua) {
  const Request *request = lua_touserdata(lua, 1);
  embedded_preload(lua);
  luaL_requiref(lua, "weir.tools.native", tool_native_open, false);
  lua_getglobal(lua, "require");
  lua_pushfstring(lua, "weir.tools.%s", request->name);
  lua_call(lua, 1, 1);
  lua_getfield(lua, -1, "new");
  push_plan(lua, request->argument);
  lua_call(lua, 1, 1);
  lua_setfield(lua, LUA_REGISTRYINDEX, OBJECT_KEY);
  return 0;
}

static int call_method(lua_State *lua) {
  const Request *request = lua_touserdata(lua, 1);
  lua_getfield(lua, LUA_REGISTRYINDEX, OBJECT_KEY);
  lua_getfield(lua, -1, request->name);
  lua_insert(lua, -2);
  push_plan(lua, request->argument ? request->argument : &(Plan){.kind = PLAN_NIL});
  lua_call(lua, 2, 1);
  return 1;
}

static bool protect(Tool *tool, lua_CFunction body, Request *request, int result_count, Fault *fault) {
  lua_State *lua = lua_host_state(tool->host);
  lua_pushcfunction(lua, body);
  lua_pushlightuserdata(lua, request);
  return lua_host_call(tool->host, 1, result_count, fault);
}

bool tool_open(Tool *tool, const char *name, const Plan *options, Fault *fault) {
  *tool = (Tool){.host = lua_host_create(NULL)};
  if (!tool->host) return fault_set(fault, REASON_ERROR, "not enough memory to start Lua");
  return protect(tool, construct, &(Request){name, options}, 0, fault);
}

typedef struct Result {
  Tool *tool;
  const Plan *plan;
} Result;

static void read_result(void *context) {
  Result *result = context;
  result->plan = plan_read(lua_host_state(result->tool->host), -1, &result->tool->arena);
}

const Plan *tool_call(Tool *tool, const char *method, const Plan *argument, Fault *fault) {
  if (!protect(tool, call_method, &(Request){method, argument}, 1, fault)) return NULL;
  arena_release(&tool->arena);
  Result result = {tool, NULL};
  if (arena_try(&tool->arena, read_result, &result)) fault_set(fault, REASON_ERROR, "not enough memory");
  lua_settop(lua_host_state(tool->host), 0);
  return result.plan;
}

void tool_close(Tool *tool) {
  lua_host_destroy(tool->host);
  arena_release(&tool->arena);
  tool->host = NULL;
}
