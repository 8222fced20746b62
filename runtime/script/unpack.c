#define XXH_INLINE_ALL
#include <lauxlib.h>
#include <limits.h>
#include <xxhash.h>

#include "row/number_text.h"
#include "row/packed.h"
#include "script/data.h"
#include "script/pack.h"
#include "script/stack.h"

// The stack slots that one list or map needs while it is filled.
enum { TABLE_SLOTS = 8 };

typedef struct Unpacking {
  lua_State *lua;
  Cursor cursor;
  UnpackStyle style;
} Unpacking;

static void push_next(Unpacking *unpacking, size_t depth);

static void push_scalar(const Unpacking *unpacking, const Value *value, const char *start) {
  lua_State *lua = unpacking->lua;
  bool is_plain = unpacking->style == UNPACK_PLAIN;
  if (value->kind == VALUE_MISSING || (value->kind == VALUE_LITERAL && !literal_has_digits(value->text))) {
    (is_plain ? lua_pushnil : data_push_null)(lua);
  } else if (value->kind < VALUE_OTHER) {
    script_push_scalar(lua, value);
  } else {
    data_push_boxed(lua, text_between(start, unpacking->cursor.at));
  }
}

static void push_list(Unpacking *unpacking, int count, size_t depth) {
  lua_State *lua = unpacking->lua;
  lua_createtable(lua, count, 0);
  for (int i = 0; i < count; i++) {
    push_next(unpacking, depth);
    lua_rawseti(lua, -2, i + 1);
  }
  if (unpacking->style != UNPACK_EXACT) return;
  data_push_list_metatable(lua);
  lua_setmetatable(lua, -2);
}

// Pushes the positions of a map's keys. Of a key that comes twice, the first position counts.
static void push_positions(const Unpacking *unpacking, Cursor entries, int count) {
  Unpacking again = {unpacking->lua, entries, unpacking->style};
  lua_State *lua = again.lua;
  lua_createtable(lua, 0, count);
  for (int position = 1; position <= count; position++) {
    push_next(&again, 0);
    packed_skip(&again.cursor, PACKED_MAX_DEPTH);
    lua_pushvalue(lua, -1);
    if (lua_rawget(lua, -3) == LUA_TNIL) {
      lua_pop(lua, 1);
      lua_pushinteger(lua, position);
    }
    lua_rawset(lua, -3);
  }
}

// Gives the table on top of the stack the metatable that has been cached under `hash`. False if there is none.
static bool set_cached_metatable(lua_State *lua, uint64_t hash) {
  data_push_metatable_cache(lua);
  bool is_cached = lua_rawgeti(lua, -1, (lua_Integer)hash) == LUA_TTABLE;
  if (is_cached) lua_setmetatable(lua, -3);
  lua_pop(lua, is_cached ? 1 : 2);
  return is_cached;
}

// Pops a layout, and gives the table below it a metatable with that layout.
static void set_new_metatable(lua_State *lua, uint64_t hash) {
  data_make_metatable(lua);
  data_push_metatable_cache(lua);
  lua_pushvalue(lua, -2);
  lua_rawseti(lua, -2, (lua_Integer)hash);
  lua_pop(lua, 1);
  lua_setmetatable(lua, -2);
}

static uint64_t hash_since(const Unpacking *unpacking, const char *start, uint64_t seed) {
  return XXH3_64bits_withSeed(start, (size_t)(unpacking->cursor.at - start), seed);
}

// Reads the first entry of a saved map if it is the table's layout, and says whether it was.
static bool restore_layout(Unpacking *unpacking, size_t depth) {
  const char *start = unpacking->cursor.at;
  if (!bytes_start_with(text_between(start, unpacking->cursor.end), SAVED_LAYOUT_KEY)) return false;
  unpacking->cursor.at += SAVED_LAYOUT_KEY.size;
  push_next(unpacking, depth);
  lua_State *lua = unpacking->lua;
  uint64_t hash = hash_since(unpacking, start, 0);
  lua_pushvalue(lua, -2);
  bool is_cached = set_cached_metatable(lua, hash);
  lua_pop(lua, is_cached ? 2 : 1);
  if (!is_cached) set_new_metatable(lua, hash);
  return true;
}

static void push_map(Unpacking *unpacking, int count, size_t depth) {
  lua_State *lua = unpacking->lua;
  lua_createtable(lua, 0, count);
  if (unpacking->style == UNPACK_SAVED && count > 0) count -= restore_layout(unpacking, depth);
  Cursor entries = unpacking->cursor;
  uint64_t keys_hash = 0;
  for (int i = 0; i < count; i++) {
    const char *key = unpacking->cursor.at;
    push_next(unpacking, depth);
    keys_hash = hash_since(unpacking, key, keys_hash);
    push_next(unpacking, depth);
    lua_rawset(lua, -3);
  }
  if (unpacking->style != UNPACK_EXACT || count == 0 || set_cached_metatable(lua, keys_hash)) return;
  push_positions(unpacking, entries, count);
  set_new_metatable(lua, keys_hash);
}

static void push_next(Unpacking *unpacking, size_t depth) {
  lua_State *lua = unpacking->lua;
  const char *start = unpacking->cursor.at;
  Token token = {0};
  if (packed_next(&unpacking->cursor, &token) != SCAN_OK) luaL_error(lua, "malformed msgpack");
  if (token.kind == TOKEN_SCALAR) {
    push_scalar(unpacking, &token.value, start);
    return;
  }
  // Each item takes a byte at least, so a false count cannot make a large table.
  if (token.count > min_size(cursor_left(&unpacking->cursor), INT_MAX)) luaL_error(lua, "malformed msgpack");
  if (depth == PACKED_MAX_DEPTH) luaL_error(lua, "msgpack is nested more than %d deep", PACKED_MAX_DEPTH);
  luaL_checkstack(lua, TABLE_SLOTS, NULL);
  (token.kind == TOKEN_MAP ? push_map : push_list)(unpacking, (int)token.count, depth + 1);
}

void script_unpack(lua_State *lua, Bytes packed, UnpackStyle style) {
  Unpacking unpacking = {lua, cursor_of(packed), style};
  luaL_checkstack(lua, TABLE_SLOTS, NULL);
  push_next(&unpacking, 0);
  if (cursor_left(&unpacking.cursor)) luaL_error(lua, "malformed msgpack: more follows the value");
}
