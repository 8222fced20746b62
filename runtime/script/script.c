#include "script/script.h"

#include <lauxlib.h>
#include <zlib.h>

#include "row/packed.h"
#include "script/embedded.h"
#include "script/host.h"
#include "script/native.h"
#include "script/pack.h"
#include "script/plan_reader.h"

static lua_State *state_of(const Script *script) { return lua_host_state(script->host); }

// Calls `body` under the script's limits, with the script and `context` as its arguments.
static bool protect(Script *script, lua_CFunction body, const void *context, Fault *fault) {
  lua_State *lua = state_of(script);
  lua_pushcfunction(lua, body);
  lua_pushlightuserdata(lua, script);
  lua_pushlightuserdata(lua, (void *)context);
  return lua_host_call(script->host, 2, 0, fault);
}

static void push_from_launch(lua_State *lua, const char *name) {
  lua_rawgeti(lua, LUA_REGISTRYINDEX, ((const Script *)lua_touserdata(lua, 1))->launch_reference);
  lua_getfield(lua, -1, name);
  lua_remove(lua, -2);
}

// Inflates a module's bytecode into a userdata, which is left on the stack.
static const char *push_bytecode(lua_State *lua, const EmbeddedModule *module) {
  enum { GZIP_WINDOW_BITS = MAX_WBITS + 16 };
  char *bytecode = lua_newuserdatauv(lua, module->size, 0);
  z_stream stream = {.next_in = (Bytef *)module->gzipped,
                     .avail_in = module->gzipped_size,
                     .next_out = (Bytef *)bytecode,
                     .avail_out = module->size};
  bool is_whole = inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  if (!is_whole) luaL_error(lua, "not enough memory");
  return bytecode;
}

static int load_embedded(lua_State *lua) {
  const EmbeddedModule *module = lua_touserdata(lua, lua_upvalueindex(1));
  if (luaL_loadbufferx(lua, push_bytecode(lua, module), module->size, module->chunk_name, "b") != LUA_OK)
    lua_error(lua);
  lua_call(lua, 0, 1);
  return 1;
}

