// Rows and values as Lua sees them. All of these may raise, so they belong inside a protected call.
#ifndef WEIR_SCRIPT_ROW_TABLE_H
#define WEIR_SCRIPT_ROW_TABLE_H

#include <lua.h>

#include "row/function.h"

typedef struct TableField {
  const Field *field;
  int name_reference;
} TableField;

// How one argument of a function becomes a table. References are into Lua's registry.
typedef struct RowTable {
  const Schema *schema;
  TableField *fields;  // those that the function can see
  size_t count;
  int metatable_reference;  // makes a wrong name an error; LUA_REFNIL for a plain table
  int reused_reference;     // LUA_REFNIL unless the function provably lets go of the table
} RowTable;

// Reads a weir.ArgumentPlan, and then the weir.ArgumentBinding on top of the stack.
void row_table_init(RowTable *table, Arena *arena, const Plan *plan);
void row_table_bind(RowTable *table, lua_State *lua);

void row_table_push(const RowTable *table, lua_State *lua, const Word *row, bool may_reuse);

// A table with none of the fields, for a function to fill.
void row_table_push_empty(const RowTable *table, lua_State *lua, bool may_reuse);

// Writes the table at the positive `index` back into a row. Fails as `field_store` does.
bool row_table_store(const RowTable *table, lua_State *lua, int index, Word *row, Fault *fault);

// The same into a row of another schema, in which `fields` gives the place of each of the table's.
bool row_table_store_in(const RowTable *table, lua_State *lua, int index, const Field *const *fields, Word *row,
                        Fault *fault);

// Writes the value at `index` into a field. Fails as `field_store` does.
bool script_store(lua_State *lua, int index, const Field *field, Word *row, Fault *fault);

// A boolean, a number or text. Any other value is nil.
static inline void script_push_scalar(lua_State *lua, const Value *value) {
  if (value->kind == VALUE_INTEGER) {
    lua_pushinteger(lua, value->integer);
  } else if (value->kind == VALUE_REAL) {
    lua_pushnumber(lua, value->real);
  } else if (value->kind == VALUE_TEXT) {
    lua_pushlstring(lua, value->text.data, value->text.size);
  } else if (value->kind == VALUE_BOOL) {
    lua_pushboolean(lua, value->integer != 0);
  } else {
    lua_pushnil(lua);
  }
}

// The same, and the value of an `any` as data.h describes it.
void script_push_value(lua_State *lua, const Value *value);

// For `script_to_value`: a value whose Lua type is neither number nor string.
Value script_to_other_value(lua_State *lua, int index, int type);

// Never raises. Text lasts as long as the Lua value. `weir.null` is missing, and a table is a VALUE_OTHER.
static inline Value script_to_value(lua_State *lua, int index) {
  int type = lua_type(lua, index);
  if (type == LUA_TNUMBER) {
    if (lua_isinteger(lua, index)) return (Value){VALUE_INTEGER, .integer = lua_tointeger(lua, index)};
    return (Value){VALUE_REAL, .real = lua_tonumber(lua, index)};
  }
  if (type != LUA_TSTRING) return script_to_other_value(lua, index, type);
  size_t size = 0;
  const char *text = lua_tolstring(lua, index, &size);
  return (Value){VALUE_TEXT, .text = {text, size}};
}

Bytes script_check_bytes(lua_State *lua, int index);

// Pushes the buffer's memory as a userdata, so that Lua frees it whatever happens.
Buffer script_push_buffer(lua_State *lua, size_t capacity);

// Raises the fault's text. The message handler adds the script's line. Never returns.
int script_raise(lua_State *lua, const Fault *fault);

// A reference to `table[key]`, for the table on top of the stack.
int script_reference(lua_State *lua, const char *key);

#endif
