#include "script/tool_native.h"

#include <inttypes.h>
#include <lauxlib.h>
#include <math.h>
#include <stdio.h>

#include "codec/leaves.h"
#include "codec/read/csv_layout.h"
#include "codec/read/csv_number.h"
#include "row/number_text.h"
#include "row/packed.h"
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

static bool is_list_or_map(const Value *other) {
  return bytes_equal(other->text, token_of_head(TOKEN_LIST, 0).value.text) ||
         bytes_equal(other->text, token_of_head(TOKEN_MAP, 0).value.text);
}

// Pushes the value and its kind: "plain", "instant" (in nanoseconds), "empty" for a list or map (nil), or "other"
// (nil). A number that Lua would round becomes its digits, as a string field takes it.
static void push_value(lua_State *lua, const Value *value) {
  char digits[24];
  if (value->kind == VALUE_UNSIGNED) {
    snprintf(digits, sizeof digits, "%" PRIu64, (uint64_t)value->integer);
    lua_pushstring(lua, digits);
  } else if (value->kind == VALUE_LITERAL && literal_has_digits(value->text)) {
    lua_pushlstring(lua, value->text.data, value->text.size);
  } else if (value->kind == VALUE_INSTANT) {
    push_instant(lua, value->instant);
  } else {
    script_push_value(lua, value);
  }
  lua_pushstring(lua, value->kind == VALUE_INSTANT ? "instant"
                      : value->kind != VALUE_OTHER ? "plain"
                      : is_list_or_map(value)      ? "empty"
                                                   : "other");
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
  lua_pushlstring(lua, leaf->text.data, leaf->text.size);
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
// the value, its kind, the text of a CSV cell, and the steps of the path. Returns true, or nil and why not.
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
  Bytes text = script_check_bytes(lua, 1);
  Instant instant;
  if (!time_from_text(text, luaL_optstring(lua, 2, NULL), NULL, &instant)) return 0;
  push_instant(lua, instant);
  return 1;
}

// `number(cell, decimal)`: the number that a CSV source with that `decimal` reads, or nil.
static int number_of(lua_State *lua) {
  Value cell = {VALUE_TEXT, .text = script_check_bytes(lua, 1)};
  NumberStyle style = {.decimal = *luaL_checkstring(lua, 2), .is_named = true};
  Fault unused;
  if (!cell.text.size || !csv_number_read(&style, &(Field){"", .type = TYPE_FLOAT}, &cell, &unused)) return 0;
  if (cell.kind == VALUE_UNSIGNED) cell = (Value){VALUE_REAL, .real = (double)(uint64_t)cell.integer};
  if (cell.kind != VALUE_INTEGER && !(cell.kind == VALUE_REAL && isfinite(cell.real))) return 0;
  script_push_scalar(lua, &cell);
  return 1;
}

static int may_mean_missing(lua_State *lua) {
  lua_pushboolean(lua, csv_may_mean_missing(script_check_bytes(lua, 1)));
  return 1;
}

// `csv_layout(text, is_cut)`: the delimiter and, if there is a row, the positions of the header and of the data.
static int csv_layout(lua_State *lua) {
  Bytes text = script_check_bytes(lua, 1);
  CsvLayout layout;
  if (!csv_layout_find(text, !lua_toboolean(lua, 2), &layout)) return luaL_error(lua, "not enough memory");
  lua_pushlstring(lua, &layout.delimiter, 1);
  if (!layout.header) return 1;
  lua_pushinteger(lua, layout.header - text.data + 1);
  lua_pushinteger(lua, layout.data - text.data + 1);
  return 3;
}

int tool_native_open(lua_State *lua) {
  static const luaL_Reg functions[] = {{"leaves", leaves},         {"time", time_of},
                                       {"number", number_of},      {"may_mean_missing", may_mean_missing},
                                       {"csv_layout", csv_layout}, {NULL, NULL}};
  luaL_newlib(lua, functions);
  return 1;
}
