// What a native program reads from outside its function: upvalues, globals and their entries. See
// lua/weir/lift/inputs.lua.
#ifndef WEIR_SCRIPT_PARAMETERS_H
#define WEIR_SCRIPT_PARAMETERS_H

#include <lua.h>

#include "expression/expression.h"

typedef struct Parameters {
  struct Parameter *items;
  size_t count;
  int function_reference;
} Parameters;

// `parameters_init` reads a program's list of parameters from the plan. Then `parameters_bind`, inside a protected
// call, reads the list at `program_number` in the weir.FunctionBinding on top of the stack.
void parameters_init(Parameters *parameters, Arena *arena, const Plan *plans);
void parameters_bind(Parameters *parameters, lua_State *lua, size_t program_number);

// Hands the parameters' current values to the expression, and leaves them on the stack, where its `tables` finds them.
// False if the program is not valid for those values. Runs no Lua, and never raises.
bool parameters_push(const Parameters *parameters, lua_State *lua, Expression *expression);

// Looks into tables that are on the stack, and leaves there the tables and the text that it finds. It may raise.
Tables tables_on_stack(lua_State *lua);

#endif
