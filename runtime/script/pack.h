// Lua values to msgpack and back: how records, messages and `weir.state` cross between Lua and the engine.
#ifndef WEIR_SCRIPT_PACK_H
#define WEIR_SCRIPT_PACK_H

#include <lua.h>

#include "base/fault.h"

// Appends the value at `index`, with a map's keys in sorted order. Never raises. Fails on a value that msgpack cannot
// hold, on nesting past `depth_limit`, and, with `out->overflowed` set, when out of room.
bool script_pack(lua_State *lua, int index, Buffer *out, size_t depth_limit, Fault *fault);

// The same, but a map that the heap has no room to sort is written as it lies: state must not be lost for that.
bool script_pack_to_save(lua_State *lua, int index, Buffer *out, size_t depth_limit, Fault *fault);

// Pushes the one value that `packed` holds. Raises if it is malformed.
void script_unpack(lua_State *lua, Bytes packed);

#endif
