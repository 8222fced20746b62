// A script's function as a callback that runs it in Lua.
#ifndef WEIR_SCRIPT_CALLBACK_H
#define WEIR_SCRIPT_CALLBACK_H

#include "script/host.h"

// Reads a weir.FunctionPlan, and then, inside a protected call, the weir.FunctionBinding on top of the stack.
// `position` is the function's among those of the script, from 0.
Function *callback_create(LuaHost *host, Arena *arena, const Plan *plan, uint32_t position);
void callback_bind(Function *function, lua_State *lua);

// Of the argument at `position`, from 0.
const Schema *callback_schema(const Function *function, size_t position);

#endif
