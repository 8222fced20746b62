// Driving a run to its end.
#include <sys/eventfd.h>

#include "library/session.h"

// A busy `weir_poll` returns this often, so that its caller gets a turn too.
#define BUSY_SLICE (50 * MILLISECOND)

static void write_stats(weir *session) {
  Engine *engine = session_engine(session);
  Channel *file = engine_channel(engine, engine->plan, "stats_channel");
  if (!file) return;
  engine->context.is_abandoned = file->resend.is_muted = false;
  channel_write(file, bytes_of(weir_stats(session)));
  channel_write(file, bytes_of("\n"));
  channel_flush(file);
}

// The journal notes the flush, as it decides where batches end.
static void flush_and_drain(weir *session) {
  Engine *engine = session_engine(session);
  engine_flush(engine);
  if (session->journal.health == JOURNAL_WHOLE && !engine->context.is_abandoned) journaling_begin(session, false);
  for (size_t i = 0; i < engine->channel_count; i++) {
    engine_drain(engine, &engine->channels[i], !engine->context.has_failed);
  }
  engine_flush(engine);
}

static void store_journal(weir *session) {
  Journal *journal = &session->journal;
  bool is_needed = !context_has_all_output(&session_engine(session)->context);
  if (journal->health != JOURNAL_WHOLE && !(journal->health == JOURNAL_BROKEN && is_needed)) return;
  Fault fault;
  if (log_store(&journal->log, &fault) && log_sync(&journal->log, &fault)) {
    turn_tend(session);
  } else if (is_needed) {
    console_say(&session->around.console, "the newest messages are lost, unless a broker sends them again: %s",
                fault.detail);
  }
}

// Takes the run's last checkpoint. No turn after it is recorded.
static void save_or_fail(weir *session) {
  Engine *engine = session_engine(session);
  if (!session->options.state_directory) return;
  flush_and_drain(session);
  Fault fault;
  // A checkpoint at the end of input holds more than another, so it is written even if no row has moved.
  session->saving.is_stale |= session->journal.health >= JOURNAL_BROKEN || engine->has_told_exhaustion;
  if (engine->context.is_abandoned || (engine->context.was_cut_short && plan_flag(engine->plan, "is_replayed"))) {
    console_say(&session->around.console,
                "the state is not saved, so that the next run makes the missing output again");
  } else if (!engine->context.has_failed && !saving_now(session, &fault)) {
    context_fail(&engine->context, "state", &fault);
  }
  store_journal(session);
  session->is_deaf = true;
  session->journal.health = JOURNAL_OFF;
}

static void end_run(weir *session) {
  Engine *engine = session_engine(session);
  // A run that ends during a replay must not send its partial batches, as the next replay would not know of them.
  engine->context.is_abandoned |= session->replay != NULL;
  bool is_clean = !engine->context.is_abandoned;
  flush_and_drain(session);
  journal_store(&session->journal);
  script_attach(&session->pipeline->script, NULL);
  rejects_summarize(&engine->rejects);
  write_stats(session);
  checkpoints_close(&session->saving.checkpoints, is_clean && !engine->context.has_failed);
  Fault fault;
  if (!engine->context.has_failed && !script_finish(&session->pipeline->script, session_stats(session), &fault)) {
    context_fail(&engine->context, "after weir.run", &fault);
  }
  bool has_rejects = rejects_total(&engine->rejects) && !atomic_load(&session->around.stop_asked);
  session->status = has_rejects ? WEIR_REJECTED : WEIR_OK;
  if (engine->context.has_failed) session->status = session_error(session, WEIR_FAILED, &engine->context.failure);
}

static Turn replay_turn(weir *session) {
  Engine *engine = session_engine(session);
  bool is_going = replay_step(session);
  if (engine->context.has_failed) return TURN_FAILED;
  if (is_going) return TURN_BUSY;
  // A second replay would stop at the same end, so the journal must start anew from a checkpoint.
  if (loop_reopen_pipes(engine)) session->saving.is_stale = true;
  saving_go_live(session);
  return engine->has_told_exhaustion ? TURN_EXHAUSTED : TURN_BUSY;
}

