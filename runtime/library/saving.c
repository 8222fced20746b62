// When checkpoints are taken, and how a run resumes from one.
#include "library/session.h"

#define DEFAULT_SAVE_EVERY (10 * SECOND)
#define FAILURE_NOTICE_EVERY (60 * SECOND)

bool saving_read(weir *session, Snapshot *snapshot, Fault *fault) {
  const char *directory = session->options.state_directory;
  Checkpoints *checkpoints = &session->saving.checkpoints;
  return !directory ||
         (checkpoints_open(checkpoints, directory, fault) && checkpoints_load(checkpoints, snapshot, fault));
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

bool saving_resume(weir *session, Snapshot *snapshot, Fault *fault) {
  Engine *engine = session_engine(session);
  Saving *saving = &session->saving;
  size_t orphans = snapshot_match(snapshot, engine);
  if (orphans && !checkpoints_keep_copy(&saving->checkpoints, snapshot, &session->around.console, fault)) return false;
  if (!engine_open(engine, has_record, snapshot, fault)) return false;
  if (!session->options.state_directory) return true;
  if (snapshot->is_present && !snapshot_load(snapshot, engine, fault)) {
    return fault_prefix(
        fault, "cannot resume from %s/checkpoint (move it away to start afresh): ", session->options.state_directory);
  }
  if (snapshot->is_present) snapshot_mention_changes(snapshot, engine, false);
  engine->rejects.earlier = rejects_total(&engine->rejects);
  if (saving->checkpoints.follows_crash) mention_crash(session);
  saving->due_at = 0;
  saving->is_stale = !snapshot->is_present || orphans;
  saving->fingerprint = pipeline_fingerprint(session->pipeline);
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

// Begins a checkpoint, unless the state is as it was: flash wears.
static void start_checkpoint(weir *session, bool (*barrier)(void *context, Fault *fault)) {
  Saving *saving = &session->saving;
  Pipeline *pipeline = session->pipeline;
  engine_flush(&pipeline->engine);
  if (pipeline->engine.context.has_failed) return;
  uint64_t fingerprint = pipeline_fingerprint(pipeline);
  if (!saving->is_stale && fingerprint == saving->fingerprint) return;
  saving->fingerprint = fingerprint;
  saving->is_stale = false;
  pipeline_checkpoint(pipeline, &saving->checkpoints,
                      (CheckpointHooks){.context = &pipeline->engine, .barrier = barrier});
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
  if (session->options.state_directory && !checkpoints_finish(&session->saving.checkpoints, &fault)) {
    mention_failure(session, &fault);
  }
}

bool saving_tick(weir *session) {
  Saving *saving = &session->saving;
  int64_t now = session_engine(session)->context.now.steady;
  if (now >= saving->due_at && !atomic_load(&session->around.stop_asked)) {
    int64_t period = session->options.save_every_ms * MILLISECOND;
    saving->due_at = time_add(now, period > 0 ? period : DEFAULT_SAVE_EVERY);
    if (!checkpoints_is_writing(&saving->checkpoints) && !session_engine(session)->has_told_exhaustion) {
      start_checkpoint(session, sync_outputs);
    }
  }
  Fault fault;
  CheckpointProgress progress = checkpoints_go_on(&saving->checkpoints, &fault);
  if (progress == CHECKPOINT_FAILED) mention_failure(session, &fault);
  return progress == CHECKPOINT_COPYING;
}

bool saving_now(weir *session, Fault *fault) {
  saving_settle(session);
  start_checkpoint(session, sync_what_can_be);
  return checkpoints_finish(&session->saving.checkpoints, fault);
}

void saving_after_reload(weir *session) {
  session->saving.is_stale = true;
  if (session->options.state_directory) session->saving.due_at = 0;
}
