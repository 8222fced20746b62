// No Lua code runs here and no Lua object is made, so the tables cannot change while they are walked.
#include "script/pack.h"

#include <stdlib.h>

#include "base/cxx.h"
#include "codec/packed.h"
#include "script/row_table.h"

// Larger maps are sorted in room borrowed from Lua's heap.
enum { SMALL_MAP = 16 };

typedef struct Packing {
  lua_State *lua;
  msgpack_packer packer;
  Buffer *out;
  size_t depth_limit;
  Fault *fault;
  bool takes_any_order;  // of a map that there is no room to sort
} Packing;

typedef struct Entry {
  Value key;
  int value_index;  // on the stack
} Entry;

static bool pack_at(Packing *packing, int index, size_t depth);

static int append(void *out, const char *data, size_t size) {
  buffer_append(out, (Bytes){data, size});
  return 0;
}

static bool fail_for_memory(const Packing *packing) {
  return fault_set(packing->fault, REASON_ERROR, "not enough memory to write a table; see `lua_memory` in weir.limits");
}

static bool pack_scalar(Packing *packing, const Value *value) {
  if (value->kind == VALUE_OTHER) {
    return fault_set(packing->fault, REASON_TYPE, "%s cannot be written as data", value->text.data);
  }
  if (value->kind == VALUE_TEXT) {
    bool is_text = cxx_is_utf8(value->text.data, value->text.size);
    (is_text ? msgpack_pack_str : msgpack_pack_bin)(&packing->packer, value->text.size);
    buffer_append(packing->out, value->text);
  } else {
    char packed[PACKED_NUMBER_BYTES];
    buffer_append(packing->out, text_between(packed, packed_write(packed, value)));
  }
  return true;
}

static int compare_entries(const void *left, const void *right) {
  const Value *a = &((const Entry *)left)->key, *b = &((const Entry *)right)->key;
  if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
  if (a->kind == VALUE_REAL) return (a->real > b->real) - (a->real < b->real);
  if (a->kind != VALUE_TEXT && a->kind != VALUE_OTHER) return (a->integer > b->integer) - (a->integer < b->integer);
  return bytes_compare(a->text, b->text);
}

static bool pack_entries(Packing *packing, int table, Entry *entries, size_t room, size_t depth) {
  lua_State *lua = packing->lua;
  size_t count = 0;
  for (lua_pushnil(lua); count < room && lua_next(lua, table); lua_insert(lua, -2)) {
    entries[count++] = (Entry){script_to_value(lua, -2), lua_gettop(lua) - 1};
  }
  qsort(entries, count, sizeof *entries, compare_entries);
  msgpack_pack_map(&packing->packer, count);
  for (size_t i = 0; i < count; i++) {
    if (!pack_scalar(packing, &entries[i].key) || !pack_at(packing, entries[i].value_index, depth)) return false;
  }
  return true;
}

static bool pack_unsorted(Packing *packing, int table, size_t count, size_t depth) {
  if (!packing->takes_any_order) return fail_for_memory(packing);
  lua_State *lua = packing->lua;
  msgpack_pack_map(&packing->packer, count);
  for (lua_pushnil(lua); lua_next(lua, table); lua_pop(lua, 1)) {
    Value key = script_to_value(lua, -2);
    if (!pack_scalar(packing, &key) || !pack_at(packing, lua_gettop(lua), depth)) return false;
  }
  return true;
}

static bool pack_map(Packing *packing, int table, size_t count, size_t depth) {
  if (!lua_checkstack(packing->lua, (int)count + 2)) return pack_unsorted(packing, table, count, depth);
  Entry few[SMALL_MAP];
  if (count <= SMALL_MAP) return pack_entries(packing, table, few, count, depth);
  void *heap = NULL;
  lua_Alloc reallocate = lua_getallocf(packing->lua, &heap);
  Entry *many = reallocate(heap, NULL, 0, count * sizeof(Entry));
  if (!many) return pack_unsorted(packing, table, count, depth);
  bool is_packed = pack_entries(packing, table, many, count, depth);
  reallocate(heap, many, count * sizeof(Entry), 0);
  return is_packed;
}

static bool pack_list(Packing *packing, int table, size_t count, size_t depth) {
  msgpack_pack_array(&packing->packer, count);
  for (size_t i = 1; i <= count; i++) {
    lua_rawgeti(packing->lua, table, (lua_Integer)i);
    if (!pack_at(packing, lua_gettop(packing->lua), depth)) return false;
    lua_pop(packing->lua, 1);
  }
  return true;
}

// A table is a list if its keys are 1 to N, and N is not 0.
static bool pack_table(Packing *packing, int table, size_t depth) {
  lua_State *lua = packing->lua;
  if (depth > packing->depth_limit) {
    return fault_set(packing->fault, REASON_RANGE,
                     "a table holds itself, or is nested more than %zu deep; see `depth` in weir.limits",
                     packing->depth_limit);
  }
  if (!lua_checkstack(lua, 2)) return fail_for_memory(packing);
  int top = lua_gettop(lua);
  lua_Unsigned length = lua_rawlen(lua, table);
  size_t count = 0, in_list = 0;
  for (lua_pushnil(lua); lua_next(lua, table); lua_pop(lua, 1)) {
    count++;
    in_list += lua_isinteger(lua, -2) && (lua_Unsigned)lua_tointeger(lua, -2) - 1 < length;
  }
  bool is_list = count > 0 && count == length && count == in_list;
  bool is_packed = (is_list ? pack_list : pack_map)(packing, table, count, depth);
  lua_settop(lua, top);
  return is_packed;
}

static bool pack_at(Packing *packing, int index, size_t depth) {
  Value value = script_to_value(packing->lua, index);
  if (!(lua_istable(packing->lua, index) ? pack_table(packing, index, depth + 1) : pack_scalar(packing, &value))) {
    return false;
  }
  if (!packing->out->overflowed) return true;
  return fault_set(packing->fault, REASON_RANGE, "a value takes more than %zu bytes; see `message` in weir.limits",
                   packing->out->capacity);
}

bool script_pack(lua_State *lua, int index, Buffer *out, size_t depth_limit, Fault *fault) {
  return pack_at(&(Packing){lua, {out, append}, out, depth_limit, fault, false}, lua_absindex(lua, index), 0);
}

bool script_pack_to_save(lua_State *lua, int index, Buffer *out, size_t depth_limit, Fault *fault) {
  return pack_at(&(Packing){lua, {out, append}, out, depth_limit, fault, true}, lua_absindex(lua, index), 0);
}
