// While a value is packed no Lua code runs and no Lua object is made, so its tables cannot change.
#include "script/pack.h"

#include <stdlib.h>

#include "row/packed.h"
#include "script/data.h"
#include "script/stack.h"

// Larger maps are sorted in room borrowed from Lua's heap.
enum { SMALL_MAP = 16 };

// A table with only positive integer keys is a list with holes if it is this short, or at least half full.
enum { SHORT_LIST = 16 };

// The stack slots that one table needs, apart from the entries of a map.
enum { TABLE_SLOTS = 6 };

typedef struct Packing {
  lua_State *lua;
  Buffer *out;
  size_t depth_limit;
  Fault *fault;
  bool is_saving;
} Packing;

// The table that is being packed. `index` and `layout` are places on the stack.
typedef struct Table {
  int index, layout, layout_type;
  size_t depth;
  size_t count;           // of its entries
  size_t list_count;      // of those with a positive integer key
  uint64_t last_in_list;  // the greatest such key
} Table;

typedef struct Entry {
  uint64_t position;  // of its key in the table's layout, from 0; UINT64_MAX if it is not there
  Value key;
  int key_index;  // on the stack; the value is next
} Entry;

static bool pack_at(Packing *packing, int index, size_t depth);

static bool fail_for_memory(const Packing *packing) {
  return fault_set(packing->fault, REASON_ERROR, "not enough memory to write a table; see `lua_memory` in weir.limits");
}

static void append_head(Buffer *out, TokenKind kind, size_t count) {
  char head[PACKED_HEAD_BYTES];
  buffer_append(out, text_between(head, packed_write_head(head, kind, count)));
}

// `value` is that of the Lua value at `index`.
static inline bool pack_scalar(Packing *packing, int index, Value value) {
  Buffer *out = packing->out;
  if (value.kind >= VALUE_OTHER) {
    Bytes boxed = data_boxed(packing->lua, index);
    if (!boxed.data) return fault_set(packing->fault, REASON_TYPE, "%s cannot be written as data", value.text.data);
    value = (Value){VALUE_PACKED, .text = boxed};
  }
  size_t room = out->capacity - out->size;
  size_t most = PACKED_NUMBER_BYTES + (value.kind >= VALUE_TEXT ? value.text.size : 0);
  if (most > room && packed_size(&value) > room) {
    out->overflowed = true;
  } else {
    out->size = (size_t)(packed_write(out->data + out->size, &value) - out->data);
  }
  return true;
}

// Maps ---------------------------------------------------------------------------------------------------------------

static int compare_entries(const void *left, const void *right) {
  const Entry *first = left, *second = right;
  if (first->position != second->position) return first->position < second->position ? -1 : 1;
  const Value *a = &first->key, *b = &second->key;
  if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
  if (a->kind == VALUE_REAL) return (a->real > b->real) - (a->real < b->real);
  if (a->kind == VALUE_TEXT || a->kind == VALUE_LITERAL) return bytes_compare(a->text, b->text);
  return a->kind == VALUE_OTHER ? 0 : (a->integer > b->integer) - (a->integer < b->integer);
}

// Puts each entry at its position, which takes no comparisons. False if keys have been added or removed.
static bool place_entries(Entry *entries, size_t count) {
  for (size_t i = 0; i < count; i++) {
    while (entries[i].position != i) {
      Entry moved = entries[i];
      if (moved.position >= count || entries[moved.position].position == moved.position) return false;
      entries[i] = entries[moved.position];
      entries[moved.position] = moved;
    }
  }
  return true;
}

// The few keys of a record are sorted by insertion, which costs less than a call of qsort.
static void sort_entries(Entry *entries, size_t count) {
  if (count > SMALL_MAP) {
    qsort(entries, count, sizeof *entries, compare_entries);
    return;
  }
  for (size_t sorted = 1; sorted < count; sorted++) {
    Entry next = entries[sorted];
    size_t at = sorted;
    for (; at > 0 && compare_entries(&next, &entries[at - 1]) < 0; at--) entries[at] = entries[at - 1];
    entries[at] = next;
  }
}

// For the key on top of the stack.
static uint64_t position_in_layout(lua_State *lua, const Table *table) {
  if (table->layout_type != LUA_TTABLE) return UINT64_MAX;
  lua_pushvalue(lua, -1);
  lua_rawget(lua, table->layout);
  uint64_t position = (uint64_t)lua_tointeger(lua, -1) - 1;
  lua_pop(lua, 1);
  return position;
}

static bool pack_entry(Packing *packing, int key_index, Value key, size_t depth) {
  return pack_scalar(packing, key_index, key) && pack_at(packing, key_index + 1, depth);
}

// Leaves every key and value on the stack.
static bool pack_sorted(Packing *packing, const Table *table, Entry *entries) {
  lua_State *lua = packing->lua;
  size_t count = 0;
  int first = lua_gettop(lua) + 1;
  for (lua_pushnil(lua); count < table->count && lua_next(lua, table->index); count++) {
    lua_pushvalue(lua, -2);
    entries[count] = (Entry){position_in_layout(lua, table), script_to_value(lua, -1), first + 2 * (int)count};
  }
  if (!place_entries(entries, count)) sort_entries(entries, count);
  for (size_t i = 0; i < count; i++) {
    if (!pack_entry(packing, entries[i].key_index, entries[i].key, table->depth)) return false;
  }
  return true;
}

