// How nested data looks in Lua, so that a value which is read and written again comes out as it came in.
//
//   null                    `weir.null`, the light userdata NULL
//   a list                  a table whose metatable marks it as a list, also when it is empty
//   a map                   a table whose metatable gives each key's position. Maps with the same keys share one.
//   what Lua has no value   a userdata that holds its msgpack: an integer from 2^63 on, a JSON number with too many
//   for ("boxed")           digits, a timestamp or another extension
#ifndef WEIR_SCRIPT_DATA_H
#define WEIR_SCRIPT_DATA_H

#include <lua.h>

#include "row/value.h"

static inline void data_push_null(lua_State *lua) { lua_pushlightuserdata(lua, NULL); }

// A table's layout is `true` for a list, and for a map a table of the keys' positions from 1.

// Pushes the layout of the table at `index`, or nil if it has none, and returns its Lua type. Never raises.
int data_push_layout(lua_State *lua, int index);

// Replaces the layout on top of the stack by a new metatable that holds it.
void data_make_metatable(lua_State *lua);

void data_push_list_metatable(lua_State *lua);

// Pushes the table in which maps' metatables are kept for as long as they are in use, by a hash of their keys.
void data_push_metatable_cache(lua_State *lua);

// `packed` is one sound msgpack scalar.
void data_push_boxed(lua_State *lua, Bytes packed);

// The msgpack of the boxed value at `index`, or no data if it is something else. Never raises.
Bytes data_boxed(lua_State *lua, int index);

// `weir.list(t)`
int data_list(lua_State *lua);

#endif
