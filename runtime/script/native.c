#include "script/native.h"

#include <lauxlib.h>
#include <stdio.h>
#include <sys/stat.h>

#include "connector/recording.h"
#include "connector/support.h"
#include "script/formats.h"
#include "script/host.h"
#include "script/pack.h"
#include "script/row_table.h"
#include "script/standard.h"

enum { ESCAPE_GROWTH = 4, HASHED_BLOCK_BYTES = 16384 };

static const char ENGINE_KEY = 0;  // its address is a key in Lua's registry

// Unlike luaL_error, it leaves the place to the caller's message handler, which names the script's line, not weir's.
static int refuse(lua_State *lua, const char *format, const char *detail) {
  lua_pushfstring(lua, format, detail);
  return lua_error(lua);
}

static int return_bytes(lua_State *lua, const Buffer *buffer) {
  lua_pushlstring(lua, buffer->data, buffer->size);
  return 1;
}

static int pack(lua_State *lua) {
  luaL_checkany(lua, 1);
  char room[FIRST_PACK_BYTES];
  Bytes packed = script_pack_whole(lua, 1, room);
  lua_pushlstring(lua, packed.data, packed.size);
  return 1;
}

// `native.unpack(packed, style)`
static int unpack(lua_State *lua) {
  static const char *const styles[] = {
      [UNPACK_EXACT] = "exact", [UNPACK_PLAIN] = "plain", [UNPACK_SAVED] = "saved", NULL};
  script_unpack(lua, script_check_bytes(lua, 1), (UnpackStyle)luaL_checkoption(lua, 2, "plain", styles));
  return 1;
}

static int escape(lua_State *lua) {
  Bytes text = script_check_bytes(lua, 1);
  Buffer escaped = script_push_buffer(lua, text.size * ESCAPE_GROWTH + 1);
  console_escape(&escaped, text);
  return return_bytes(lua, &escaped);
}

static int show_size(lua_State *lua) {
  lua_pushstring(lua, size_text((uint64_t)luaL_checkinteger(lua, 1)).text);
  return 1;
}

// `native.allow(lua_memory, call)`: limits above those for loading a script hold while it loads, too.
static int allow(lua_State *lua) {
  LuaHost *host = lua_host_of(lua);
  if (host) lua_host_allow(host, (uint64_t)luaL_checkinteger(lua, 1), luaL_checkinteger(lua, 2));
  return 0;
}

static int is_recording(lua_State *lua) {
  lua_pushboolean(lua, recording_is_at(luaL_checkstring(lua, 1)));
  return 1;
}

// `native.is_pipe(path)`: whether it is a named pipe or a device, which gives its bytes only once.
static int is_pipe(lua_State *lua) {
  struct stat file;
  lua_pushboolean(lua, stat(luaL_checkstring(lua, 1), &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISCHR(file.st_mode)));
  return 1;
}

// `native.hash(text, seed)`
static int hash(lua_State *lua) {
  lua_pushinteger(lua, (lua_Integer)checksum_of(script_check_bytes(lua, 1), (uint64_t)luaL_checkinteger(lua, 2)));
  return 1;
}

// `native.hash_file(path, seed)`. A file that cannot be read gives the seed.
static int hash_file(lua_State *lua) {
  uint64_t sum = (uint64_t)luaL_checkinteger(lua, 2);
  FILE *file = fopen(luaL_checkstring(lua, 1), "rbe");
  char block[HASHED_BLOCK_BYTES];
  for (size_t size = sizeof block; file && size == sizeof block;) {
    size = fread(block, 1, sizeof block, file);
    sum = checksum_of((Bytes){block, size}, sum);
  }
  if (file) fclose(file);
  lua_pushinteger(lua, (lua_Integer)sum);
  return 1;
}

// Reads the weir.Field at index 1. Its text stays on the stack.
static Field check_field(lua_State *lua) {
  static const char *const keys[] = {"name", "type", "size", "unit", "optional"};
  Plan items[COUNT_OF(keys)];
  for (size_t i = 0; i < COUNT_OF(keys); i++) {
    int type = lua_getfield(lua, 1, keys[i]);
    items[i] = (Plan){.key = keys[i], .kind = PLAN_BOOL, .integer = lua_toboolean(lua, -1)};
    if (type == LUA_TSTRING) items[i] = (Plan){.key = keys[i], .kind = PLAN_TEXT, .text = script_check_bytes(lua, -1)};
    if (type == LUA_TNUMBER) items[i] = (Plan){.key = keys[i], .kind = PLAN_INTEGER, .integer = lua_tointeger(lua, -1)};
  }
  return field_from_plan(&(Plan){.kind = PLAN_TABLE, .items = items, .count = COUNT_OF(items)}, 0);
}

// `native.cell(field, value)`: the cell's words as a string, or nil and why the field does not take the value.
static int cell(lua_State *lua) {
  lua_settop(lua, 2);
  Field field = check_field(lua);
  Buffer words = script_push_buffer(lua, field_words(&field) * sizeof(Word));
  words.size = words.capacity;
  Fault fault;
  if (script_store(lua, 2, &field, (Word *)words.data, &fault)) return return_bytes(lua, &words);
  lua_pushnil(lua);
  lua_pushstring(lua, fault.detail);
  return 2;
}

// `native.send(step, topic, value)`
static int send(lua_State *lua) {
  lua_rawgetp(lua, LUA_REGISTRYINDEX, &ENGINE_KEY);
  Engine *engine = lua_touserdata(lua, -1);
  if (!engine) return refuse(lua, "%s works only while the pipeline runs, as in :each or weir.every", ":send");
  lua_Integer number = luaL_checkinteger(lua, 1);
  Step *step = number >= 1 && (uint64_t)number <= engine->step_count ? engine->steps[number - 1] : NULL;
  luaL_argcheck(lua, step && step->kind == &sink_step && step->input_count == 0, 1, "not an output");
  if (!lua_isstring(lua, 2)) return refuse(lua, "`topic` must give text, not %s", luaL_typename(lua, 2));
  if (!lua_isstring(lua, 3)) return refuse(lua, "`format` must give text, not %s", luaL_typename(lua, 3));
  lua_pushboolean(lua, sink_send((Sink *)step, script_check_bytes(lua, 2), script_check_bytes(lua, 3)));
  return 1;
}

void native_attach(lua_State *lua, Engine *engine) {
  lua_pushlightuserdata(lua, engine);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &ENGINE_KEY);
}

int native_open(lua_State *lua) {
  static const luaL_Reg functions[] = {{"pack", pack},
                                       {"unpack", unpack},
                                       {"json", formats_report_json},
                                       {"escape", escape},
                                       {"size_text", show_size},
                                       {"is_recording", is_recording},
                                       {"is_pipe", is_pipe},
                                       {"hash", hash},
                                       {"hash_file", hash_file},
                                       {"loaded_files", standard_loaded_files},
                                       {"cell", cell},
                                       {"measure", native_measure},
                                       {"send", send},
                                       {"allow", allow},
                                       {NULL, NULL}};
  native_attach(lua, NULL);
  luaL_newlib(lua, functions);
  formats_open(lua);
  lua_setfield(lua, -2, "formats");
  return 1;
}
