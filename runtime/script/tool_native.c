#include "script/tool_native.h"

#include <inttypes.h>
#include <lauxlib.h>
#include <stdio.h>

#include "codec/leaves.h"
#include "row/time_text.h"
#include "script/row_table.h"

// The arguments of `leaves`.
enum { SAMPLE = 1, ON_RECORD, ON_LEAF, ON_REJECT };

static void push_instant(lua_State *lua, Instant instant) {
  int64_t time = 0;
  if (instant_to_time(instant, &time)) {
    lua_pushinteger(lua, time);
  } else {
    lua_pushnil(lua);
  }
}

// Pushes the value and its kind: "plain", "instant" (in nanoseconds) or "other" (nil). An integer past 63 bits becomes
// its digits, as a string field takes it.
static void push_value(lua_State *lua, const Value *value) {
  char digits[24];
  if (value->kind == VALUE_UNSIGNED) {
    snprintf(digits, sizeof digits, "%" PRIu64, (uint64_t)value->integer);
    lua_pushstring(lua, digits);
  } else if (value->kind == VALUE_INSTANT) {
    push_instant(lua, value->instant);
  } else {
    script_push_value(lua, value);
  }
  lua_pushstring(lua, value->kind == VALUE_INSTANT ? "instant" : value->kind == VALUE_OTHER ? "other" : "plain");
}

static void visit_record(void *lua) {
  lua_pushvalue(lua, ON_RECORD);
  lua_call(lua, 0, 0);
}

// A msgpack map may have keys that no `path` can name.
static bool is_path_step(const Value *key) {
  return key->kind == VALUE_TEXT || (key->kind == VALUE_INTEGER && key->integer >= 1 && key->integer <= INT32_MAX);
}

static void visit_leaf(void *lua, const Leaf *leaf) {
  for (size_t i = 0; i < leaf->depth; i++) {
    if (!is_path_step(&leaf->path[i])) return;
  }
  lua_pushvalue(lua, ON_LEAF);
  push_value(lua, &leaf->value);
  lua_pushinteger(lua, (lua_Integer)leaf->text.size);
  for (size_t i = 0; i < leaf->depth; i++) script_push_value(lua, &leaf->path[i]);
  lua_call(lua, 3 + (int)leaf->depth, 0);
}

static void visit_reject(void *lua, const Fault *fault, Bytes record) {
  lua_pushvalue(lua, ON_REJECT);
  lua_pushstring(lua, fault->detail);
  lua_call(lua, 1, 0);
}

static bool get_flag(lua_State *lua, const char *key) {
  lua_getfield(lua, SAMPLE, key);
  return lua_toboolean(lua, -1);
}

// `leaves(sample, on_record, on_leaf, on_reject)`, where `sample` has the fields of a LeafSample, and `on_leaf` gets
// the value, its kind, the bytes of a CSV cell, and the steps of the path. Returns true, or nil and why not.
static int leaves(lua_State *lua) {
  luaL_checkstack(lua, 2 * LEAF_DEPTH_LIMIT, NULL);
  LeafSample sample = {.is_compressed = get_flag(lua, "is_compressed"), .is_cut = get_flag(lua, "is_cut")};
  lua_getfield(lua, SAMPLE, "format");
  sample.format = luaL_checkstring(lua, -1);
  lua_getfield(lua, SAMPLE, "bytes");
  sample.bytes.data = luaL_checklstring(lua, -1, &sample.bytes.size);
  Fault fault;
  if (leaves_list(&sample, &(LeafVisitor){visit_record, visit_leaf, visit_reject, .context = lua}, &fault)) {
    lua_pushboolean(lua, true);
    return 1;
  }
  lua_pushnil(lua);
  lua_pushstring(lua, fault.detail);
  return 2;
}

// `time(text, format)`: nanoseconds since 1970, or nil.
static int time_of(lua_State *lua) {
  Bytes text = {0};
  text.data = luaL_checklstring(lua, 1, &text.size);
  Instant instant;
  if (!time_from_text(text, luaL_optstring(lua, 2, NULL), NULL, &instant)) return 0;
  push_instant(lua, instant);
  return 1;
}

int tool_native_open(lua_State *lua) {
  static const luaL_Reg functions[] = {{"leaves", leaves}, {"time", time_of}, {NULL, NULL}};
  luaL_newlib(lua, functions);
  return 1;
}
