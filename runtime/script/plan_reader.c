#include "script/plan_reader.h"

#include <stdlib.h>

// A plan has thousands of small parts, so they are cut from larger blocks.
enum { POOL_BYTES = 16 * 1024, STACK_PER_LEVEL = 4 };

typedef struct PlanReader {
  lua_State *lua;
  Arena *arena;
  char *pool;
  size_t pool_left;
} PlanReader;

static void *take(PlanReader *reader, size_t bytes) {
  bytes = words_for(bytes) * sizeof(Word);
  if (bytes > POOL_BYTES / 8) return arena_take(reader->arena, bytes, 1);
  if (bytes > reader->pool_left) {
    reader->pool = arena_take(reader->arena, POOL_BYTES, 1);
    reader->pool_left = POOL_BYTES;
  }
  reader->pool_left -= bytes;
  return reader->pool + reader->pool_left;
}

static Bytes read_text(PlanReader *reader, int index) {
  size_t size = 0;
  const char *text = lua_tolstring(reader->lua, index, &size);
  return (Bytes){memcpy(take(reader, size + 1), text, size), size};
}

static Plan read_value(PlanReader *reader);

static int by_key(const void *a, const void *b) { return strcmp(((const Plan *)a)->key, ((const Plan *)b)->key); }

static Plan read_map(PlanReader *reader) {
  lua_State *lua = reader->lua;
  size_t count = 0;
  for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) count += lua_type(lua, -2) == LUA_TSTRING;
  if (count == 0) return (Plan){.kind = PLAN_TABLE, .items = take(reader, 0)};  // so that `items + count` is defined
  Plan *items = take(reader, count * sizeof(Plan)), *item = items;
  for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
    if (lua_type(lua, -2) != LUA_TSTRING) continue;
    *item = read_value(reader);
    item++->key = read_text(reader, -2).data;
  }
  qsort(items, count, sizeof(Plan), by_key);
  return (Plan){.kind = PLAN_TABLE, .items = items, .count = count};
}

static Plan read_table(PlanReader *reader) {
  // Fails as out of memory.
  if (!lua_checkstack(reader->lua, STACK_PER_LEVEL)) arena_take(reader->arena, UINT64_MAX, 1);
  size_t count = (size_t)lua_rawlen(reader->lua, -1);
  if (count == 0) return read_map(reader);
  Plan *items = take(reader, count * sizeof(Plan));
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(reader->lua, -1, (lua_Integer)i + 1);
    items[i] = read_value(reader);
    lua_pop(reader->lua, 1);
  }
  return (Plan){.kind = PLAN_TABLE, .items = items, .count = count};
}

// Reads the top of the stack, and leaves it there.
static Plan read_value(PlanReader *reader) {
  lua_State *lua = reader->lua;
  switch (lua_type(lua, -1)) {
    case LUA_TBOOLEAN:
      return (Plan){.kind = PLAN_BOOL, .integer = lua_toboolean(lua, -1)};
    case LUA_TNUMBER:
      if (lua_isinteger(lua, -1)) return (Plan){.kind = PLAN_INTEGER, .integer = lua_tointeger(lua, -1)};
      return (Plan){.kind = PLAN_REAL, .real = lua_tonumber(lua, -1)};
    case LUA_TSTRING:
      return (Plan){.kind = PLAN_TEXT, .text = read_text(reader, -1)};
    case LUA_TTABLE:
      return read_table(reader);
    default:
      return (Plan){.kind = PLAN_NIL};
  }
}

const Plan *plan_read(lua_State *lua, int index, Arena *arena) {
  PlanReader reader = {.lua = lua, .arena = arena};
  Plan *plan = take(&reader, sizeof *plan);
  lua_pushvalue(lua, index);
  *plan = read_value(&reader);
  lua_pop(lua, 1);
  return plan;
}
