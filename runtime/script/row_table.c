#include "script/row_table.h"

#include <assert.h>
#include <lauxlib.h>

#include "row/packed.h"
#include "script/data.h"
#include "script/pack.h"

void script_push_value(lua_State *lua, const Value *value) {
  if (value->kind == VALUE_PACKED) {
    script_unpack(lua, value->text, UNPACK_EXACT);
  } else {
    script_push_scalar(lua, value);
  }
}

void row_table_init(RowTable *table, Arena *arena, const Plan *plan) {
  const Plan *seen = plan_get(plan, "seen");
  table->schema = schema_from_plan(arena, plan_get(plan, "fields"));
  table->count = seen->count;
  table->fields = ARENA_ARRAY(arena, TableField, seen->count);
  for (size_t i = 0; i < seen->count; i++)
    table->fields[i].field = schema_find(table->schema, seen->items[i].text.data);
}

void row_table_bind(RowTable *table, lua_State *lua) {
  table->metatable_reference = script_reference(lua, "metatable");
  table->reused_reference = script_reference(lua, "reused");
  for (size_t i = 0; i < table->count; i++) {
    lua_pushstring(lua, table->fields[i].field->name);
    table->fields[i].name_reference = luaL_ref(lua, LUA_REGISTRYINDEX);
  }
}

// With no row, every field is nil.
static inline void push_table(const RowTable *table, lua_State *lua, const Word *row, bool may_reuse) {
  bool is_reused = may_reuse && table->reused_reference != LUA_REFNIL;
  if (is_reused) {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, table->reused_reference);
  } else {
    lua_createtable(lua, 0, (int)table->count);
  }
  for (size_t i = 0; (row || is_reused) && i < table->count; i++) {
    Value value = row ? field_load(table->fields[i].field, row) : (Value){.kind = VALUE_MISSING};
    lua_rawgeti(lua, LUA_REGISTRYINDEX, table->fields[i].name_reference);
    script_push_value(lua, &value);
    lua_rawset(lua, -3);
  }
  if (is_reused || table->metatable_reference == LUA_REFNIL) return;
  lua_rawgeti(lua, LUA_REGISTRYINDEX, table->metatable_reference);
  lua_setmetatable(lua, -2);
}

void row_table_push(const RowTable *table, lua_State *lua, const Word *row, bool may_reuse) {
  push_table(table, lua, row, may_reuse);
}

void row_table_push_empty(const RowTable *table, lua_State *lua, bool may_reuse) {
  push_table(table, lua, NULL, may_reuse);
}

static bool store_table(lua_State *lua, int index, const Field *field, Word *row, Fault *fault) {
  Buffer cell = {.data = (char *)(row + field->at), .capacity = field->max_bytes};
  if (script_pack(lua, index, &cell, PACKED_MAX_DEPTH, fault)) {
    field_end_text(field, row, cell.size);
    return true;
  }
  if (!cell.overflowed) return fault_prefix(fault, "`%s`: ", field->name);
  return fault_set(fault, REASON_RANGE, "`%s` is too long for any(%zu); give its type a larger size", field->name,
                   field->max_bytes);
}

bool script_store(lua_State *lua, int index, const Field *field, Word *row, Fault *fault) {
  if (field->type == TYPE_ANY) {
    if (lua_istable(lua, index)) return store_table(lua, index, field, row, fault);
    Bytes boxed = data_boxed(lua, index);
    if (boxed.data) return field_store(field, row, &(Value){VALUE_PACKED, .text = boxed}, fault);
  }
  Value value = script_to_value(lua, index);
  return field_store(field, row, &value, fault);
}

static void push_entry(const TableField *entry, lua_State *lua, int table_index) {
  lua_rawgeti(lua, LUA_REGISTRYINDEX, entry->name_reference);
  lua_rawget(lua, table_index);
}

bool row_table_store(const RowTable *table, lua_State *lua, int index, Word *row, Fault *fault) {
  for (size_t i = 0; i < table->count; i++) {
    push_entry(&table->fields[i], lua, index);
    Value value = script_to_value(lua, -1);
    const Field *field = table->fields[i].field;
    bool is_stored = field_reads_as(field, row, &value) || script_store(lua, -1, field, row, fault);
    lua_pop(lua, 1);
    if (!is_stored) return false;
  }
  return true;
}

bool row_table_store_in(const RowTable *table, lua_State *lua, int index, const Field *const *fields, Word *row,
                        Fault *fault) {
  assert(table->count == table->schema->count);
  for (size_t i = 0; i < table->count; i++) {
    push_entry(&table->fields[i], lua, index);
    bool is_stored = script_store(lua, -1, fields[i], row, fault);
    lua_pop(lua, 1);
    if (!is_stored) return false;
  }
  return true;
}
