// Lua's standard libraries, as a script gets them: code loads as text only, as nothing verifies bytecode; `os.exit` is
// an error; child processes inherit only the standard streams; and the watchdog follows coroutines.
#ifndef WEIR_SCRIPT_STANDARD_H
#define WEIR_SCRIPT_STANDARD_H

#include "script/watchdog.h"

// Raises if memory runs out.
void standard_open(lua_State *lua, Watchdog *watchdog);

// Pushes the set of paths that have been given to `dofile` or `loadfile`.
int standard_loaded_files(lua_State *lua);

#endif
