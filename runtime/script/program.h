// A script's function as a callback that runs its native programs, and Lua only for the rows that they cannot do.
#ifndef WEIR_SCRIPT_PROGRAM_H
#define WEIR_SCRIPT_PROGRAM_H

#include "script/host.h"

// These work like `callback_create` and `callback_bind`. A function without programs gets the plain Lua callback.
Function *programs_create(LuaHost *host, Arena *arena, const Plan *plan, uint32_t position);
void programs_bind(Function *function, lua_State *lua);

#endif
