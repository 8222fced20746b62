// Lua values to msgpack and back: how records, messages, `any` values and `weir.state` cross between Lua and the
// engine. data.h says how nulls, lists and the order of keys look in Lua.
#ifndef WEIR_SCRIPT_PACK_H
#define WEIR_SCRIPT_PACK_H

#include <lua.h>

#include "base/fault.h"

// In saved state, a table that has a layout is a map whose first key is this extension, with the layout as its value.
#define SAVED_LAYOUT_KEY ((Bytes){"\xd4\x9b\x00", 3})

// Appends the value at `index`. A map's keys come in the order in which they were read, and then sorted. Never raises.
// Fails on a value that msgpack cannot hold, on nesting past `depth_limit`, and, with `out->overflowed` set, when out
// of room.
bool script_pack(lua_State *lua, int index, Buffer *out, size_t depth_limit, Fault *fault);

// Like `script_pack`, but for UNPACK_SAVED, which restores the tables with their holes and key order. A map that the
// heap has no room to sort is written unsorted, so that state is not lost for lack of memory.
bool script_pack_to_save(lua_State *lua, int index, Buffer *out, Fault *fault);

// The room on the C stack that is tried first for a packed value.
enum { FIRST_PACK_BYTES = 2048 };

// Packs the value at `index`, whatever its size: into `room`, or else into a userdata, which is then left on the stack.
// Raises where `script_pack` fails.
Bytes script_pack_whole(lua_State *lua, int index, char room[static FIRST_PACK_BYTES]);

typedef enum UnpackStyle {
  UNPACK_EXACT,  // a user's data, as data.h describes it
  UNPACK_PLAIN,  // weir's own reports: tables have no metatables, and a null is nil
  UNPACK_SAVED,  // what `script_pack_to_save` wrote
} UnpackStyle;

// Pushes the one value that `packed` holds. Raises if it is malformed.
void script_unpack(lua_State *lua, Bytes packed, UnpackStyle style);

#endif
