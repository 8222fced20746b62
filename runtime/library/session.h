// What `weir *` is: one run, through all its reloads.
#ifndef WEIR_LIBRARY_SESSION_H
#define WEIR_LIBRARY_SESSION_H

#include "engine/loop.h"
#include "library/pipeline.h"
#include "metrics/metrics.h"
#include "state/checkpoint.h"
#include "weir.h"

// When the next checkpoint is due, and what the last one held.
typedef struct Saving {
  Checkpoints checkpoints;
  int64_t due_at;    // on the steady clock; TIME_MAX if only the journal's size decides
  int64_t retry_at;  // after a failed checkpoint, the journal's growth starts no other before this time
  int64_t mend_at;   // when to try again to make the journal whole, while it is in JOURNAL_GAP
  int64_t saved_at;
  uint64_t fingerprint;
  bool is_stale;            // the next checkpoint must be written even if the state has not changed
  bool is_file_unsafe;      // an output file could not be synced. The checkpoint's thread sets it
  int64_t quiet_until;      // no further failure is reported before this time
  uint64_t position;        // of the checkpoint's ENTRY_BEGIN in the journal
  uint64_t floor;           // the oldest entry that a restart needs: `position`, or an earlier unread one
  int64_t replay_time;      // an estimate of how long a replay of the turns since the checkpoint would take
  bool has_unknown_output;  // a checkpoint must note where it ends before any row is written, or a crash repeats rows
} Saving;

struct weir {
  weir_options options;
  ScriptRequest request;
  Arena arena;
  Surroundings around;
  Pipeline *pipeline;
  Saving saving;
  Journal journal;
  struct Replay *replay;  // NULL unless one is under way
  bool is_deaf;           // the inlets are read no more
  bool has_settled;       // a reload has halted the feeds
  bool has_resumed_inputs;
  bool has_unnoted_output;             // output that cannot be cut back may have been made since the last ENTRY_FLUSHED
  int64_t output_noted_at;             // when the output was last flushed for such an entry
  int64_t blocked_since, blocked_for;  // when a sink's wait for its peer began; the sum of this turn's waits
  Metrics *metrics;                    // NULL unless asked for
  atomic_bool reload_asked;
  weir_status status;    // WEIR_RUNNING until the run has ended
  bool is_busy;          // there is work to do that would not wake `poll`, so the loop must not sleep
  bool is_calling_back;  // a callback of the host program is running, and must not re-enter the engine
  Feed *pushed_feed;     // the feed of the last push, and below, the name of its source
  const char *pushed_name;
  char error[4 * sizeof(Fault)];
};

static inline Engine *session_engine(const weir *session) { return &session->pipeline->engine; }

static inline RunFigures session_figures(const weir *session, bool is_waiting) {
  const Journal *journal = &session->journal;
  return (RunFigures){.lua_bytes = script_heap_bytes(&session->pipeline->script),
                      .journal_bytes = journal->log.disk_bytes,
                      .journal_limit = journal_is_open(journal) ? journal->size : 0,
                      .checkpoint_at = session->saving.saved_at,
                      .is_waiting = is_waiting};
}

static inline void session_publish(const weir *session, bool is_waiting) {
  if (session->metrics) metrics_publish(session->metrics, session_figures(session, is_waiting));
}

// `weir_open`, also for a Lua state in which a pipeline has been declared already.
weir_status session_open(const char *path, struct lua_State *adopted, const weir_options *options, weir **opened);

// NULL on failure.
Pipeline *session_load(weir *session, Bytes tables, const Bytes *unedited_windows, Fault *fault);

uint64_t session_memory(const weir *session, const Pipeline *pipeline);

bool session_check_memory(const weir *session, const Pipeline *pipeline, Fault *fault);

// Gives --metrics the figures of the running pipeline, once that has loaded its state.
static inline void session_show_metrics(const weir *session) {
  metrics_show(session->metrics, session_engine(session), session_memory(session, session->pipeline),
               session_figures(session, false));
}

// Keeps the fault for `weir_error`, and returns `status`.
weir_status session_error(weir *session, weir_status status, const Fault *fault);

