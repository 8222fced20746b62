// A script's function as a callback that runs its lifted program, and Lua only for the rows that the program cannot do.
#ifndef WEIR_SCRIPT_LIFTED_H
#define WEIR_SCRIPT_LIFTED_H

#include "script/host.h"

// As callback.h, for a plan that has a `program`.
Function *lifted_create(LuaHost *host, Arena *arena, const Plan *plan);
void lifted_bind(Function *function, lua_State *lua);

#endif
