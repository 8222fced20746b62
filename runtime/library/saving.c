// When checkpoints are taken, and how a run resumes from one.
#include <inttypes.h>
#include <sys/stat.h>

#include "connector/spool/named.h"
#include "library/session.h"

#define DEFAULT_SAVE_EVERY (10 * SECOND)
#define FAILURE_NOTICE_EVERY (60 * SECOND)
#define RETRY_PERIOD (10 * SECOND)
#define DISK_CHECK_PERIOD SECOND
// A checkpoint is taken once a replay of the journal would take this long. Together with the time to load the state,
// that keeps a restart within about five seconds.
#define LONGEST_REPLAY (3 * SECOND)

enum { SMALLEST_FULL_JOURNAL = 4 << 20 };

// Taking a checkpoint -------------------------------------------------------------------------------------------------

static void persist_session(void *context, Archive *archive) {
  weir *session = context;
  if (!archive_enter(archive, "journal")) return;
  archive_u64(archive, &session->saving.position);
  archive_u64(archive, &session->saving.floor);
  journal_persist_inputs(&session->journal, archive);
  archive_leave(archive);
}

// After a checkpoint, no replay makes the earlier output again, and unread messages exist only in the journal. So both
// must be synced before the new checkpoint replaces the old one.
static bool sync_before_rename(void *context, Fault *fault) {
  weir *session = context;
  Engine *engine = session_engine(session);
  for (size_t i = engine->feed_count; i < engine->channel_count; i++) {
    if (channel_sync(&engine->channels[i], fault)) continue;
    session->saving.is_file_unsafe = engine->channels[i].is_file;
    return false;
  }
  return session->saving.floor == session->saving.position || log_sync(&session->journal.log, fault);
}

static bool mark_journal(weir *session, Fault *fault) {
  Journal *journal = &session->journal;
  Saving *saving = &session->saving;
  if (!journal_is_open(journal)) return true;
  if (journal->health != JOURNAL_OFF) journal_keep_turn(journal);
  saving->position = journal->log.end;
  saving->floor = journal_floor(journal);
  saving->replay_time = 0;
  if (journal->health != JOURNAL_OFF) journaling_begin(session, false);
  return saving->floor == saving->position || log_store(&journal->log, fault);
}

// Returns false if a spool cannot store its messages and a restart from the previous checkpoint would make them again.
// No new checkpoint may be taken then, as a crash after it would lose them.
static bool store_spools(weir *session, Fault *fault) {
  Engine *engine = session_engine(session);
  bool are_stored = true;
  for (size_t i = engine->feed_count; i < engine->channel_count; i++)
    are_stored &= channel_store(&engine->channels[i], fault);
  return are_stored || !(journal_can_make_up(&session->journal) || plan_flag(engine->plan, "is_replayed"));
}

// Begins a checkpoint. It is skipped if the state has not changed since the last one, to spare flash storage.
static bool start_checkpoint(weir *session, Fault *fault) {
  Saving *saving = &session->saving;
  Engine *engine = session_engine(session);
  engine_flush(engine);
  if (!context_has_all_output(&engine->context)) return true;
  uint64_t fingerprint = pipeline_fingerprint(session->pipeline);
  if (!saving->is_stale && fingerprint == saving->fingerprint) return true;
  if (!store_spools(session, fault) || !mark_journal(session, fault)) return false;
  saving->fingerprint = fingerprint;
  saving->is_stale = false;
  pipeline_checkpoint(session->pipeline, &saving->checkpoints,
                      (CheckpointHooks){session, persist_session, sync_before_rename});
  return true;
}

static void note_success(weir *session) {
  session->saving.saved_at = clock_steady();
  if (journal_is_open(&session->journal)) log_forget(&session->journal.log, session->saving.floor);
}

static void note_failure(weir *session, const Fault *fault) {
  Saving *saving = &session->saving;
  saving->is_stale = true;
  saving->retry_at = clock_steady() + RETRY_PERIOD;
  // Once the sync of an output file has failed, every later one fails too. No checkpoint could succeed, and the journal
  // would only grow. So the run ends, and the next one replays the journal and writes those rows again.
  if (saving->is_file_unsafe && journal_can_make_up(&session->journal)) {
    context_fail(&session_engine(session)->context, "output", fault);
    return;
  }
  if (clock_steady() < saving->quiet_until) return;
  saving->quiet_until = clock_steady() + FAILURE_NOTICE_EVERY;
  console_say(&session->around.console, "a checkpoint failed, and the last good one stands: %s", fault->detail);
}

