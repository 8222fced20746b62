// What `weir *` is: one run, through all its reloads.
#ifndef WEIR_LIBRARY_SESSION_H
#define WEIR_LIBRARY_SESSION_H

#include "library/pipeline.h"
#include "metrics/metrics.h"
#include "state/checkpoint.h"
#include "weir.h"

// When the next checkpoint is due, and what the last one held.
typedef struct Saving {
  Checkpoints checkpoints;
  int64_t due_at;  // on the steady clock; TIME_MAX without a state directory
  uint64_t fingerprint;
  bool is_stale;  // it must be written whether or not anything has changed
  int64_t quiet_until;
} Saving;

struct weir {
  weir_options options;
  ScriptRequest request;
  Arena arena;
  Surroundings around;
  Pipeline *pipeline;
  Saving saving;
  Metrics *metrics;  // NULL unless asked for
  atomic_bool reload_asked;
  weir_status status;    // WEIR_RUNNING until the run has ended
  bool is_busy;          // there is work that no descriptor would show
  bool is_calling_back;  // so the engine is in the midst of something
  Feed *pushed_feed;     // that of the last push, and its source's name
  const char *pushed_name;
  char error[4 * sizeof(Fault)];
};

static inline Engine *session_engine(const weir *session) { return &session->pipeline->engine; }

static inline void session_publish(const weir *session, bool is_waiting) {
  if (session->metrics) metrics_publish(session->metrics, script_heap_bytes(&session->pipeline->script), is_waiting);
}

// `weir_open`, also for a Lua state in which a pipeline has been declared already.
weir_status session_open(const char *path, struct lua_State *adopted, const weir_options *options, weir **opened);

// NULL on failure.
Pipeline *session_load(weir *session, Bytes tables, Fault *fault);

uint64_t session_memory(const weir *session, const Pipeline *pipeline);

bool session_check_memory(const weir *session, const Pipeline *pipeline, Fault *fault);

// Keeps the fault for `weir_error`, and returns `status`.
weir_status session_error(weir *session, weir_status status, const Fault *fault);

// For a call that would move rows from within a callback.
weir_status session_refuse_reentry(weir *session);

// As msgpack.
Bytes session_stats(weir *session);

// Takes one turn of the loop, and ends the run if it is over. Returns whether there is more to do at once.
bool session_turn(weir *session);

// Takes in what has already reached the sockets, for a short while at most, and then halts all feeds.
void session_settle(weir *session);

weir_status session_advance(weir *session, const char *source, const Value *time);

// saving.c ------------------------------------------------------------------------------------------------------------

// Locks the state directory and reads its checkpoint, if there is either. `snapshot_free` must follow.
bool saving_read(weir *session, Snapshot *snapshot, Fault *fault);

// Opens the engine's channels and loads what was read.
bool saving_resume(weir *session, Snapshot *snapshot, Fault *fault);

// Goes on with the checkpoint under way, or starts one that is due. Returns whether there is more to do at once.
bool saving_tick(weir *session);

// Writes a checkpoint, and waits for it.
bool saving_now(weir *session, Fault *fault);

// Waits for a checkpoint that is being written.
void saving_settle(weir *session);

// Takes the checkpoint that must follow a reload.
void saving_after_reload(weir *session);

// reload.c ------------------------------------------------------------------------------------------------------------

// Replaces the pipeline. If that cannot be done, says why and leaves the old one running.
void reload(weir *session);

// signals.c -----------------------------------------------------------------------------------------------------------

// Fails if another pipeline has the signals.
bool signals_take(weir *session);
void signals_release(weir *session);

#endif
