// Where in the user's script Lua is running.
#ifndef WEIR_SCRIPT_PLACE_H
#define WEIR_SCRIPT_PLACE_H

#include <lua.h>

typedef struct Place {
  char text[LUA_IDSIZE + 16];  // "file:line"; empty if no code of the script is on the stack
} Place;

// The innermost line that is not weir's own. Allocates nothing, and leaves the stack alone.
Place place_of(lua_State *lua);

#endif
