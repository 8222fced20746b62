// `require "weir.native"`: what the declaring API needs from C.
#ifndef WEIR_SCRIPT_NATIVE_H
#define WEIR_SCRIPT_NATIVE_H

#include <lua.h>

#include "engine/engine.h"

// Pushes the module's table.
int native_open(lua_State *lua);

// The engine that `output:send` writes through; NULL while none runs. Follows `native_open`, and never raises.
void native_attach(lua_State *lua, Engine *engine);

// `native.measure(plan)`: runs a plan that ends in a `measure` step. Returns the number of rows and each field's
// longest value, or nil, a message and its reason.
int native_measure(lua_State *lua);

#endif
