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

// Walking a map ------------------------------------------------------------------------------------------------------

// Lua's own order of keys differs from run to run, and so would the results of a function that walks a map. So `pairs`
// gives the keys in the order in which they were read, and then any new ones. For that a map's metatable also lists the
// keys by position, with the last position at index 0.

enum { MAP = 1, KEY, METATABLE, LAYOUT };

// Pushes the first entry that has a position after `position`. False if there is none.
static bool push_listed_entry(lua_State *lua, lua_Integer position) {
  lua_rawgeti(lua, METATABLE, 0);
  for (lua_Integer last = lua_tointeger(lua, -1); position < last; lua_pop(lua, 2)) {
    lua_rawgeti(lua, METATABLE, ++position);
    lua_pushvalue(lua, -1);
    if (lua_rawget(lua, MAP) != LUA_TNIL) return true;
  }
  return false;
}

static int next_entry(lua_State *lua) {
  luaL_checktype(lua, MAP, LUA_TTABLE);
  lua_settop(lua, KEY);
  luaL_argexpected(lua, lua_getmetatable(lua, MAP) && data_push_layout(lua, MAP) == LUA_TTABLE, MAP, "map");
  lua_pushvalue(lua, KEY);
  bool is_listed = lua_rawget(lua, LAYOUT) != LUA_TNIL || lua_isnil(lua, KEY);
  if (is_listed && push_listed_entry(lua, lua_tointeger(lua, -1))) return 2;
  if (is_listed) {
    lua_pushnil(lua);
  } else {
    lua_pushvalue(lua, KEY);
  }
  for (; lua_next(lua, MAP); lua_pop(lua, 2)) {
    lua_pushvalue(lua, -2);
    if (lua_rawget(lua, LAYOUT) != LUA_TNIL) continue;
    lua_pop(lua, 1);
    return 2;
  }
  return 0;
}

static int walk_map(lua_State *lua) {
  lua_pushcfunction(lua, next_entry);
  lua_pushvalue(lua, MAP);
  return 2;
}

// The new metatable is below the layout on the stack.
static void list_keys(lua_State *lua) {
  lua_Integer last = 0;
  for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
    lua_Integer position = lua_tointeger(lua, -1);
    last = position > last ? position : last;
    lua_pushvalue(lua, -2);
    lua_rawseti(lua, -5, position);
  }
  lua_pushinteger(lua, last);
  lua_rawseti(lua, -3, 0);
  lua_pushcfunction(lua, walk_map);
  lua_setfield(lua, -3, "__pairs");
}

// Metatables ---------------------------------------------------------------------------------------------------------

void data_make_metatable(lua_State *lua) {
  lua_newtable(lua);
  lua_insert(lua, -2);
  if (lua_istable(lua, -1)) list_keys(lua);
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
  const char *type;  // BOXED_TYPE, which identifies this userdata without a metatable lookup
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
