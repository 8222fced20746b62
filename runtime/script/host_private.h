// What the parts of the Lua host share.
#ifndef WEIR_SCRIPT_HOST_PRIVATE_H
#define WEIR_SCRIPT_HOST_PRIVATE_H

#include "script/allocator.h"
#include "script/host.h"
#include "script/timeouts.h"
#include "script/watchdog.h"

struct LuaHost {
  lua_State *lua;
  bool is_adopted, is_bound;
  Allocator allocator;
  Watchdog watchdog;
  Timeouts timeouts;
  bool has_timed_out;  // of the last call that failed
  size_t pack_depth;
  size_t open_calls;     // more than one when a function has sent a message, and that has called another
  uint64_t ended_calls;  // Lua values can change only while a call is open, so an unchanged count means that none did
  int result_reference;  // keeps the text of the last result alive
};

static inline size_t clamp_to_size(uint64_t bytes) { return bytes < SIZE_MAX ? (size_t)bytes : SIZE_MAX; }

// Runs `body` under the limits, with `context` as its one argument, a light userdata. `where` is blamed for a failure
// that has no line of its own.
bool host_run(LuaHost *host, lua_CFunction body, void *context, const char *where, Fault *fault);

#endif
