// The limit on the time of one call into Lua.
//
// A hook would halve Lua's speed, so none is set until a call is overdue. A timer signals the thread a few times per
// limit, and stops at the first tick that finds no call. Time is counted in ticks that were handled, so a process that
// was suspended or starved is charged one tick for it.
#ifndef WEIR_SCRIPT_WATCHDOG_H
#define WEIR_SCRIPT_WATCHDOG_H

#include <signal.h>
#include <time.h>

#include "base/fault.h"
#include "script/place.h"

// The clock of one call. A call within it has its own.
typedef struct CallClock {
  lua_State *running;   // the coroutine that has the processor, if any
  const char *where;    // blamed if no line can be found
  sig_atomic_t ticks;   // charged so far
  sig_atomic_t pauses;  // the clock runs while this is 0
} CallClock;

typedef struct Watchdog {
  volatile CallClock clock;
  volatile sig_atomic_t is_armed;
  bool is_started;
  timer_t timer;
  int64_t limit, tick;
  sig_atomic_t overdue_ticks, fatal_ticks;
  Place interrupted;  // where the overdue call was
} Watchdog;

// Nothing is enforced until `start`.
void watchdog_init(Watchdog *watchdog, int64_t limit);
void watchdog_set_limit(Watchdog *watchdog, int64_t limit);
bool watchdog_start(Watchdog *watchdog, lua_State *lua, Fault *fault);
// `lua` is the state if it lives on, else NULL.
void watchdog_stop(Watchdog *watchdog, lua_State *lua);

// Starts the clock of a call, and returns the one to give to `leave`.
CallClock watchdog_enter(Watchdog *watchdog, lua_State *lua, const char *where);
void watchdog_leave(Watchdog *watchdog, const CallClock *outer);

// Starts the next of several calls between one `enter` and its `leave`.
static inline void watchdog_restart(Watchdog *watchdog) { watchdog->clock.ticks = 0; }

static inline bool watchdog_is_overdue(const Watchdog *watchdog) {
  return watchdog->clock.ticks >= watchdog->overdue_ticks;
}

void watchdog_pause(Watchdog *watchdog);
void watchdog_resume(Watchdog *watchdog);

// Sets the coroutine that runs from now on, as a hook applies to one coroutine only. Returns the previous one.
lua_State *watchdog_follow(Watchdog *watchdog, lua_State *coroutine);

#endif