// Sets and returns the error for a push, advance, poll or finish that is called from within a callback.
weir_status session_refuse_reentry(weir *session);

// The run's statistics, as msgpack.
Bytes session_stats(weir *session);

// Takes one turn of the loop, and ends the run if it is over. Returns whether there is more to do at once.
bool session_turn(weir *session);

weir_status session_advance(weir *session, const char *source, const Value *time);

// turns.c -------------------------------------------------------------------------------------------------------------

// Takes one turn on what the inlets have now, and records it in the journal. ACTION_TAKE_IN gives TURN_BUSY if anything
// moved.
Turn turn_take(weir *session, Action action);

// Runs one turn, live or replayed, without recording it. The feeds read the journal's entries before `end`; see
// `gatherer_begin_turn` for that and for `replay_end`.
Turn turn_perform(weir *session, Action action, Moment now, uint64_t end, uint64_t replay_end);

// Adds what the journal and the gatherers wait for to `watch`; call it before each sleep. `is_held` means that a sink
// is waiting for its peer in the middle of a turn. It then first reads the inlets whose peers would drop messages.
void turn_watch(weir *session, Watch *watch, bool is_held);

// Tends the journal, and lets the inlets acknowledge the messages that it has synced.
void turn_tend(weir *session);

// Takes in what has already reached the sockets, for a short while at most, and then halts all feeds.
void session_settle(weir *session);

// The same, but first asks the peers to hang up, so that nothing is sent to sockets that are about to close. In a
// replay, what has come only goes to the journal.
void session_hang_up(weir *session);

// journaling.c --------------------------------------------------------------------------------------------------------

// Which of the engine's sources are journaled. `journaling_attach` stores this in the journal for the running pipeline.
Coverage journaling_coverage(const Engine *engine);

// Opens the journal if the pipeline needs one, and gives each journaled input its place there.
bool journaling_attach(weir *session, Fault *fault);

// Calls `gatherer_resume` on each journaled input, once in a run. It must come before the inlets are read.
void journaling_resume_inputs(weir *session);

// A hash of all that must be unchanged for an exact replay: weir's version, the script, and where its output goes.
uint64_t journaling_fingerprint(const weir *session);

// A hash that identifies an output in an ENTRY_BEGIN. It keeps a replay from applying a saved position to another
// output, such as after --rejects has been given another file.
uint64_t journaling_name(const Channel *output);

// Appends an ENTRY_BEGIN, after `engine_flush`. `is_final` if all output so far has been synced.
void journaling_begin(weir *session, bool is_final);

// Sends and syncs all output so far, and tells the journal, so that no replay makes it again. With `reopens`, files are
// opened again by name in between. No checkpoint may be under way.
void journaling_mark_output(weir *session, bool reopens);

// replay.c ------------------------------------------------------------------------------------------------------------

// Starts a replay if the journal has turns after the checkpoint.
bool replay_begin(weir *session, Fault *fault);

// Replays one turn. Returns false once there is none left.
bool replay_step(weir *session);

// Ends the replay, if there is one. Returns whether replaying the same journal again might give another state, in which
// case a checkpoint is needed.
bool replay_end(weir *session);

// Marks the replay as waiting for a peer. If the process is killed meanwhile, the next replay does not blame the turn
// or the message that this one was at.
void replay_set_waiting(weir *session, bool is_waiting);

// saving.c ------------------------------------------------------------------------------------------------------------

// Locks the state directory and reads its checkpoint, if there is either. `snapshot_free` must follow.
bool saving_read(weir *session, Snapshot *snapshot, Fault *fault);

// Opens the engine's channels and loads what was read.
bool saving_resume(weir *session, Snapshot *snapshot, Fault *fault);

// Call after `saving_resume` and any replay. From here on, turns are recorded in the journal.
void saving_go_live(weir *session);

// Goes on with the checkpoint under way, or starts one that is due. Returns whether there is more to do at once.
bool saving_tick(weir *session);

void saving_watch(const weir *session, Watch *watch);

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
