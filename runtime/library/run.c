// Driving a run to its end.
#include <sys/eventfd.h>

#include "engine/loop.h"
#include "library/session.h"

// A busy `weir_poll` returns this often, so that its caller gets a turn too.
#define BUSY_SLICE (50 * MILLISECOND)
#define SETTLE_TIME (300 * MILLISECOND)

static void write_stats(weir *session) {
  Engine *engine = session_engine(session);
  Channel *file = engine_channel(engine, engine->plan, "stats_channel");
  if (!file) return;
  channel_write(file, bytes_of(weir_stats(session)));
  channel_write(file, bytes_of("\n"));
}

static void flush_and_drain(Engine *engine) {
  engine_flush(engine);
  for (size_t i = 0; i < engine->channel_count; i++)
    engine_drain(engine, &engine->channels[i], !engine->context.has_failed);
  engine_flush(engine);
}

static void save_or_fail(weir *session) {
  Engine *engine = session_engine(session);
  if (!session->options.state_directory) return;
  flush_and_drain(engine);
  Fault fault;
  if (engine->context.was_cut_short && plan_flag(engine->plan, "is_replayed")) {
    console_say(&session->around.console,
                "the state is not saved, so that the next run makes the missing output again");
  } else if (!engine->context.has_failed && !saving_now(session, &fault)) {
    context_fail(&engine->context, "state", &fault);
  }
}

static void end_run(weir *session) {
  Engine *engine = session_engine(session);
  flush_and_drain(engine);
  script_attach(&session->pipeline->script, NULL);
  rejects_summarize(&engine->rejects);
  write_stats(session);
  engine_flush(engine);
  checkpoints_close(&session->saving.checkpoints, !engine->context.has_failed);
  Fault fault;
  if (!engine->context.has_failed && !script_finish(&session->pipeline->script, session_stats(session), &fault)) {
    context_fail(&engine->context, "after weir.run", &fault);
  }
  bool has_rejects = rejects_total(&engine->rejects) && !atomic_load(&session->around.stop_asked);
  session->status = has_rejects ? WEIR_REJECTED : WEIR_OK;
  if (engine->context.has_failed) session->status = session_error(session, WEIR_FAILED, &engine->context.failure);
}

// The last checkpoint is from before the open windows are closed. A later run then goes on as if the input had only
// paused, and writes the same output again if nothing was added to it.
bool session_turn(weir *session) {
  Turn turn = loop_turn(session_engine(session), moment_read(&session->around.clock));
  if (turn == TURN_EXHAUSTED) save_or_fail(session);
  bool is_saving = (turn == TURN_BUSY || turn == TURN_IDLE) && saving_tick(session);
  if (turn == TURN_DONE || turn == TURN_FAILED) end_run(session);
  return session->is_busy = is_saving || turn == TURN_BUSY || turn == TURN_EXHAUSTED;
}

void session_settle(weir *session) {
  Engine *engine = session_engine(session);
  loop_halt(engine, HALT_FINITE);
  int64_t deadline = clock_steady() + SETTLE_TIME;
  while (loop_take_in(engine, moment_read(&session->around.clock)) && clock_steady() < deadline) continue;
  loop_halt(engine, HALT_ALL);
  while (loop_take_in(engine, moment_read(&session->around.clock))) continue;
}

weir_status weir_finish(weir *pipeline) {
  if (pipeline->is_calling_back) return session_refuse_reentry(pipeline);
  if (pipeline->status != WEIR_RUNNING) return pipeline->status;
  session_settle(pipeline);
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
  session_settle(session);
  save_or_fail(session);
  end_run(session);
}

static void watch_session(weir *session, Watch *watch) {
  loop_watch(session_engine(session), watch);
  watch_until(watch, session->saving.due_at);
  // A sink that waited may have taken the wake-up that was meant for this sleep.
  if (session->is_busy || atomic_load(&session->around.stop_asked) || atomic_load(&session->reload_asked)) {
    watch_until(watch, 0);
  }
}

static void work(weir *session) {
  int64_t until = 0;
  do {
    if (atomic_load_explicit(&session->around.stop_asked, memory_order_relaxed)) {
      stop(session);
      return;
    }
    if (atomic_load_explicit(&session->reload_asked, memory_order_relaxed)) {
      atomic_store(&session->reload_asked, false);
      reload(session);
    }
    session_turn(session);
    if (!until) until = session_engine(session)->context.now.steady + BUSY_SLICE;
  } while (session->is_busy && session_engine(session)->context.now.steady < until);
}

weir_status weir_poll(weir *pipeline, int timeout_ms) {
  if (pipeline->is_calling_back) return session_refuse_reentry(pipeline);
  if (pipeline->status != WEIR_RUNNING) return pipeline->status;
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
