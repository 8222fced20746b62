#include "script/stack.h"

#include <lauxlib.h>

#include "row/packed.h"
#include "script/data.h"

Value script_to_other_value(lua_State *lua, int index, int type) {
  static const char *const names[LUA_NUMTYPES] = {[LUA_TLIGHTUSERDATA] = "a userdata",
                                                  [LUA_TTABLE] = "a table",
                                                  [LUA_TFUNCTION] = "a function",
                                                  [LUA_TUSERDATA] = "a userdata",
                                                  [LUA_TTHREAD] = "a coroutine"};
  if (type == LUA_TBOOLEAN) return (Value){VALUE_BOOL, .integer = lua_toboolean(lua, index)};
  if (type <= LUA_TNIL || (type == LUA_TLIGHTUSERDATA && !lua_touserdata(lua, index)))
    return (Value){.kind = VALUE_MISSING};
  Cursor boxed = type == LUA_TUSERDATA ? cursor_of(data_boxed(lua, index)) : (Cursor){0};
  return boxed.at ? packed_take(&boxed).value : (Value){VALUE_OTHER, .text = bytes_of(names[type])};
}

Bytes script_check_bytes(lua_State *lua, int index) {
  size_t size = 0;
  const char *data = luaL_checklstring(lua, index, &size);
  return (Bytes){data, size};
}

Buffer script_push_buffer(lua_State *lua, size_t capacity) {
  return (Buffer){.data = lua_newuserdatauv(lua, capacity, 0), .capacity = capacity};
}

int script_raise(lua_State *lua, const Fault *fault) {
  lua_pushstring(lua, fault->detail);
  return lua_error(lua);
}

int script_reference(lua_State *lua, const char *key) {
  lua_getfield(lua, -1, key);
  return luaL_ref(lua, LUA_REGISTRYINDEX);
}
