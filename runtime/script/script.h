// One loaded script: its Lua state, its plan and its functions. The work is done by lua/weir/launch.lua.
// Legal order: load, bind, attach, close.
#ifndef WEIR_SCRIPT_SCRIPT_H
#define WEIR_SCRIPT_SCRIPT_H

#include "engine/engine.h"
#include "script/timeouts.h"

struct lua_State;

// See weir.Settings in lua/weir/graph.lua. Lists end with NULL; all but `path` may be NULL.
typedef struct ScriptRequest {
  const char *path;
  struct lua_State *adopted;  // in place of `path`: a state in which a pipeline has been declared already
  const char *const *arguments, *const *inputs, *const *outputs;
  const char *rejects, *stats, *format;
  bool pushes, takes, has_watchdog;
  bool has_state;  // a state directory is given, to `run` or to `check`
  Bytes state;     // what `script_save_state` gave
  // NULL unless the run may take over the state of another version of the script. See lua/weir/new_results.lua.
  const Bytes *unedited_windows;
} ScriptRequest;

typedef struct Script {
  struct LuaHost *host;
  const Console *console;
  int launch_reference, tables_reference, plan_reference;
  bool has_warned;  // of state that cannot be saved
  const Plan *plan;
  Functions functions;
} Script;

bool script_load(Script *script, const ScriptRequest *request, const Console *console, Fault *fault);

// Sets `plan` and `functions`. Call within `arena_try`.
bool script_bind(Script *script, Arena *arena, Fault *fault);

// With `has_state`, a hash of the script's text, the files that it loaded, its arguments and its static tables.
uint64_t script_fingerprint(const Script *script);

// For the journal; see timeouts.h. The hook is called for each call that runs past the `call` limit. The calls in
// `recorded` fail in the coming turn without being run, and without calling the hook.
void script_watch_timeouts(Script *script, TimeoutHook hook, void *context);
void script_begin_turn(Script *script, const TimedOutCall *recorded, size_t recorded_count);

// Lets handlers send through this engine; NULL stops that.
void script_attach(Script *script, Engine *engine);

// Time spent waiting for a peer is not charged to the function that is sending.
void script_set_waiting(Script *script, bool is_waiting);

size_t script_heap_bytes(const Script *script);

// What `weir check` prints. It lasts until the next call.
const char *script_describe(Script *script, const Engine *engine, uint64_t total, uint64_t checkpoint, bool as_json,
                            Fault *fault);

// Appends the tables of `weir.state` as msgpack. One that cannot be saved is left out, and named on the console.
void script_save_state(Script *script, Buffer *out);
bool script_restore_state(Script *script, Bytes packed, Fault *fault);

// Runs what follows `weir.run()` in the script, which returns `stats`, given as msgpack.
bool script_finish(Script *script, Bytes stats, Fault *fault);

// Safe on a Script that is all zeros. It must come before the release of the arena.
void script_close(Script *script);

#endif
