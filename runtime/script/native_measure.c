#include <lauxlib.h>

#include "input/measure.h"
#include "script/host.h"
#include "script/native.h"
#include "script/plan_reader.h"

typedef struct Trial {
  lua_State *lua;
  Arena arena;
  Surroundings around;
  Engine engine;
  bool is_built;
  Fault fault;
} Trial;

// Console messages are dropped here, as the real run reads the table again and prints them then.
static void say_nothing(void *context, const char *line) {}

static void build(void *context) {
  Trial *trial = context;
  trial->around = (Surroundings){.console = {.write = say_nothing}, .transports = transports_create(&trial->arena, -1)};
  const Plan *plan = plan_read(trial->lua, 1, &trial->arena);
  trial->is_built = engine_create(&trial->engine, &trial->arena, plan, &(Functions){0}, &trial->around, &trial->fault);
}

static int release(lua_State *lua) {
  Trial *trial = lua_touserdata(lua, 1);
  engine_close(&trial->engine);
  if (trial->around.transports) transports_close(trial->around.transports);
  arena_release(&trial->arena);
  return 0;
}

static Trial *push_trial(lua_State *lua) {
  Trial *trial = lua_newuserdatauv(lua, sizeof *trial, 0);
  *trial = (Trial){.lua = lua};
  lua_createtable(lua, 0, 1);
  lua_pushcfunction(lua, release);
  lua_setfield(lua, -2, "__close");
  lua_setmetatable(lua, -2);
  lua_toclose(lua, -1);
  return trial;
}

// Reading a large table takes long, and that must not count against the script's time to load.
static bool read_table(Trial *trial) {
  LuaHost *host = lua_host_of(trial->lua);
  if (host) lua_host_pause(host);
  bool is_read = engine_prepare(&trial->engine, &trial->fault);
  if (host) lua_host_resume(host);
  return is_read;
}

int native_measure(lua_State *lua) {
  Trial *trial = push_trial(lua);
  if (arena_try(&trial->arena, build, trial)) return luaL_error(lua, "not enough memory to read the table");
  if (!trial->is_built || !read_table(trial)) {
    lua_pushnil(lua);
    lua_pushstring(lua, trial->fault.detail);
    lua_pushstring(lua, reason_name(trial->fault.reason));
    return 3;
  }
  const Measure *measure = (const Measure *)trial->engine.steps[trial->engine.step_count - 1];
  lua_pushinteger(lua, (lua_Integer)measure->step.rows_in);
  lua_newtable(lua);
  for (size_t i = 0; i < measure->step.schema->count; i++) {
    lua_pushinteger(lua, (lua_Integer)measure->longest[i]);
    lua_rawseti(lua, -2, (lua_Integer)i + 1);
  }
  return 2;
}