static bool finish_checkpoint(weir *session, Fault *fault) {
  if (!checkpoints_is_writing(&session->saving.checkpoints)) return true;
  if (!checkpoints_finish(&session->saving.checkpoints, fault)) return false;
  note_success(session);
  return true;
}

void saving_settle(weir *session) {
  Fault fault;
  if (!finish_checkpoint(session, &fault)) note_failure(session, &fault);
}

bool saving_now(weir *session, Fault *fault) {
  saving_settle(session);
  bool is_saved = start_checkpoint(session, fault) && finish_checkpoint(session, fault);
  session->saving.is_stale |= !is_saved;
  return is_saved;
}

// When ----------------------------------------------------------------------------------------------------------------

static void schedule_next(weir *session, int64_t now) {
  int64_t period = session->options.save_every_ms * MILLISECOND;
  bool is_covered = session->journal.health == JOURNAL_WHOLE && session->journal.coverage == COVERS_ALL;
  session->saving.due_at = period > 0 ? time_add(now, period) : is_covered ? TIME_MAX : now + DEFAULT_SAVE_EVERY;
}

// The journal asks for a checkpoint when a replay would take too long, or when a checkpoint would free at least as many
// bytes of the journal as it takes to write. A journal that is three quarters full asks sooner.
static bool journal_wants_checkpoint(const weir *session) {
  const Journal *journal = &session->journal;
  if (journal->health != JOURNAL_WHOLE) return false;
  if (session->saving.replay_time >= LONGEST_REPLAY) return true;
  uint64_t worth = max_u64(session->saving.checkpoints.last_bytes, SMALLEST_FULL_JOURNAL);
  if (journal->log.disk_bytes >= journal->size - journal->size / 4) worth = min_u64(worth, journal->size / 8);
  return journal->log.disk_bytes >= worth && journal_spent_bytes(journal) >= worth;
}

// Makes the journal whole again. It first takes a checkpoint, which covers all the turns that the journal has missed.
static bool resume_journal(weir *session, Fault *fault) {
  Journal *journal = &session->journal;
  session->saving.is_stale = true;
  log_check_sync(&journal->log, &(Fault){0});
  if (!saving_now(session, fault)) return false;
  if (log_disk_room(&journal->log) == 0)
    return fault_set(fault, REASON_ERROR, "the disk of %s is full", journal->log.folder);
  if (log_bytes(&journal->log) > journal->size) {
    return fault_set(fault, REASON_ERROR, "a source that is paused has filled it; raise --journal-size");
  }
  if (!log_store(&journal->log, fault) || !log_sync(&journal->log, fault) ||
      !journal_set_complete(journal, true, fault))
    return false;
  if (journal->health == JOURNAL_GAP) {
    console_say(&session->around.console, "the journal is written again; %" PRIu64 " messages passed without it",
                journal->missed);
  }
  journal->missed = 0;
  journal->health = JOURNAL_WHOLE;
  return true;
}

static void mend_journal(weir *session) {
  Journal *journal = &session->journal;
  Saving *saving = &session->saving;
  bool is_new = journal->health == JOURNAL_BROKEN;
  if (!context_has_all_output(&session_engine(session)->context)) return;
  journal_stop_retrying(journal);
  if (!is_new && clock_steady() < saving->mend_at) return;
  saving->mend_at = clock_steady() + DISK_CHECK_PERIOD;
  if (!is_new && log_disk_room(&journal->log) < saving->checkpoints.last_bytes + journal->log.tail.capacity) return;
  Fault fault;
  if (!resume_journal(session, &fault)) {
    if (!is_new) saving->mend_at = clock_steady() + RETRY_PERIOD;
    if (!is_new) return;
    journal->health = JOURNAL_GAP;
    journal_set_complete(journal, false, &(Fault){0});
    console_say(&session->around.console,
                "the journal is off, so a crash would lose messages; weir will keep trying: %s",
                journal->trouble.detail);
  }
  schedule_next(session, clock_steady());
}

// If the journal has outgrown its size, waits for the checkpoint under way to free some of it. That holds back input
// which comes faster than checkpoints are written. If it is still too large, the journal counts as broken.
static void keep_journal_in_size(weir *session) {
  Journal *journal = &session->journal;
  if (journal->health != JOURNAL_WHOLE || log_bytes(&journal->log) <= journal->size) return;
  saving_settle(session);
  if (log_bytes(&journal->log) <= journal->size) return;
  Fault fault;
  fault_set(&fault, REASON_ERROR, "it has reached --journal-size, and no checkpoint frees it");
  journal_break(journal, &fault);
}

