// A script's function as a callback that runs its native programs, and Lua only for the rows that they cannot do.
#ifndef WEIR_SCRIPT_PROGRAM_H
#define WEIR_SCRIPT_PROGRAM_H

#include "script/host.h"

// As in callback.h. A function without programs is just that callback.
Function *programs_create(LuaHost *host, Arena *arena, const Plan *plan, uint32_t position);
void programs_bind(Function *function, lua_State *lua);

#endif
