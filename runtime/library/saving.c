// When checkpoints are taken, and how a run resumes from one.
#include "library/session.h"

#define DEFAULT_SAVE_EVERY (10 * SECOND)
#define BUSY_RETRY (20 * MILLISECOND)  // when the last checkpoint is still being written
#define FAILURE_NOTICE_EVERY (60 * SECOND)

bool saving_read(weir *session, Bytes *state, Bytes *tables, Snapshot *snapshot, Fault *fault) {
  const char *directory = session->options.state_directory;
  Checkpoints *checkpoints = &session->saving.checkpoints;
  if (!directory) return true;
  if (!checkpoints_open(checkpoints, directory, fault) || !checkpoints_read(checkpoints, state, fault)) return false;
  return !state->data || pipeline_read_state(*state, tables, snapshot) ||
         fault_set(fault, REASON_ERROR, "%s/checkpoint is damaged; move it away to start afresh", directory);
}

static bool has_record(const void *snapshot, const Channel *channel) {
  return snapshot_record_of(snapshot, channel->plan);
}

static void mention_crash(const weir *session) {
  const Engine *engine = session_engine(session);
  console_say(&session->around.console, "the last run did not stop cleanly; this one resumes from its last checkpoint");
  for (const Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    if (!feed->is_live || (feed->channel->inlet && feed->channel->inlet->persist)) continue;
    console_say(&session->around.console,
                "%s: messages received since that checkpoint are lost, as %s cannot send them again",
                feed->router.routes[0].source->step.name, channel_text(feed->channel));
  }
}

bool saving_resume(weir *session, Bytes state, Snapshot *snapshot, Fault *fault) {
  Engine *engine = session_engine(session);
  Saving *saving = &session->saving;
  size_t orphans = snapshot_match(snapshot, engine);
  if (orphans && !checkpoints_set_aside(&saving->checkpoints, state, &session->around.console, fault)) return false;
  if (!engine_open(engine, has_record, snapshot, fault)) return false;
  if (!session->options.state_directory) return true;
  if (state.data && !snapshot_load(snapshot, engine, fault)) {
    return fault_prefix(
        fault, "cannot resume from %s/checkpoint (move it away to start afresh): ", session->options.state_directory);
  }
  if (state.data) snapshot_mention_changes(snapshot, engine);
  engine->rejects.earlier = rejects_total(&engine->rejects);
  if (saving->checkpoints.follows_crash) mention_crash(session);
  saving->due_at = 0;
  saving->is_stale = !state.data || orphans;
  saving->activity = snapshot_activity(engine);
  saving->tables_hash = pipeline_save_tables(session->pipeline, &session->pipeline->checkpoint);
  return checkpoints_begin(&saving->checkpoints, fault);
}

static bool sync_outputs(void *context, Fault *fault) {
  const Engine *engine = context;
  for (size_t i = engine->feed_count; i < engine->channel_count; i++) {
    Outlet *outlet = engine->channels[i].outlet;
    if (outlet && outlet->sync && !outlet->sync(outlet, fault)) return false;
  }
  return true;
}

// At a stop, what a peer has not taken has been counted as undelivered, and must not cost the state too.
static bool sync_what_can_be(void *context, Fault *fault) {
  const Engine *engine = context;
  for (size_t i = engine->feed_count; i < engine->channel_count; i++) {
    Outlet *outlet = engine->channels[i].outlet;
    if (outlet && outlet->sync && !outlet->sync(outlet, fault) && fault->reason != REASON_UNDELIVERED) return false;
  }
  return true;
}

// Copies the state and hands it to the writing thread, unless it is as it was: flash wears.
static bool start_checkpoint(weir *session, CheckpointBarrier barrier, Fault *fault) {
  Saving *saving = &session->saving;
  Pipeline *pipeline = session->pipeline;
  engine_flush(&pipeline->engine);
  if (pipeline->engine.context.has_failed) return true;
  uint64_t activity = snapshot_activity(&pipeline->engine),
           hash = pipeline_save_tables(pipeline, &pipeline->checkpoint);
  if (!saving->is_stale && activity == saving->activity && hash == saving->tables_hash) return true;
  if (!pipeline_save_engine(pipeline, &pipeline->checkpoint, fault)) return false;
  saving->activity = activity;
  saving->tables_hash = hash;
  saving->is_stale = false;
  checkpoints_write(&saving->checkpoints, buffer_bytes(&pipeline->checkpoint), barrier, &pipeline->engine);
  return true;
}

static void mention_failure(weir *session, const Fault *fault) {
  Saving *saving = &session->saving;
  saving->is_stale = true;
  if (clock_steady() < saving->quiet_until) return;
  saving->quiet_until = clock_steady() + FAILURE_NOTICE_EVERY;
  console_say(&session->around.console, "a checkpoint failed, and the last good one stands: %s", fault->detail);
}

void saving_settle(weir *session) {
  Fault fault;
  if (session->options.state_directory && !checkpoints_wait(&session->saving.checkpoints, &fault)) {
    mention_failure(session, &fault);
  }
}

void saving_tick(weir *session) {
  Saving *saving = &session->saving;
  int64_t now = session_engine(session)->context.now.steady;
  if (now < saving->due_at || atomic_load(&session->around.stop_asked)) return;
  saving->due_at = now + BUSY_RETRY;
  if (checkpoints_is_writing(&saving->checkpoints) || session_engine(session)->has_told_exhaustion) return;
  saving_settle(session);
  Fault fault;
  if (!start_checkpoint(session, sync_outputs, &fault)) mention_failure(session, &fault);
  int64_t period = session->options.save_every_ms * MILLISECOND;
  saving->due_at = time_add(now, period > 0 ? period : DEFAULT_SAVE_EVERY);
}

bool saving_now(weir *session, Fault *fault) {
  saving_settle(session);
  return start_checkpoint(session, sync_what_can_be, fault) && checkpoints_wait(&session->saving.checkpoints, fault);
}

void saving_after_reload(weir *session) {
  session->saving.is_stale = true;
  if (session->options.state_directory) session->saving.due_at = 0;
}
