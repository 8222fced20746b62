// Rows and values as Lua sees them. All of these may raise, so they belong inside a protected call.
#ifndef WEIR_SCRIPT_ROW_TABLE_H
#define WEIR_SCRIPT_ROW_TABLE_H

#include <lua.h>

#include "row/function.h"
#include "script/stack.h"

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
  int reused_reference;     // LUA_REFNIL unless the function provably keeps no reference to the table
} RowTable;

// `row_table_init` reads a weir.ArgumentPlan, and then `row_table_bind` the weir.ArgumentBinding on top of the stack.
void row_table_init(RowTable *table, Arena *arena, const Plan *plan);
void row_table_bind(RowTable *table, lua_State *lua);

void row_table_push(const RowTable *table, lua_State *lua, const Word *row, bool may_reuse);

// A table with none of the fields, for a function to fill.
void row_table_push_empty(const RowTable *table, lua_State *lua, bool may_reuse);

// Writes the table at the positive `index` back into a row. Fails as `field_store` does.
bool row_table_store(const RowTable *table, lua_State *lua, int index, Word *row, Fault *fault);

// Like `row_table_store`, but into a row of another schema: `fields[i]` is the target of the table's field `i`.
bool row_table_store_in(const RowTable *table, lua_State *lua, int index, const Field *const *fields, Word *row,
                        Fault *fault);

// Writes the value at `index` into a field. Fails as `field_store` does.
bool script_store(lua_State *lua, int index, const Field *field, Word *row, Fault *fault);

// Pushes what `script_push_scalar` does, and also the value of an `any` as data.h describes it.
void script_push_value(lua_State *lua, const Value *value);

#endif
