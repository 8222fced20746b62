// A script's function as a callback that runs its lifted programs, and Lua only for the rows that they cannot do.
#ifndef WEIR_SCRIPT_LIFTED_H
#define WEIR_SCRIPT_LIFTED_H

#include "script/host.h"

// As in callback.h. A function without programs is just that callback.
Function *lifted_create(LuaHost *host, Arena *arena, const Plan *plan, uint32_t position);
void lifted_bind(Function *function, lua_State *lua);

#endif
