// A script's function as a callback that runs it in Lua.
#ifndef WEIR_SCRIPT_CALLBACK_H
#define WEIR_SCRIPT_CALLBACK_H

#include "script/host.h"

// `callback_create` reads a weir.FunctionPlan; `position` is the function's index among the script's, from 0. Then
// `callback_bind`, inside a protected call, reads the weir.FunctionBinding on top of the stack.
Function *callback_create(LuaHost *host, Arena *arena, const Plan *plan, uint32_t position);
void callback_bind(Function *function, lua_State *lua);

// The schema of the argument at `position`, from 0.
const Schema *callback_schema(const Function *function, size_t position);

#endif
