// msgpack-c's reader, with callbacks that build the value on Lua's stack. It holds no memory, so an error may jump out.
#include <assert.h>
#include <lauxlib.h>

#include "script/pack.h"

// Deeper than any `depth` limit.
#define MSGPACK_EMBED_STACK_SIZE 1025
#include <msgpack/unpack.h>
#include <msgpack/unpack_define.h>

// The reader's `object` is the count of items so far in a list; the values themselves are on the stack.
typedef lua_Integer Filled;
typedef lua_State *Reader;

static Filled on_root(Reader *reader) { return 0; }

#define ON_VALUE(name, push, ...)                                    \
  static int on_##name(Reader *reader, __VA_ARGS__ Filled *filled) { \
    lua_State *lua = *reader;                                        \
    luaL_checkstack(lua, 1, "msgpack is nested too deep");           \
    push;                                                            \
    *filled = 0;                                                     \
    return 0;                                                        \
  }
#define ON_INTEGER(name) ON_VALUE(name, lua_pushinteger(lua, value), name##_t value, )
#define ON_BYTES(name, push) ON_VALUE(name, push, const char *base, const char *data, unsigned size, )

ON_INTEGER(uint8)
ON_INTEGER(uint16)
ON_INTEGER(uint32)
ON_INTEGER(int8)
ON_INTEGER(int16)
ON_INTEGER(int32)
ON_INTEGER(int64)
ON_VALUE(uint64, value > INT64_MAX ? lua_pushnumber(lua, (double)value) : lua_pushinteger(lua, (lua_Integer)value),
         uint64_t value, )
ON_VALUE(float, lua_pushnumber(lua, value), float value, )
ON_VALUE(double, lua_pushnumber(lua, value), double value, )
ON_VALUE(nil, lua_pushnil(lua), )
ON_VALUE(true, lua_pushboolean(lua, true), )
ON_VALUE(false, lua_pushboolean(lua, false), )
ON_VALUE(array, lua_newtable(lua), unsigned claimed_count, )
ON_VALUE(map, lua_newtable(lua), unsigned claimed_count, )
ON_BYTES(str, lua_pushlstring(lua, data, size))
ON_BYTES(bin, lua_pushlstring(lua, data, size))
ON_BYTES(ext, luaL_error(lua, "a msgpack extension has no Lua value"))

static int on_array_item(Reader *reader, Filled *list, Filled item) {
  lua_rawseti(*reader, -2, ++*list);
  return 0;
}

static int on_map_item(Reader *reader, Filled *map, Filled key, Filled value) {
  lua_rawset(*reader, -3);
  return 0;
}

#define msgpack_unpack_struct(name) struct reader##name
#define msgpack_unpack_func(result, name) static inline result reader##name
#define msgpack_unpack_callback(name) on##name
#define msgpack_unpack_object Filled
#define msgpack_unpack_user Reader
typedef struct reader_context reader_context;
#include <msgpack/unpack_template.h>

void script_unpack(lua_State *lua, Bytes packed) {
  reader_context context;
  context.user = lua;
  reader_init(&context);
  size_t used = 0;
  if (packed.size == 0 || reader_execute(&context, packed.data, packed.size, &used) != 1 || used != packed.size) {
    luaL_error(lua, "malformed msgpack");
  }
}
