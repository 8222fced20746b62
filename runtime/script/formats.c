#include "script/formats.h"

#include <lauxlib.h>

#include "codec/json.h"
#include "row/packed.h"
#include "script/data.h"
#include "script/pack.h"
#include "script/row_table.h"

// A buffer of at least `capacity` bytes: `room` if that is enough, or else a userdata on the stack.
static Buffer buffer_for(lua_State *lua, uint64_t capacity, char room[static FIRST_PACK_BYTES]) {
  if (capacity <= FIRST_PACK_BYTES) return (Buffer){.data = room, .capacity = FIRST_PACK_BYTES};
  return script_push_buffer(lua, capacity < SIZE_MAX ? (size_t)capacity : SIZE_MAX);
}

// As in a source, a byte-order mark and a closing NUL are no part of the JSON.
static Bytes without_wrapping(Bytes text) {
  Bytes mark = bytes_of("\xef\xbb\xbf");
  if (bytes_start_with(text, mark)) text = (Bytes){text.data + mark.size, text.size - mark.size};
  if (text.size && text.data[text.size - 1] == '\0') text.size--;
  return text;
}

static int json_decode(lua_State *lua) {
  Bytes text = without_wrapping(script_check_bytes(lua, 1));
  char room[FIRST_PACK_BYTES];
  Buffer packed = buffer_for(lua, json_packed_max_bytes(text.size), room);
  Fault fault;
  if (!json_to_packed(text, &packed, PACKED_MAX_DEPTH, &fault)) return script_raise(lua, &fault);
  script_unpack(lua, buffer_bytes(&packed), UNPACK_EXACT);
  return 1;
}

// Pushes the first argument as JSON. False if JSON cannot hold all of it.
static bool push_json(lua_State *lua) {
  luaL_checkany(lua, 1);
  char packed_room[FIRST_PACK_BYTES], text_room[FIRST_PACK_BYTES];
  Bytes packed = script_pack_whole(lua, 1, packed_room);
  int top = lua_gettop(lua);
  for (uint64_t capacity = 2 * (uint64_t)packed.size;; lua_settop(lua, top)) {
    Buffer text = buffer_for(lua, capacity, text_room);
    Cursor cursor = cursor_of(packed);
    bool is_exact = json_write_packed(&text, &cursor);
    capacity = 2 * (uint64_t)text.capacity;
    if (text.overflowed) continue;
    lua_pushlstring(lua, text.data, text.size);
    return is_exact;
  }
}

static int json_encode(lua_State *lua) {
  if (push_json(lua)) return 1;
  return luaL_error(lua, "JSON cannot hold bytes that are not UTF-8, or a msgpack extension");
}

int formats_report_json(lua_State *lua) {
  push_json(lua);
  return 1;
}

static int msgpack_decode(lua_State *lua) {
  script_unpack(lua, script_check_bytes(lua, 1), UNPACK_EXACT);
  return 1;
}

static int msgpack_encode(lua_State *lua) {
  luaL_checkany(lua, 1);
  char packed_room[FIRST_PACK_BYTES], exported_room[FIRST_PACK_BYTES];
  Bytes packed = script_pack_whole(lua, 1, packed_room);
  Buffer exported = buffer_for(lua, 2 * (uint64_t)packed.size, exported_room);
  lua_pushlstring(lua, exported.data, (size_t)(packed_export(exported.data, packed) - exported.data));
  return 1;
}

static void set_format(lua_State *lua, const char *name, lua_CFunction decode, lua_CFunction encode) {
  lua_newtable(lua);
  luaL_setfuncs(lua, (const luaL_Reg[]){{"decode", decode}, {"encode", encode}, {NULL, NULL}}, 0);
  lua_setfield(lua, -2, name);
}

void formats_open(lua_State *lua) {
  lua_newtable(lua);
  set_format(lua, "json", json_decode, json_encode);
  set_format(lua, "msgpack", msgpack_decode, msgpack_encode);
  lua_pushcfunction(lua, data_list);
  lua_setfield(lua, -2, "list");
  data_push_null(lua);
  lua_setfield(lua, -2, "null");
}
