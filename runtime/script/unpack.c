#include <lauxlib.h>

#include "codec/packed.h"
#include "script/pack.h"
#include "script/row_table.h"

// Past any `depth` limit, and well within the C stack.
enum { MAX_DEPTH = 1024 };

static void push_scalar(lua_State *lua, const Value *value) {
  if (value->kind == VALUE_UNSIGNED) {
    lua_pushnumber(lua, (double)(uint64_t)value->integer);
  } else if (value->kind == VALUE_OTHER || value->kind == VALUE_INSTANT) {
    luaL_error(lua, "a msgpack extension has no Lua value");
  } else {
    script_push_value(lua, value);
  }
}

// Tables grow as their items come: a count in the input is only a claim.
static void push_next(lua_State *lua, Cursor *cursor, size_t depth) {
  Token token = {0};
  if (depth > MAX_DEPTH || packed_next(cursor, &token) != SCAN_OK) luaL_error(lua, "malformed msgpack");
  luaL_checkstack(lua, 2, "msgpack is nested too deep");
  if (token.kind == TOKEN_SCALAR) {
    push_scalar(lua, &token.value);
    return;
  }
  lua_newtable(lua);
  for (lua_Integer position = 1; position <= token.count; position++) {
    if (token.kind == TOKEN_MAP) {
      push_next(lua, cursor, depth + 1);
    } else {
      lua_pushinteger(lua, position);
    }
    push_next(lua, cursor, depth + 1);
    lua_rawset(lua, -3);
  }
}

void script_unpack(lua_State *lua, Bytes packed) {
  Cursor cursor = {packed.data, packed.data + packed.size};
  push_next(lua, &cursor, 0);
  if (cursor_left(&cursor)) luaL_error(lua, "malformed msgpack");
}
