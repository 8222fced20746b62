#include "script/watchdog.h"

#include <errno.h>
#include <lauxlib.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid  // glibc has no name for this member
#endif

// A call is stopped within an eighth past its limit.
enum { TICKS_PER_LIMIT = 8 };
#define SHORTEST_TICK MILLISECOND
#define LONGEST_TICK (SECOND / 2)
#define LONGEST_LIMIT (INT64_C(365) * 24 * 3600 * SECOND)  // so that its ticks fit a sig_atomic_t

// A call that cannot be interrupted gets this long past its limit to return. If it returns in time, only its row is
// rejected; otherwise the process ends.
#define GRACE (3 * SECOND)

static const char registry_key = 0;

void watchdog_init(Watchdog *watchdog, int64_t limit) {
  *watchdog = (Watchdog){.clock.pauses = 1};
  watchdog_set_limit(watchdog, limit);
}

static void arm(Watchdog *watchdog) {
  struct itimerspec once = {.it_value = {(time_t)(watchdog->tick / SECOND), (long)(watchdog->tick % SECOND)}};
  watchdog->is_armed = true;
  timer_settime(watchdog->timer, 0, &once, NULL);
}

void watchdog_set_limit(Watchdog *watchdog, int64_t limit) {
  limit = min_i64(limit, LONGEST_LIMIT);
  watchdog->limit = limit;
  watchdog->tick = min_i64(max_i64(limit / TICKS_PER_LIMIT, SHORTEST_TICK), LONGEST_TICK);
  // The first tick may come at the very start of a call, so it does not count.
  watchdog->overdue_ticks = (sig_atomic_t)((limit - 1) / watchdog->tick + 2);
  watchdog->fatal_ticks = watchdog->overdue_ticks + (sig_atomic_t)(GRACE / watchdog->tick + 1);
  if (watchdog->is_armed) arm(watchdog);
}

// Runs before every instruction of an overdue call, so that no `pcall` can keep it alive.
static void interrupt(lua_State *lua, lua_Debug *event) {
  lua_rawgetp(lua, LUA_REGISTRYINDEX, &registry_key);
  Watchdog *watchdog = lua_touserdata(lua, -1);
  lua_pop(lua, 1);
  if (!watchdog || !watchdog_is_overdue(watchdog)) {
    lua_sethook(lua, NULL, 0, 0);
    return;
  }
  if (!watchdog->interrupted.text[0]) watchdog->interrupted = place_of(lua);
  // Lua treats exactly this text as a memory error, and so calls no `xpcall` handler, which would run with hooks off.
  lua_pushliteral(lua, "not enough memory");
  lua_error(lua);
}

static void hook_if_overdue(Watchdog *watchdog) {
  lua_State *running = watchdog->clock.running;
  if (running && watchdog_is_overdue(watchdog)) lua_sethook(running, interrupt, LUA_MASKCOUNT, 1);
}

// The thread is stuck, so nothing can be saved or closed. Its Lua stack is read from the signal handler, which is not
// strictly safe, but the process ends anyway.
static void end_process(const Watchdog *watchdog) {
  Place place = watchdog->clock.running ? place_of(watchdog->clock.running) : (Place){""};
  char line[512];
  int size = snprintf(line, sizeof line,
                      "weir: %.200s: a call is past its time (`call` in weir.limits) and cannot be interrupted: it is "
                      "in a C function or a __gc; ending the process\n",
                      place.text[0] ? place.text : watchdog->clock.where);
  (void)!write(STDERR_FILENO, line, (size_t)size);
  _exit(1);
}

static void on_tick(int signal, siginfo_t *info, void *context) {
  if (info->si_code != SI_TIMER) return;
  Watchdog *watchdog = info->si_value.sival_ptr;
  watchdog->is_armed = false;
  if (watchdog->clock.pauses) return;
  int interrupted_errno = errno;
  if (++watchdog->clock.ticks >= watchdog->fatal_ticks) end_process(watchdog);
  hook_if_overdue(watchdog);
  arm(watchdog);
  errno = interrupted_errno;
}

bool watchdog_start(Watchdog *watchdog, lua_State *lua, Fault *fault) {
  if (watchdog->is_started) return true;
  struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN, .sigev_value.sival_ptr = watchdog};
  event.sigev_notify_thread_id = gettid();
  if (sigaction(SIGRTMIN, &action, NULL) != 0 || timer_create(CLOCK_MONOTONIC, &event, &watchdog->timer) != 0) {
    return fault_set(fault, REASON_ERROR, "cannot start the timer for the `call` limit: %s", strerror(errno));
  }
  lua_pushlightuserdata(lua, watchdog);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &registry_key);
  watchdog->is_started = true;
  return true;
}

void watchdog_stop(Watchdog *watchdog, lua_State *lua) {
  if (!watchdog->is_started) return;
  timer_delete(watchdog->timer);
  if (!lua) return;
  lua_pushnil(lua);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &registry_key);
}

void watchdog_pause(Watchdog *watchdog) { watchdog->clock.pauses++; }

void watchdog_resume(Watchdog *watchdog) {
  if (--watchdog->clock.pauses == 0 && watchdog->is_started && !watchdog->is_armed) arm(watchdog);
}

// The clock is paused while it is changed, so that the timer's signal never sees a mix of two calls.
static void switch_clock(Watchdog *watchdog, CallClock clock) {
  watchdog->clock.pauses = clock.pauses + 1;
  watchdog->clock.running = clock.running;
  watchdog->clock.where = clock.where;
  watchdog->clock.ticks = clock.ticks;
  watchdog_resume(watchdog);
}

CallClock watchdog_enter(Watchdog *watchdog, lua_State *lua, const char *where) {
  CallClock outer = watchdog->clock;
  switch_clock(watchdog, (CallClock){.running = lua, .where = where});
  return outer;
}

void watchdog_leave(Watchdog *watchdog, const CallClock *outer) {
  watchdog->interrupted.text[0] = '\0';
  switch_clock(watchdog, *outer);
  hook_if_overdue(watchdog);
}

lua_State *watchdog_follow(Watchdog *watchdog, lua_State *coroutine) {
  lua_State *before = watchdog->clock.running;
  watchdog->clock.running = coroutine;
  hook_if_overdue(watchdog);
  return before;
}