static bool pack_unsorted(Packing *packing, const Table *table) {
  if (!packing->is_saving) return fail_for_memory(packing);
  lua_State *lua = packing->lua;
  for (lua_pushnil(lua); lua_next(lua, table->index); lua_pop(lua, 1)) {
    if (!pack_entry(packing, lua_gettop(lua) - 1, script_to_value(lua, -2), table->depth)) return false;
  }
  return true;
}

static bool pack_entries(Packing *packing, const Table *table) {
  if (!lua_checkstack(packing->lua, 2 * (int)table->count + TABLE_SLOTS)) return pack_unsorted(packing, table);
  Entry few[SMALL_MAP];
  if (table->count <= SMALL_MAP) return pack_sorted(packing, table, few);
  void *heap = NULL;
  lua_Alloc reallocate = lua_getallocf(packing->lua, &heap);
  Entry *many = reallocate(heap, NULL, 0, table->count * sizeof(Entry));
  if (!many) return pack_unsorted(packing, table);
  bool is_packed = pack_sorted(packing, table, many);
  reallocate(heap, many, table->count * sizeof(Entry), 0);
  return is_packed;
}

static bool pack_map(Packing *packing, const Table *table) {
  bool saves_layout = packing->is_saving && table->layout_type != LUA_TNIL;
  append_head(packing->out, TOKEN_MAP, table->count + saves_layout);
  if (saves_layout) buffer_append(packing->out, SAVED_LAYOUT_KEY);
  return (!saves_layout || pack_at(packing, table->layout, table->depth)) && pack_entries(packing, table);
}

// Lists --------------------------------------------------------------------------------------------------------------

static bool pack_list(Packing *packing, const Table *table) {
  if (table->list_count < table->count || table->last_in_list > UINT32_MAX) {
    return fault_set(packing->fault, REASON_TYPE, "a list has a key that is no position");
  }
  append_head(packing->out, TOKEN_LIST, (size_t)table->last_in_list);
  int item = lua_gettop(packing->lua) + 1;
  for (uint64_t i = 1; i <= table->last_in_list; i++) {
    lua_rawgeti(packing->lua, table->index, (lua_Integer)i);
    if (!pack_at(packing, item, table->depth)) return false;
    lua_pop(packing->lua, 1);
  }
  return true;
}

// Saved state must come back with its holes, so there only a full list without a layout is written as a list.
static bool is_list(const Packing *packing, const Table *table) {
  if (table->layout_type != LUA_TNIL) return table->layout_type == LUA_TBOOLEAN && !packing->is_saving;
  if (table->count == 0 || table->list_count < table->count) return false;
  return table->last_in_list <= (packing->is_saving ? table->count : max_size(2 * table->count, SHORT_LIST));
}

// Any value ----------------------------------------------------------------------------------------------------------

static void count_entries(lua_State *lua, Table *table) {
  for (lua_pushnil(lua); lua_next(lua, table->index); lua_pop(lua, 1)) {
    lua_Integer key = lua_isinteger(lua, -2) ? lua_tointeger(lua, -2) : 0;
    table->count++;
    if (key <= 0) continue;
    table->list_count++;
    if ((uint64_t)key > table->last_in_list) table->last_in_list = (uint64_t)key;
  }
}

static bool pack_table(Packing *packing, int index, size_t depth) {
  lua_State *lua = packing->lua;
  if (depth > packing->depth_limit) {
    return fault_set(packing->fault, REASON_RANGE, "a table holds itself, or is nested more than %zu deep%s",
                     packing->depth_limit,
                     packing->depth_limit < PACKED_MAX_DEPTH ? "; see `depth` in weir.limits" : "");
  }
  if (!lua_checkstack(lua, TABLE_SLOTS)) return fail_for_memory(packing);
  Table table = {.index = index, .layout = lua_gettop(lua) + 1, .depth = depth};
  table.layout_type = data_push_layout(lua, index);
  count_entries(lua, &table);
  bool is_packed = is_list(packing, &table) ? pack_list(packing, &table) : pack_map(packing, &table);
  lua_settop(lua, table.layout - 1);
  return is_packed;
}

static bool pack_at(Packing *packing, int index, size_t depth) {
  Value value = script_to_value(packing->lua, index);
  bool is_table = value.kind == VALUE_OTHER && lua_istable(packing->lua, index);
  if (!(is_table ? pack_table(packing, index, depth + 1) : pack_scalar(packing, index, value))) return false;
  if (!packing->out->overflowed) return true;
  return fault_set(packing->fault, REASON_RANGE, "a value takes more than %zu bytes; see `message` in weir.limits",
                   packing->out->capacity);
}

bool script_pack(lua_State *lua, int index, Buffer *out, size_t depth_limit, Fault *fault) {
  return pack_at(&(Packing){lua, out, depth_limit, fault, false}, lua_absindex(lua, index), 0);
}

bool script_pack_to_save(lua_State *lua, int index, Buffer *out, Fault *fault) {
  // The saved tables are the values of one more map.
  return pack_at(&(Packing){lua, out, PACKED_MAX_DEPTH, fault, true}, lua_absindex(lua, index), 1);
}

Bytes script_pack_whole(lua_State *lua, int index, char room[static FIRST_PACK_BYTES]) {
  Buffer packed = {.data = room, .capacity = FIRST_PACK_BYTES};
  int top = lua_gettop(lua);
  index = lua_absindex(lua, index);
  Fault fault;
  while (!script_pack(lua, index, &packed, PACKED_MAX_DEPTH, &fault)) {
    if (!packed.overflowed) script_raise(lua, &fault);
    lua_settop(lua, top);
    packed = script_push_buffer(lua, packed.capacity * 2);
  }
  return buffer_bytes(&packed);
}
