#include "script/parameters.h"

#include <lauxlib.h>

#include "script/row_table.h"

typedef struct Parameter {
  int parent;      // the index of an earlier parameter, from 1, or 0 for the function itself
  int upvalue;     // 0 for an entry of a table
  size_t term;     // 0 if only its type matters
  bool is_pinned;  // the program is valid only for the value that this had when it was lifted
  bool is_given;   // the pinned value is used as it is, without a lookup
  int key_reference, pinned_reference;
  int type;
  ValueKind kind;
} Parameter;

void parameters_init(Parameters *parameters, Arena *arena, const Plan *plans) {
  *parameters = (Parameters){.items = ARENA_ARRAY(arena, Parameter, plans->count), .count = plans->count};
  for (size_t i = 0; i < plans->count; i++) {
    const Plan *plan = &plans->items[i];
    parameters->items[i] = (Parameter){.parent = (int)plan_size(plan, "parent"),
                                       .upvalue = (int)plan_optional_size(plan, "upvalue"),
                                       .term = plan_optional_size(plan, "term"),
                                       .is_pinned = plan_flag(plan, "is_pinned"),
                                       .is_given = plan_flag(plan, "is_given")};
  }
}

void parameters_bind(Parameters *parameters, lua_State *lua, size_t program_number) {
  parameters->function_reference = script_reference(lua, "fn");
  lua_getfield(lua, -1, "parameters");
  lua_geti(lua, -1, (lua_Integer)program_number);
  for (size_t i = 0; i < parameters->count; i++) {
    Parameter *parameter = &parameters->items[i];
    lua_geti(lua, -1, (lua_Integer)i + 1);
    parameter->key_reference = script_reference(lua, "key");
    if (parameter->is_pinned) parameter->pinned_reference = script_reference(lua, "sample");
    parameter->type = lua_getfield(lua, -1, "sample");
    parameter->kind = script_to_value(lua, -1).kind;
    lua_pop(lua, 2);
  }
  lua_pop(lua, 2);
}

// A table is represented by its index on the stack.
static Value value_on_top(lua_State *lua) {
  return lua_istable(lua, -1) ? (Value){VALUE_OTHER, .integer = lua_gettop(lua)} : script_to_value(lua, -1);
}

// Pushes the parameter's current value. False if the program is not valid for that value.
static bool push_checked(const Parameter *parameter, lua_State *lua, int parent) {
  if (parameter->is_given) {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, parameter->pinned_reference);
    return true;
  }
  if (parameter->upvalue) {
    lua_getupvalue(lua, parent, parameter->upvalue);
  } else {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, parameter->key_reference);
    if (lua_rawget(lua, parent) == LUA_TNIL && lua_getmetatable(lua, parent)) return false;
  }
  if (lua_type(lua, -1) != parameter->type) return false;
  if (parameter->type == LUA_TNUMBER && lua_isinteger(lua, -1) != (parameter->kind == VALUE_INTEGER)) return false;
  if (!parameter->is_pinned) return true;
  lua_rawgeti(lua, LUA_REGISTRYINDEX, parameter->pinned_reference);
  bool is_same = lua_rawequal(lua, -1, -2);
  lua_pop(lua, 1);
  return is_same;
}

bool parameters_push(const Parameters *parameters, lua_State *lua, Expression *expression) {
  if (parameters->count == 0) return true;
  if (!lua_checkstack(lua, (int)parameters->count + 2)) return false;
  int function = lua_gettop(lua) + 1;
  lua_rawgeti(lua, LUA_REGISTRYINDEX, parameters->function_reference);
  for (size_t i = 0; i < parameters->count; i++) {
    const Parameter *parameter = &parameters->items[i];
    if (!push_checked(parameter, lua, function + parameter->parent)) return false;
    if (!parameter->term) continue;
    Value value = value_on_top(lua);
    expression_set(expression, parameter->term, &value);
  }
  return true;
}

static bool get_entry(void *context, int64_t table, const Value *key, Value *found) {
  enum { SLOTS = 4 };
  lua_State *lua = context;
  if (table < 1 || table > lua_gettop(lua) || !lua_istable(lua, (int)table) || !lua_checkstack(lua, SLOTS))
    return false;
  script_push_scalar(lua, key);
  int type = lua_rawget(lua, (int)table);
  *found = value_on_top(lua);
  if (type == LUA_TSTRING || type == LUA_TTABLE) return true;
  lua_pop(lua, 1);
  if (type == LUA_TNIL) return luaL_getmetafield(lua, (int)table, "__index") == LUA_TNIL;
  return type == LUA_TNUMBER || type == LUA_TBOOLEAN;
}

Tables tables_on_stack(lua_State *lua) { return (Tables){get_entry, lua}; }