bool saving_tick(weir *session) {
  Saving *saving = &session->saving;
  if (!session->options.state_directory) return false;
  keep_journal_in_size(session);
  if (session->journal.health >= JOURNAL_BROKEN) mend_journal(session);
  int64_t now = session_engine(session)->context.now.steady;
  Fault fault;
  if (!checkpoints_is_writing(&saving->checkpoints) && !session_engine(session)->has_told_exhaustion &&
      !atomic_load(&session->around.stop_asked)) {
    bool is_wanted = now >= saving->retry_at && journal_wants_checkpoint(session);
    saving->is_stale |= is_wanted;
    if (is_wanted || now >= saving->due_at) {
      schedule_next(session, now);
      if (!start_checkpoint(session, &fault)) note_failure(session, &fault);
    }
  }
  CheckpointProgress progress = checkpoints_go_on(&saving->checkpoints, &fault);
  if (progress == CHECKPOINT_DONE) note_success(session);
  if (progress == CHECKPOINT_FAILED) note_failure(session, &fault);
  return progress == CHECKPOINT_COPYING;
}

void saving_watch(const weir *session, Watch *watch) {
  const Saving *saving = &session->saving;
  if (!checkpoints_is_writing(&saving->checkpoints)) watch_until(watch, saving->due_at);
  if (session->journal.health >= JOURNAL_BROKEN)
    watch_until(watch, session->journal.health == JOURNAL_GAP ? saving->mend_at : 0);
}

// Starting, and going on after a reload -------------------------------------------------------------------------------

bool saving_read(weir *session, Snapshot *snapshot, Fault *fault) {
  const char *directory = session->options.state_directory;
  Checkpoints *checkpoints = &session->saving.checkpoints;
  return !directory ||
         (checkpoints_open(checkpoints, directory, fault) && checkpoints_load(checkpoints, snapshot, fault));
}

// A run that resumes does not make the earlier rows again, so it empties no output, not even one that the saved state
// does not know: that may be the same file under another name.
static bool keeps_contents(const void *snapshot, const Channel *channel) {
  return ((const Snapshot *)snapshot)->is_present && snapshot_covers(channel->plan);
}

// Returns whether there is such an output that a run without state would have emptied.
static bool mention_unknown_outputs(const weir *session, const Snapshot *snapshot) {
  const Engine *engine = session_engine(session);
  bool has_any = false;
  for (const Channel *channel = engine->channels + engine->feed_count;
       channel < engine->channels + engine->channel_count; channel++) {
    const char *path = plan_text(plan_get(channel->plan, "connector"), "path");
    if (!path || !keeps_contents(snapshot, channel) || snapshot_knows_output(snapshot, channel) ||
        plan_flag(channel->plan, "is_appended"))
      continue;
    has_any = true;
    struct stat file;
    if (stat(path, &file) != 0 || file.st_size == 0) continue;
    console_say(&session->around.console, "the saved state does not know %s, so new rows are added to what it holds",
                path);
  }
  return has_any;
}

static void mention_crash(const weir *session) {
  const Engine *engine = session_engine(session);
  console_say(&session->around.console, "the last run did not stop cleanly; this one resumes from its checkpoint%s",
              journal_is_open(&session->journal) ? " and journal" : "");
  for (const Channel *channel = engine->channels; channel < engine->channels + engine->feed_count; channel++) {
    if (!plan_flag(channel->plan, "is_unrepeatable")) continue;
    console_say(&session->around.console,
                "%s: messages received since that checkpoint are lost, as %s is not journaled",
                engine_step(engine, plan_get(channel->plan, "steps")->items)->name, channel_text(channel));
  }
}

static bool load_snapshot(weir *session, Snapshot *snapshot, Fault *fault) {
  Archive part = {0};
  if (snapshot_session_part(snapshot, &part)) persist_session(session, &part);
  if (part.failed) fault_set(fault, REASON_ERROR, "its place in the journal is damaged");
  if (!part.failed && snapshot_load(snapshot, session_engine(session), fault)) return true;
  return fault_prefix(
      fault, "cannot resume from %s/checkpoint (move it away to start afresh): ", session->options.state_directory);
}

