// `require "weir.tools.native"`: the runtime's own readers, so that what the tools infer is what a source will see.
#ifndef WEIR_SCRIPT_TOOL_NATIVE_H
#define WEIR_SCRIPT_TOOL_NATIVE_H

#include <lua.h>

// Pushes the module's table.
int tool_native_open(lua_State *lua);

#endif
