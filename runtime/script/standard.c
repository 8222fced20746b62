#include "script/standard.h"

#include <lauxlib.h>
#include <lualib.h>

#include "connector/file.h"

// Each replacement has the function that it replaces as its first upvalue, and the watchdog as its second.
#define ORIGINAL lua_upvalueindex(1)
#define WATCHDOG lua_upvalueindex(2)
#define COROUTINE lua_upvalueindex(3)

static int call_original(lua_State *lua) {
  lua_pushvalue(lua, ORIGINAL);
  lua_insert(lua, 1);
  lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
  return lua_gettop(lua);
}

static int call_with_text_mode(lua_State *lua, int mode_at) {
  if (lua_gettop(lua) < mode_at) lua_settop(lua, mode_at);
  lua_pushliteral(lua, "t");
  lua_replace(lua, mode_at);
  return call_original(lua);
}

static int load_text(lua_State *lua) { return call_with_text_mode(lua, 3); }

int standard_loaded_files(lua_State *lua) {
  luaL_getsubtable(lua, LUA_REGISTRYINDEX, "weir.loaded_files");
  return 1;
}

// The path is the first argument, unless standard input is meant.
static void note_loaded_file(lua_State *lua) {
  if (lua_type(lua, 1) != LUA_TSTRING) return;
  standard_loaded_files(lua);
  lua_pushboolean(lua, true);
  lua_setfield(lua, -2, lua_tostring(lua, 1));
  lua_pop(lua, 1);
}

static int load_text_file(lua_State *lua) {
  note_loaded_file(lua);
  return call_with_text_mode(lua, 2);
}

static int count_results(lua_State *lua, int status, lua_KContext context) { return lua_gettop(lua) - 1; }

static int do_text_file(lua_State *lua) {
  const char *path = luaL_optstring(lua, 1, NULL);
  lua_settop(lua, 1);
  note_loaded_file(lua);
  if (luaL_loadfilex(lua, path, "t") != LUA_OK) return lua_error(lua);
  lua_callk(lua, 0, LUA_MULTRET, 0, count_results);
  return count_results(lua, LUA_OK, 0);
}

// The searcher for Lua files. Its upvalue is `package`.
static int search_text_file(lua_State *lua) {
  const char *name = luaL_checkstring(lua, 1);
  lua_getfield(lua, lua_upvalueindex(1), "searchpath");
  lua_pushvalue(lua, 1);
  lua_getfield(lua, lua_upvalueindex(1), "path");
  lua_call(lua, 2, 2);
  const char *path = lua_tostring(lua, -2);
  if (!path) return 1;
  if (luaL_loadfilex(lua, path, "t") != LUA_OK) {
    return luaL_error(lua, "error loading module '%s' from file '%s':\n\t%s", name, path, lua_tostring(lua, -1));
  }
  lua_pushstring(lua, path);
  return 2;
}

static int refuse_exit(lua_State *lua) {
  return luaL_error(lua, "os.exit would skip weir's clean stop; use `error` to fail, and SIGTERM or --count to stop");
}

// Some libraries open their sockets without close-on-exec. A child that kept one would hold its connection open.
static int start_child(lua_State *lua) {
  file_hide_descriptors();
  return call_original(lua);
}

static int call_original_in(lua_State *lua, lua_State *coroutine) {
  Watchdog *watchdog = lua_touserdata(lua, WATCHDOG);
  lua_pushvalue(lua, ORIGINAL);
  lua_insert(lua, 1);
  lua_State *before = watchdog_follow(watchdog, coroutine);
  int status = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0);
  watchdog_follow(watchdog, before);
  return status == LUA_OK ? lua_gettop(lua) : lua_error(lua);
}

static int enter_coroutine(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTHREAD);
  return call_original_in(lua, lua_tothread(lua, 1));
}

static int enter_wrapped(lua_State *lua) { return call_original_in(lua, lua_tothread(lua, COROUTINE)); }

static int wrap_coroutine(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TFUNCTION);
  call_original(lua);
  lua_pushvalue(lua, WATCHDOG);
  lua_getupvalue(lua, 1, 1);  // a wrapper's one upvalue is its coroutine
  lua_pushcclosure(lua, enter_wrapped, 3);
  return 1;
}

static const struct {
  const char *library, *name;
  lua_CFunction function;
} replacements[] = {
    {LUA_GNAME, "load", load_text},
    {LUA_GNAME, "loadfile", load_text_file},
    {LUA_GNAME, "dofile", do_text_file},
    {LUA_OSLIBNAME, "exit", refuse_exit},
    {LUA_OSLIBNAME, "execute", start_child},
    {LUA_IOLIBNAME, "popen", start_child},
    {LUA_COLIBNAME, "resume", enter_coroutine},
    {LUA_COLIBNAME, "close", enter_coroutine},
    {LUA_COLIBNAME, "wrap", wrap_coroutine},
};

void standard_open(lua_State *lua, Watchdog *watchdog) {
  luaL_openlibs(lua);
  for (size_t i = 0; i < COUNT_OF(replacements); i++) {
    lua_getglobal(lua, replacements[i].library);
    lua_getfield(lua, -1, replacements[i].name);
    lua_pushlightuserdata(lua, watchdog);
    lua_pushcclosure(lua, replacements[i].function, 2);
    lua_setfield(lua, -2, replacements[i].name);
    lua_pop(lua, 1);
  }
  lua_getglobal(lua, LUA_LOADLIBNAME);
  lua_getfield(lua, -1, "searchers");
  lua_insert(lua, -2);
  lua_pushcclosure(lua, search_text_file, 1);
  lua_rawseti(lua, -2, 2);
  lua_pop(lua, 1);
}