void embedded_preload(lua_State *lua) {
  luaL_getsubtable(lua, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  for (const EmbeddedModule *module = embedded_modules; module->name; module++) {
    lua_pushlightuserdata(lua, (void *)module);
    lua_pushcclosure(lua, load_embedded, 1);
    lua_setfield(lua, -2, module->name);
  }
  lua_pushcfunction(lua, native_open);
  lua_setfield(lua, -2, "weir.native");
  lua_pop(lua, 1);
}

static void set_text(lua_State *lua, const char *key, const char *text) {
  lua_pushstring(lua, text);
  lua_setfield(lua, -2, key);
}

static void set_flag(lua_State *lua, const char *key, bool flag) {
  lua_pushboolean(lua, flag);
  lua_setfield(lua, -2, key);
}

static void set_list(lua_State *lua, const char *key, const char *const *texts) {
  lua_newtable(lua);
  for (lua_Integer i = 0; texts && texts[i]; i++) {
    lua_pushstring(lua, texts[i]);
    lua_rawseti(lua, -2, i + 1);
  }
  lua_setfield(lua, -2, key);
}

static void push_request(lua_State *lua, const ScriptRequest *request) {
  lua_newtable(lua);
  set_text(lua, "path", request->path);
  set_text(lua, "rejects", request->rejects);
  set_text(lua, "stats", request->stats);
  set_text(lua, "format", request->format);
  set_flag(lua, "pushes", request->pushes);
  set_flag(lua, "takes", request->takes);
  set_flag(lua, "has_state", request->has_state);
  set_list(lua, "arguments", request->arguments);
  set_list(lua, "inputs", request->inputs);
  set_list(lua, "outputs", request->outputs);
  if (request->unedited_windows) {
    lua_pushlstring(lua, request->unedited_windows->data, request->unedited_windows->size);
    lua_setfield(lua, -2, "unedited_windows");
  }
  if (!request->state.size) return;
  lua_pushlstring(lua, request->state.data, request->state.size);
  lua_setfield(lua, -2, "state");
}

static int run_launch(lua_State *lua) {
  Script *script = lua_touserdata(lua, 1);
  const ScriptRequest *request = lua_touserdata(lua, 2);
  if (!request->adopted) embedded_preload(lua);
  lua_getglobal(lua, "require");
  lua_pushliteral(lua, "weir.launch");
  lua_call(lua, 1, 1);
  script->launch_reference = luaL_ref(lua, LUA_REGISTRYINDEX);
  push_from_launch(lua, "tables");
  script->tables_reference = luaL_ref(lua, LUA_REGISTRYINDEX);
  push_from_launch(lua, "load");
  push_request(lua, request);
  lua_call(lua, 1, 1);
  script->plan_reference = luaL_ref(lua, LUA_REGISTRYINDEX);
  return 0;
}

bool script_load(Script *script, const ScriptRequest *request, const Console *console, Fault *fault) {
  *script = (Script){.host = lua_host_create(request->adopted),
                     .console = console,
                     .launch_reference = LUA_NOREF,
                     .tables_reference = LUA_NOREF,
                     .plan_reference = LUA_NOREF};
  if (!script->host) return fault_set(fault, REASON_ERROR, "not enough memory to start Lua");
  if (request->has_watchdog && !lua_host_start_watchdog(script->host, fault)) return false;
  return protect(script, run_launch, request, fault);
}

static int lighten(lua_State *lua) {
  push_from_launch(lua, "lighten");
  lua_call(lua, 0, 0);
  return 0;
}

bool script_bind(Script *script, Arena *arena, Fault *fault) {
  lua_State *lua = state_of(script);
  lua_rawgeti(lua, LUA_REGISTRYINDEX, script->plan_reference);
  script->plan = plan_read(lua, -1, arena);
  lua_pop(lua, 1);
  return protect(script, lighten, NULL, fault) &&
         lua_host_bind(script->host, arena, script->plan, &script->functions, fault);
}

uint64_t script_fingerprint(const Script *script) { return (uint64_t)plan_int(script->plan, "fingerprint", 0); }

void script_watch_timeouts(Script *script, TimeoutHook hook, void *context) {
  Timeouts *timeouts = lua_host_timeouts(script->host);
  timeouts->hook = hook;
  timeouts->hook_context = context;
}

void script_begin_turn(Script *script, const TimedOutCall *recorded, size_t recorded_count) {
  timeouts_begin_turn(lua_host_timeouts(script->host), recorded, recorded_count);
}

void script_attach(Script *script, Engine *engine) { native_attach(state_of(script), engine); }

void script_set_waiting(Script *script, bool is_waiting) {
  (is_waiting ? lua_host_pause : lua_host_resume)(script->host);
}

size_t script_heap_bytes(const Script *script) { return lua_host_heap_bytes(script->host); }

typedef struct Description {
  const Engine *engine;
  uint64_t total, checkpoint;
  bool as_json;
  const char *text;
} Description;

static void set_bytes(lua_State *lua, const char *key, uint64_t bytes) {
  lua_pushinteger(lua, (lua_Integer)bytes);
  lua_setfield(lua, -2, key);
}

static void push_sizes(lua_State *lua, const Description *description) {
  const Engine *engine = description->engine;
  lua_newtable(lua);
  set_bytes(lua, "total", description->total);
  set_bytes(lua, "checkpoint", description->checkpoint);
  lua_newtable(lua);
  for (size_t i = 0; i < engine->step_count; i++) {
    lua_pushinteger(lua, (lua_Integer)engine_step_bytes(engine, i));
    lua_rawseti(lua, -2, (lua_Integer)i + 1);
  }
  lua_setfield(lua, -2, "steps");
}

static int describe(lua_State *lua) {
  Description *description = lua_touserdata(lua, 2);
  push_from_launch(lua, "describe");
  push_sizes(lua, description);
  lua_pushboolean(lua, description->as_json);
  lua_call(lua, 2, 1);
  description->text = lua_tostring(lua, -1);
  lua_setfield(lua, LUA_REGISTRYINDEX, "weir.description");
  return 0;
}

const char *script_describe(Script *script, const Engine *engine, uint64_t total, uint64_t checkpoint, bool as_json,
                            Fault *fault) {
  Description description = {engine, total, checkpoint, as_json, NULL};
  return protect(script, describe, &description, fault) ? description.text : NULL;
}

// The table's name and the table are on top of the stack.
static bool save_table(Script *script, Buffer *out) {
  lua_State *lua = state_of(script);
  size_t start = out->size;
  Fault fault;
  int top = lua_gettop(lua);
  if (script_pack(lua, top - 1, out, 1, &fault) && script_pack_to_save(lua, top, out, &fault)) return true;
  if (!script->has_warned) {
    console_say(script->console, "weir.state(\"%s\") is not saved: %s", lua_tostring(lua, top - 1),
                out->overflowed ? "it is larger than `lua_memory`" : fault.detail);
  }
  script->has_warned = true;
  buffer_truncate(out, start);
  return false;
}

void script_save_state(Script *script, Buffer *out) {
  lua_State *lua = state_of(script);
  char *head = out->data + out->size;
  size_t count = 0;
  out->size += PACKED_HEAD_BYTES;
  lua_rawgeti(lua, LUA_REGISTRYINDEX, script->tables_reference);
  for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) count += save_table(script, out);
  lua_pop(lua, 1);
  packed_write_wide_head(head, TOKEN_MAP, count);
}

typedef struct PackedCall {
  const char *name;
  Bytes packed;
} PackedCall;

static int call_with_packed(lua_State *lua) {
  const PackedCall *call = lua_touserdata(lua, 2);
  push_from_launch(lua, call->name);
  lua_pushlstring(lua, call->packed.data, call->packed.size);
  lua_call(lua, 1, 0);
  return 0;
}

bool script_restore_state(Script *script, Bytes packed, Fault *fault) {
  return protect(script, call_with_packed, &(PackedCall){"restore", packed}, fault);
}

bool script_finish(Script *script, Bytes stats, Fault *fault) {
  return protect(script, call_with_packed, &(PackedCall){"finish", stats}, fault);
}

void script_close(Script *script) {
  if (!script->host) return;
  lua_State *lua = state_of(script);
  if (script->plan) native_attach(lua, NULL);
  luaL_unref(lua, LUA_REGISTRYINDEX, script->launch_reference);
  luaL_unref(lua, LUA_REGISTRYINDEX, script->tables_reference);
  luaL_unref(lua, LUA_REGISTRYINDEX, script->plan_reference);
  lua_host_destroy(script->host);
  script->host = NULL;
}
