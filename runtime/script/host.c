#include <ctype.h>
#include <lauxlib.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/console.h"
#include "script/host_private.h"
#include "script/standard.h"

// The limits while a script loads. They leave room for long lists of rows, but stop a script that would hang a reload.
#define LOADING_HEAP ((size_t)512 << 20)
#define LOADING_TIME (10 * SECOND)

static const char registry_key = 0;

static bool names_a_line(const char *message) {
  for (const char *colon = strchr(message, ':'); colon; colon = strchr(colon + 1, ':')) {
    size_t digits = strspn(colon + 1, "0123456789");
    if (digits && strncmp(colon + 1 + digits, ": ", 2) == 0 && colon > message && !isdigit((unsigned char)colon[-1])) {
      return true;
    }
  }
  return false;
}

// The message handler: makes text of any error value, with the script's line in it.
static int describe_error(lua_State *lua) {
  Place place = place_of(lua);
  bool has_text = lua_isstring(lua, 1) || luaL_getmetafield(lua, 1, "__tostring") != LUA_TNIL;
  const char *message =
      has_text ? luaL_tolstring(lua, 1, NULL) : lua_pushfstring(lua, "error with a %s value", luaL_typename(lua, 1));
  if (place.text[0] && !names_a_line(message)) lua_pushfstring(lua, "%s: %s", place.text, message);
  return 1;
}

static void describe_failure(const LuaHost *host, int status, const char *where, Fault *fault) {
  const Watchdog *watchdog = &host->watchdog;
  if (watchdog_is_overdue(watchdog)) {
    fault_set(fault, REASON_ERROR, "%s: %s took more than %g s; see `call` in weir.limits",
              watchdog->interrupted.text[0] ? watchdog->interrupted.text : where,
              host->is_bound ? "the call" : "loading the script", (double)watchdog->limit / SECOND);
  } else if (status == LUA_ERRMEM && !host->is_adopted) {
    fault_set(fault, REASON_ERROR, "%s: not enough memory in a Lua heap of %s; see `lua_memory` in weir.limits", where,
              size_text(host->allocator.limit).text);
  } else {
    const char *message = lua_type(host->lua, -1) == LUA_TSTRING ? lua_tostring(host->lua, -1) : "error";
    fault_set(fault, REASON_ERROR, "%s", message);
    if (host->is_bound && !names_a_line(message)) fault_prefix(fault, "%s: ", where);
  }
}

// The stack holds the message handler, the function and its arguments. The handler stays.
static bool call_limited(LuaHost *host, int argument_count, int result_count, const char *where, Fault *fault) {
  CallClock outer = watchdog_enter(&host->watchdog, host->lua, where);
  host->open_calls++;
  int status = lua_pcall(host->lua, argument_count, result_count, -argument_count - 2);
  if (status != LUA_OK) {
    host->has_timed_out = watchdog_is_overdue(&host->watchdog);
    describe_failure(host, status, where, fault);
    lua_pop(host->lua, 1);
  }
  host->open_calls--;
  host->ended_calls++;
  watchdog_leave(&host->watchdog, &outer);
  return status == LUA_OK;
}

bool host_run(LuaHost *host, lua_CFunction body, void *context, const char *where, Fault *fault) {
  lua_State *lua = host->lua;
  if (!lua_checkstack(lua, 3)) return fault_set(fault, REASON_ERROR, "%s: Lua's stack is full", where);
  lua_pushcfunction(lua, describe_error);
  lua_pushcfunction(lua, body);
  lua_pushlightuserdata(lua, context);
  bool is_done = call_limited(host, 1, 0, where, fault);
  lua_pop(lua, 1);
  return is_done;
}

bool lua_host_call(LuaHost *host, int argument_count, int result_count, Fault *fault) {
  int handler = lua_gettop(host->lua) - argument_count;
  lua_pushcfunction(host->lua, describe_error);
  lua_insert(host->lua, handler);
  bool is_done = call_limited(host, argument_count, result_count, "script", fault);
  lua_remove(host->lua, handler);
  return is_done;
}

static int prepare_state(lua_State *lua) {
  LuaHost *host = lua_touserdata(lua, 1);
  if (!host->is_adopted) standard_open(lua, &host->watchdog);
  lua_pushlightuserdata(lua, host);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, &registry_key);
  lua_pushboolean(lua, false);
  host->result_reference = luaL_ref(lua, LUA_REGISTRYINDEX);
  return 0;
}

LuaHost *lua_host_create(lua_State *adopted) {
  LuaHost *host = calloc(1, sizeof *host);
  if (!host) return NULL;
  host->is_adopted = adopted != NULL;
  host->lua = adopted ? adopted : luaL_newstate();
  watchdog_init(&host->watchdog, LOADING_TIME);
  if (host->lua && !adopted) allocator_install(&host->allocator, host->lua, &host->watchdog, LOADING_HEAP);
  Fault fault;
  if (host->lua && host_run(host, prepare_state, host, "script", &fault)) return host;
  lua_host_destroy(host);
  return NULL;
}

void lua_host_destroy(LuaHost *host) {
  if (!host) return;
  if (host->lua && !host->is_adopted) {
    watchdog_enter(&host->watchdog, NULL, "the end of the script");  // finalizers run now, and may never return
    lua_close(host->lua);
  } else if (host->lua && lua_host_of(host->lua) == host) {
    lua_pushnil(host->lua);
    lua_rawsetp(host->lua, LUA_REGISTRYINDEX, &registry_key);
  }
  watchdog_stop(&host->watchdog, host->is_adopted ? host->lua : NULL);
  free(host);
}

lua_State *lua_host_state(const LuaHost *host) { return host->lua; }

LuaHost *lua_host_of(lua_State *lua) {
  lua_rawgetp(lua, LUA_REGISTRYINDEX, &registry_key);
  LuaHost *host = lua_touserdata(lua, -1);
  lua_pop(lua, 1);
  return host;
}

void lua_host_allow(LuaHost *host, uint64_t heap_bytes, int64_t call_time) {
  if (host->is_bound) return;
  host->allocator.limit = max_size(host->allocator.limit, clamp_to_size(heap_bytes));
  watchdog_set_limit(&host->watchdog, max_i64(host->watchdog.limit, call_time));
}

bool lua_host_start_watchdog(LuaHost *host, Fault *fault) { return watchdog_start(&host->watchdog, host->lua, fault); }

void lua_host_pause(LuaHost *host) { watchdog_pause(&host->watchdog); }

void lua_host_resume(LuaHost *host) { watchdog_resume(&host->watchdog); }

Timeouts *lua_host_timeouts(LuaHost *host) { return &host->timeouts; }

size_t lua_host_heap_bytes(const LuaHost *host) {
  return host->is_adopted ? (size_t)lua_gc(host->lua, LUA_GCCOUNT) * 1024 : host->allocator.used;
}