// The last checkpoint is from before the open windows are closed. A later run then goes on as if the input had only
// paused, and writes the same output again if nothing was added to it.
bool session_turn(weir *session) {
  Turn turn = session->replay ? replay_turn(session) : turn_take(session, ACTION_TURN);
  if (turn == TURN_EXHAUSTED) save_or_fail(session);
  bool is_saving = (turn == TURN_BUSY || turn == TURN_IDLE) && !session->replay && saving_tick(session);
  if (is_saving && turn == TURN_IDLE) loop_flush_files(session_engine(session));
  if (turn == TURN_DONE || turn == TURN_FAILED) end_run(session);
  return session->is_busy = is_saving || turn == TURN_BUSY || turn == TURN_EXHAUSTED;
}

weir_status weir_finish(weir *pipeline) {
  if (pipeline->is_calling_back) return session_refuse_reentry(pipeline);
  while (pipeline->status == WEIR_RUNNING && pipeline->replay) session_turn(pipeline);
  if (pipeline->status != WEIR_RUNNING) return pipeline->status;
  session_hang_up(pipeline);
  loop_end_input(session_engine(pipeline));
  while (pipeline->status == WEIR_RUNNING) session_turn(pipeline);
  return pipeline->status;
}

static void stop(weir *session) {
  Engine *engine = session_engine(session);
  if (!session->options.state_directory || engine->has_told_exhaustion) {
    weir_finish(session);
    return;
  }
  session_hang_up(session);
  if (session->replay) {
    store_journal(session);
  } else {
    save_or_fail(session);
  }
  end_run(session);
}

static void watch_session(weir *session, Watch *watch) {
  loop_watch(session_engine(session), watch);
  saving_watch(session, watch);
  turn_watch(session, watch, false);
  // A sink that waited may have taken the wake-up that was meant for this sleep.
  if (session->is_busy || atomic_load(&session->around.stop_asked) || atomic_load(&session->reload_asked)) {
    watch_until(watch, 0);
  }
}

// As logrotate expects, files are opened again even if the script then fails to load.
static void hear_hangup(weir *session) {
  atomic_store(&session->reload_asked, false);
  saving_settle(session);
  journaling_mark_output(session, true);
  reload(session);
  if (session->has_settled && !session_engine(session)->context.has_failed) saving_after_reload(session);
}

static void work(weir *session) {
  int64_t now = 0, until = 0;
  do {
    if (atomic_load_explicit(&session->around.stop_asked, memory_order_relaxed)) {
      stop(session);
      return;
    }
    if (atomic_load_explicit(&session->reload_asked, memory_order_relaxed) && !session->replay) hear_hangup(session);
    session_turn(session);
    now = session->replay ? clock_steady() : session_engine(session)->context.now.steady;
    if (!until) until = now + BUSY_SLICE;
  } while (session->is_busy && now < until);
}

weir_status weir_poll(weir *pipeline, int timeout_ms) {
  if (pipeline->is_calling_back) return session_refuse_reentry(pipeline);
  if (pipeline->status != WEIR_RUNNING) return pipeline->status;
  moment_expect(&pipeline->around.clock, clock_steady());  // the time that the host program took was no freeze
  if (timeout_ms != 0 && !pipeline->is_busy) {
    Watch watch;
    watch_session(pipeline, &watch);
    if (timeout_ms > 0) watch_until(&watch, clock_steady() + timeout_ms * MILLISECOND);
    context_sleep(&session_engine(pipeline)->context, &watch);
  }
  work(pipeline);
  if (pipeline->status == WEIR_RUNNING && !pipeline->is_busy) loop_flush_files(session_engine(pipeline));
  session_publish(pipeline, false);
  return pipeline->status;
}

size_t weir_descriptors(weir *pipeline, struct pollfd *descriptors, size_t capacity, int *timeout_ms) {
  *timeout_ms = 0;
  if (pipeline->status != WEIR_RUNNING) return 0;
  eventfd_t wakes = 0;
  eventfd_read(pipeline->around.wake_descriptor, &wakes);
  Watch watch;
  watch_session(pipeline, &watch);
  watch_descriptor(&watch, pipeline->around.wake_descriptor, POLLIN);
  for (size_t i = 0; i < min_size(capacity, watch.count); i++) descriptors[i] = watch.descriptors[i];
  *timeout_ms = watch_timeout(&watch);
  return watch.count;
}

void weir_stop(weir *pipeline) {
  atomic_store(&pipeline->around.stop_asked, true);
  eventfd_write(pipeline->around.wake_descriptor, 1);
}

void weir_reload(weir *pipeline) {
  atomic_store(&pipeline->reload_asked, true);
  eventfd_write(pipeline->around.wake_descriptor, 1);
}