bool saving_resume(weir *session, Snapshot *snapshot, Fault *fault) {
  Engine *engine = session_engine(session);
  Saving *saving = &session->saving;
  size_t orphans = snapshot_match(snapshot, engine);
  if (orphans && !checkpoints_keep_copy(&saving->checkpoints, snapshot, &session->around.console, fault)) return false;
  if (!engine_open(engine, keeps_contents, snapshot, fault)) return false;
  if (!session->options.state_directory) return true;
  saving->has_unknown_output = mention_unknown_outputs(session, snapshot);
  if (snapshot->is_present) {
    if (!load_snapshot(session, snapshot, fault)) return false;
    snapshot_mention_changes(snapshot, engine, false);
    saving->saved_at = clock_steady();
  }
  engine->rejects.earlier = rejects_total(&engine->rejects);
  saving->is_stale = !snapshot->is_present || !snapshot_is_exact(snapshot, engine) || snapshot_is_format_1(snapshot);
  for (size_t i = 0; i < engine->feed_count; i++) {
    saving->is_stale |= !engine->feeds[i].is_static && !snapshot_record_of(snapshot, engine->channels[i].plan);
  }
  saving->fingerprint = pipeline_fingerprint(session->pipeline);
  size_t known_inputs = session->journal.input_count;
  if (!journaling_attach(session, fault)) return false;
  if (saving->checkpoints.follows_crash) mention_crash(session);
  // Loading the last checkpoint of a finished run cuts its outputs back, which must not happen under a later replay.
  saving->is_stale |= session->journal.input_count != known_inputs || (snapshot->is_at_end && known_inputs);
  if (journal_is_open(&session->journal)) log_forget(&session->journal.log, saving->floor);
  return replay_begin(session, fault) && checkpoints_begin(&saving->checkpoints, fault);
}

// A live table that holds nothing is filled from the broker's retained messages.
static void ask_for_retained(const Engine *engine) {
  for (const Channel *channel = engine->channels; channel < engine->channels + engine->feed_count; channel++) {
    Inlet *inlet = channel_real_inlet(channel);
    const Plan *tables = plan_get(channel->plan, "tables");
    for (size_t i = 0; inlet && inlet->ask_for_retained && i < tables->count; i++) {
      const Step *join = engine_step(engine, &tables->items[i]);
      size_t held = 0;
      for (size_t m = 0; m < join->meter_count; m++) held += join->meters[m].used ? *join->meters[m].used : 0;
      if (held == 0) inlet->ask_for_retained(inlet);
    }
  }
}

// Switches the journal on if any source is journaled, and otherwise off. Returns whether it is on, but lacks some of
// the input since the checkpoint.
static bool switch_journal(weir *session) {
  Journal *journal = &session->journal;
  const Engine *engine = session_engine(session);
  ask_for_retained(engine);
  if (!session->options.state_directory) return false;
  spool_mention_orphans(session->options.state_directory, plan_get(engine->channels[0].plan, "spool_names"),
                        &session->around.console);
  if (journal->coverage == COVERS_NONE) {
    journal_store(journal);
    journal->health = JOURNAL_OFF;
    return false;
  }
  if (journal->health == JOURNAL_OFF) journal->health = JOURNAL_WHOLE;
  return !journal_is_complete(journal);
}

static void start_journal_anew(weir *session) {
  Journal *journal = &session->journal;
  Fault fault;
  if (journal->health == JOURNAL_WHOLE && !resume_journal(session, &fault)) journal_break(journal, &fault);
}

void saving_go_live(weir *session) {
  Saving *saving = &session->saving;
  saving->is_stale |= replay_end(session);
  bool has_gap = switch_journal(session);
  if (!session->options.state_directory) return;
  if (session->journal.health == JOURNAL_OFF) {
    Fault fault;
    if (saving->has_unknown_output && !saving_now(session, &fault)) note_failure(session, &fault);
    saving->due_at = 0;
    return;
  }
  journaling_resume_inputs(session);
  if (has_gap || saving->is_stale) {
    start_journal_anew(session);
  } else {
    journaling_mark_output(session, false);
  }
  turn_take(session, ACTION_HALT_NONE);
  schedule_next(session, clock_steady());
}

void saving_after_reload(weir *session) {
  Fault fault;
  session->has_settled = session->is_deaf = false;
  if (session->options.state_directory && !journaling_attach(session, &fault)) {
    context_fail(&session_engine(session)->context, "after the reload", &fault);
    loop_halt(session_engine(session), HALT_ALL);
    session->is_deaf = true;
    return;
  }
  bool has_gap = switch_journal(session);
  if (!session->options.state_directory) return;
  session->saving.is_stale = true;
  if (has_gap) {
    start_journal_anew(session);
  } else if (!start_checkpoint(session, &fault)) {
    note_failure(session, &fault);
  }
  turn_take(session, ACTION_HALT_NONE);
  schedule_next(session, clock_steady());
}
