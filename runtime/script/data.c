#include "script/data.h"

#include <lauxlib.h>

#include "codec/json.h"
#include "row/packed.h"

// Their addresses are keys: the first in a metatable, the others in Lua's registry.
static const char LAYOUT_KEY = 0, LIST_METATABLE_KEY = 0, CACHE_KEY = 0;
static const char BOXED_TYPE[] = "weir.Boxed";

int data_push_layout(lua_State *lua, int index) {
  if (!lua_getmetatable(lua, index)) {
    lua_pushnil(lua);
    return LUA_TNIL;
  }
  int type = lua_rawgetp(lua, -1, &LAYOUT_KEY);
  lua_replace(lua, -2);
  return type;
}

void data_make_metatable(lua_State *lua) {
  lua_createtable(lua, 0, 1);
  lua_insert(lua, -2);
  lua_rawsetp(lua, -2, &LAYOUT_KEY);
}

// Pushes the registry's table at `key`. Returns false, and pushes nothing, if there is none yet.
static bool push_registered(lua_State *lua, const char *key) {
  if (lua_rawgetp(lua, LUA_REGISTRYINDEX, key) == LUA_TTABLE) return true;
  lua_pop(lua, 1);
  return false;
}

static void register_top(lua_State *lua, const char *key) {
  lua_pushvalue(lua, -1);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, key);
}

void data_push_list_metatable(lua_State *lua) {
  if (push_registered(lua, &LIST_METATABLE_KEY)) return;
  lua_pushboolean(lua, true);
  data_make_metatable(lua);
  register_top(lua, &LIST_METATABLE_KEY);
}

void data_push_metatable_cache(lua_State *lua) {
  if (push_registered(lua, &CACHE_KEY)) return;
  lua_newtable(lua);
  lua_createtable(lua, 0, 1);
  lua_pushliteral(lua, "v");
  lua_setfield(lua, -2, "__mode");
  lua_setmetatable(lua, -2);
  register_top(lua, &CACHE_KEY);
}

int data_list(lua_State *lua) {
  if (lua_gettop(lua) == 0) lua_newtable(lua);
  luaL_checktype(lua, 1, LUA_TTABLE);
  luaL_argcheck(lua, data_push_layout(lua, 1) != LUA_TNIL || !lua_getmetatable(lua, 1), 1, "it has a metatable");
  data_push_list_metatable(lua);
  lua_setmetatable(lua, 1);
  lua_settop(lua, 1);
  return 1;
}

// Boxed values -------------------------------------------------------------------------------------------------------

typedef struct Boxed {
  const char *type;  // BOXED_TYPE, which tells it from other userdata without a look at its metatable
  char packed[];
} Boxed;

Bytes data_boxed(lua_State *lua, int index) {
  if (lua_type(lua, index) != LUA_TUSERDATA || lua_rawlen(lua, index) <= sizeof(Boxed)) return (Bytes){0};
  const Boxed *boxed = lua_touserdata(lua, index);
  return boxed->type == BOXED_TYPE ? (Bytes){boxed->packed, (size_t)lua_rawlen(lua, index) - sizeof(Boxed)}
                                   : (Bytes){0};
}

// A number gives its digits, and a timestamp RFC 3339.
static int boxed_to_text(lua_State *lua) {
  Bytes packed = data_boxed(lua, 1);
  luaL_argexpected(lua, packed.data, 1, BOXED_TYPE);
  size_t room = packed.size * JSON_PACKED_GROWTH;
  Buffer json = {.data = lua_newuserdatauv(lua, room, 0), .capacity = room};
  Cursor cursor = cursor_of(packed);
  if (!json_write_packed(&json, &cursor)) {
    lua_pushliteral(lua, "a msgpack extension");
    return 1;
  }
  size_t quotes = json.data[0] == '"';
  lua_pushlstring(lua, json.data + quotes, json.size - 2 * quotes);
  return 1;
}

static int boxed_equal(lua_State *lua) {
  lua_pushboolean(lua, bytes_equal(data_boxed(lua, 1), data_boxed(lua, 2)));
  return 1;
}

// Replaces an operand by the nearest float, if it is boxed.
static void unbox_number(lua_State *lua, int index) {
  Cursor packed = cursor_of(data_boxed(lua, index));
  if (!packed.at) return;
  Value value = packed_take(&packed).value;
  if (value.kind == VALUE_UNSIGNED) value = (Value){VALUE_REAL, .real = (double)(uint64_t)value.integer};
  if (value.kind == VALUE_LITERAL) value = value_of_literal(value.text);
  if (value.kind != VALUE_REAL) luaL_error(lua, "attempt to compute with %s", luaL_tolstring(lua, index, NULL));
  lua_pushnumber(lua, value.real);
  lua_replace(lua, index);
}

static int unbox_operands(lua_State *lua) {
  lua_settop(lua, 2);
  unbox_number(lua, 1);
  unbox_number(lua, 2);
  return (int)lua_tointeger(lua, lua_upvalueindex(1));
}

static int boxed_compute(lua_State *lua) {
  lua_arith(lua, unbox_operands(lua));
  return 1;
}

static int boxed_compare(lua_State *lua) {
  lua_pushboolean(lua, lua_compare(lua, 1, 2, unbox_operands(lua)));
  return 1;
}

static void set_boxed_methods(lua_State *lua) {
  static const struct {
    const char *name;
    lua_CFunction function;
    int operator_code;
  } methods[] = {{"__add", boxed_compute, LUA_OPADD},
                 {"__sub", boxed_compute, LUA_OPSUB},
                 {"__mul", boxed_compute, LUA_OPMUL},
                 {"__div", boxed_compute, LUA_OPDIV},
                 {"__idiv", boxed_compute, LUA_OPIDIV},
                 {"__mod", boxed_compute, LUA_OPMOD},
                 {"__pow", boxed_compute, LUA_OPPOW},
                 {"__unm", boxed_compute, LUA_OPUNM},
                 {"__lt", boxed_compare, LUA_OPLT},
                 {"__le", boxed_compare, LUA_OPLE},
                 {"__eq", boxed_equal, 0},
                 {"__tostring", boxed_to_text, 0}};
  for (size_t i = 0; i < COUNT_OF(methods); i++) {
    lua_pushinteger(lua, methods[i].operator_code);
    lua_pushcclosure(lua, methods[i].function, 1);
    lua_setfield(lua, -2, methods[i].name);
  }
}

void data_push_boxed(lua_State *lua, Bytes packed) {
  Boxed *boxed = lua_newuserdatauv(lua, sizeof *boxed + packed.size, 0);
  boxed->type = BOXED_TYPE;
  memcpy(boxed->packed, packed.data, packed.size);
  if (luaL_newmetatable(lua, BOXED_TYPE)) set_boxed_methods(lua);
  lua_setmetatable(lua, -2);
}
