// `weir.native` for a stock Lua interpreter: what scripts get, and what lua/weir/harness.lua runs pipelines with.
#include <lauxlib.h>
#include <msgpack.h>

#include "library/session.h"
#include "row/packed.h"
#include "script/native.h"
#include "script/pack.h"
#include "script/row_table.h"

static const char HANDLE[] = "weir.Handle";

// The engine calls back in mid-turn, where a Lua error must not unwind it. So messages and rejects are kept here as
// msgpack, and Lua fetches them afterwards.
typedef struct Handle {
  weir *session;
  msgpack_sbuffer events;
  msgpack_packer packer;
  size_t event_count;
  const char *arguments[];  // their strings are kept as the handle's user value
} Handle;

static void pack_entry(Handle *handle, const char *key, Bytes value) {
  msgpack_pack_str_with_body(&handle->packer, key, strlen(key));
  msgpack_pack_bin_with_body(&handle->packer, value.data, value.size);
}

static void begin_event(Handle *handle, size_t entries) {
  handle->event_count++;
  msgpack_pack_map(&handle->packer, entries);
}

static void keep_message(void *context, const weir_message *message) {
  begin_event(context, 2);
  pack_entry(context, "sink", bytes_of(message->sink));
  pack_entry(context, "payload", (Bytes){message->data, message->size});
}

static void keep_reject(void *context, const weir_reject *reject) {
  begin_event(context, 4);
  pack_entry(context, "at", bytes_of(reject->at));
  pack_entry(context, "reason", bytes_of(reject->reason));
  pack_entry(context, "detail", bytes_of(reject->detail));
  pack_entry(context, "record", (Bytes){reject->record, reject->record_size});
}

static void say_nothing(void *context, const char *line) {}

static int close_handle(lua_State *lua) {
  Handle *handle = luaL_checkudata(lua, 1, HANDLE);
  weir_close(handle->session);
  msgpack_sbuffer_destroy(&handle->events);
  handle->session = NULL;
  handle->events = (msgpack_sbuffer){0};
  return 0;
}

// Keeps the values from `first` to the top as the arguments.
static Handle *push_handle(lua_State *lua, int first) {
  int count = lua_gettop(lua) - first + 1;
  Handle *handle = lua_newuserdatauv(lua, sizeof *handle + (size_t)(count + 1) * sizeof(char *), 1);
  *handle = (Handle){.packer = {&handle->events, msgpack_sbuffer_write}};
  luaL_setmetatable(lua, HANDLE);
  lua_createtable(lua, count, 0);
  for (int i = 0; i < count; i++) {
    handle->arguments[i] = luaL_checkstring(lua, first + i);
    lua_pushvalue(lua, first + i);
    lua_rawseti(lua, -2, i + 1);
  }
  handle->arguments[count] = NULL;
  lua_setiuservalue(lua, -2, 1);
  return handle;
}

static Handle *check_open(lua_State *lua) {
  Handle *handle = luaL_checkudata(lua, 1, HANDLE);
  if (!handle->session) {
    lua_pushliteral(lua, "the pipeline is closed");
    lua_error(lua);
  }
  return handle;
}

static int raise_unless_well(lua_State *lua, const Handle *handle, weir_status status) {
  if (status != WEIR_FAILED && status != WEIR_MISUSED) return 0;
  lua_pushstring(lua, weir_error(handle->session));
  return lua_error(lua);
}

// Takes a path, whether messages keep the script's own formats, and the script's arguments.
static int open_pipeline(lua_State *lua) {
  const char *path = luaL_checkstring(lua, 1);
  Handle *handle = push_handle(lua, 3);
  weir_options options = {.arguments = handle->arguments,
                          .push = true,
                          .manual_clock = true,
                          .format = lua_toboolean(lua, 2) ? NULL : "msgpack",
                          .on_message = keep_message,
                          .on_reject = keep_reject,
                          .on_note = say_nothing,
                          .context = handle};
  raise_unless_well(lua, handle, weir_open(path, &options, &handle->session));
  return 1;
}

// Takes the handle, a source, a table or the bytes of a message, and perhaps a topic.
static int push(lua_State *lua) {
  Handle *handle = check_open(lua);
  const char *source = luaL_checkstring(lua, 2), *topic = luaL_optstring(lua, 4, NULL);
  char room[FIRST_PACK_BYTES];
  Bytes message = lua_istable(lua, 3) ? script_pack_whole(lua, 3, room) : script_check_bytes(lua, 3);
  raise_unless_well(lua, handle, weir_push_topic(handle->session, source, topic, message.data, message.size));
  return raise_unless_well(lua, handle, weir_poll(handle->session, 0));
}

static int advance(lua_State *lua) {
  Handle *handle = check_open(lua);
  lua_settop(lua, 3);
  Value time = script_to_value(lua, 3);
  return raise_unless_well(lua, handle, session_advance(handle->session, luaL_optstring(lua, 2, NULL), &time));
}

static int finish(lua_State *lua) {
  Handle *handle = check_open(lua);
  return raise_unless_well(lua, handle, weir_finish(handle->session));
}

static int events(lua_State *lua) {
  Handle *handle = check_open(lua);
  char head[PACKED_HEAD_BYTES];
  packed_write_wide_head(head, TOKEN_LIST, handle->event_count);
  lua_pushlstring(lua, head, sizeof head);
  lua_pushlstring(lua, handle->events.data, handle->events.size);
  lua_concat(lua, 2);
  msgpack_sbuffer_clear(&handle->events);
  handle->event_count = 0;
  return 1;
}

static int push_stats(lua_State *lua, const Handle *handle) {
  Bytes packed = session_stats(handle->session);
  lua_pushlstring(lua, packed.data, packed.size);
  return 1;
}

static int stats(lua_State *lua) { return push_stats(lua, check_open(lua)); }

static int run(lua_State *lua) {
  Handle *handle = push_handle(lua, lua_gettop(lua) + 1);
  lua_toclose(lua, -1);
  weir_status status = session_open(NULL, lua, &(weir_options){.handle_signals = true}, &handle->session);
  raise_unless_well(lua, handle, status);
  do status = weir_poll(handle->session, -1);
  while (status == WEIR_RUNNING);
  raise_unless_well(lua, handle, status);
  return push_stats(lua, handle);
}

WEIR_API int luaopen_weir_native(lua_State *lua) {
  static const luaL_Reg methods[] = {{"__gc", close_handle}, {"__close", close_handle}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"open", open_pipeline}, {"push", push},     {"advance", advance},
                                       {"finish", finish},      {"events", events}, {"stats", stats},
                                       {"close", close_handle}, {"run", run},       {NULL, NULL}};
  luaL_newmetatable(lua, HANDLE);
  luaL_setfuncs(lua, methods, 0);
  native_open(lua);
  luaL_setfuncs(lua, functions, 0);
  return 1;
}
