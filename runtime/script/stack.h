// Single values on Lua's stack. Unless they say otherwise these may raise, so they belong inside a protected call.
#ifndef WEIR_SCRIPT_STACK_H
#define WEIR_SCRIPT_STACK_H

#include <lua.h>

#include "base/fault.h"
#include "row/value.h"

// A boolean, a number or text. Any other value is nil.
static inline void script_push_scalar(lua_State *lua, const Value *value) {
  if (value->kind == VALUE_INTEGER) {
    lua_pushinteger(lua, value->integer);
  } else if (value->kind == VALUE_REAL) {
    lua_pushnumber(lua, value->real);
  } else if (value->kind == VALUE_TEXT) {
    lua_pushlstring(lua, value->text.data, value->text.size);
  } else if (value->kind == VALUE_BOOL) {
    lua_pushboolean(lua, value->integer != 0);
  } else {
    lua_pushnil(lua);
  }
}

// For `script_to_value`: a value whose Lua type is neither number nor string.
Value script_to_other_value(lua_State *lua, int index, int type);

// Never raises. Text lasts as long as the Lua value. `weir.null` is missing, and a table is a VALUE_OTHER.
static inline Value script_to_value(lua_State *lua, int index) {
  int type = lua_type(lua, index);
  if (type == LUA_TNUMBER) {
    if (lua_isinteger(lua, index)) return (Value){VALUE_INTEGER, .integer = lua_tointeger(lua, index)};
    return (Value){VALUE_REAL, .real = lua_tonumber(lua, index)};
  }
  if (type != LUA_TSTRING) return script_to_other_value(lua, index, type);
  size_t size = 0;
  const char *text = lua_tolstring(lua, index, &size);
  return (Value){VALUE_TEXT, .text = {text, size}};
}

Bytes script_check_bytes(lua_State *lua, int index);

// Pushes the buffer's memory as a userdata, so that Lua frees it whatever happens.
Buffer script_push_buffer(lua_State *lua, size_t capacity);

// Raises the fault's text. The message handler adds the script's line. Never returns.
int script_raise(lua_State *lua, const Fault *fault);

// A reference to `table[key]`, for the table on top of the stack.
int script_reference(lua_State *lua, const char *key);

#endif
