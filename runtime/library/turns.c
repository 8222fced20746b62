// A live turn: the inlets are gathered, the turn is recorded, and then it is performed as a replay would.
#include "connector/support.h"
#include "library/session.h"

#define SETTLE_TIME (300 * MILLISECOND)
// How often the journal notes that all output has been written. On a channel that cannot be cut back, such as stdout, a
// replay repeats the output since the last such note.
#define FLUSHED_PERIOD (250 * MILLISECOND)
// Up to this much of a live turn's time goes to system calls and a cold cache. A replay pays about a sixteenth of that,
// so the estimate of the replay's time counts only a sixteenth.
#define COLD_TURN_TIME (32 * MICROSECOND)

static bool gather(weir *session, bool is_held) {
  Engine *engine = session_engine(session);
  bool has_any = false;
  for (size_t i = 0; i < engine->feed_count; i++) {
    Gatherer *gatherer = engine->channels[i].gatherer;
    if (!gatherer) continue;
    uint64_t most = session->is_deaf ? gatherer->is_holding : session->around.messages_left;
    if (most || gatherer->overflowed) has_any |= gatherer_fill(gatherer, most, is_held);
  }
  return has_any;
}

void turn_tend(weir *session) {
  Engine *engine = session_engine(session);
  journal_tend(&session->journal);
  for (size_t i = 0; i < engine->feed_count; i++) {
    if (engine->channels[i].gatherer) gatherer_tend(engine->channels[i].gatherer);
  }
}

Turn turn_perform(weir *session, Action action, Moment now, uint64_t end, uint64_t replay_end) {
  Engine *engine = session_engine(session);
  if (action >= ACTION_HALT_NONE) {
    loop_halt(engine, action == ACTION_HALT_NONE ? HALT_NONE : action == ACTION_HALT_FINITE ? HALT_FINITE : HALT_ALL);
    return TURN_IDLE;
  }
  for (size_t i = 0; i < engine->feed_count; i++) {
    Gatherer *gatherer = engine->channels[i].gatherer;
    if (gatherer) gatherer_begin_turn(gatherer, gatherer->journal ? end : gatherer->log->end, replay_end);
  }
  if (action == ACTION_TURN) return loop_turn(engine, now);
  return loop_take_in(engine, now) ? TURN_BUSY : TURN_IDLE;
}

static bool has_output_without_place(const Engine *engine) {
  for (const Channel *channel = engine->channels + engine->feed_count;
       channel < engine->channels + engine->channel_count; channel++) {
    if (!channel_has_place(channel)) return true;
  }
  return false;
}

static int64_t flushed_due_at(const weir *session) {
  return session->has_unnoted_output && session->journal.health == JOURNAL_WHOLE
             ? session->output_noted_at + FLUSHED_PERIOD
             : TIME_MAX;
}

static void note_flushed(weir *session, int64_t now) {
  session->has_unnoted_output = false;
  session->output_noted_at = now;
  loop_flush_files(session_engine(session));
  if (!context_has_all_output(&session_engine(session)->context)) return;
  EntryHead head;
  head_begin(&head, ENTRY_FLUSHED);
  journal_note(&session->journal, &head, (Bytes){0}, (Bytes){0});
  journal_store(&session->journal);
}

static Turn take_recorded_turn(weir *session, Action action, bool has_input) {
  Engine *engine = session_engine(session);
  Journal *journal = &session->journal;
  Moment now = action >= ACTION_HALT_NONE ? journal->last_appended : moment_read(&session->around.clock);
  journal_begin_turn(journal, action, &now);
  if (has_input) journal_commit(journal);
  script_begin_turn(&session->pipeline->script, NULL, 0);
  bool may_be_quiet = journal->current.is_held;
  uint64_t activity = may_be_quiet ? snapshot_activity(engine) : 0;
  session->blocked_for = 0;
  Turn turn = turn_perform(session, action, now, journal->log.end, 0);
  bool is_quiet = may_be_quiet && !loop_has_moved(engine) && activity == snapshot_activity(engine);
  journal_end_turn(journal, is_quiet);
  if (action >= ACTION_HALT_NONE) return turn;
  if (!is_quiet) {
    int64_t took = clock_steady() - now.steady - session->blocked_for;
    session->saving.replay_time += took - min_i64(took, COLD_TURN_TIME) * 15 / 16;
    if (!session->has_unnoted_output) session->has_unnoted_output = has_output_without_place(engine);
  }
  if (now.steady >= flushed_due_at(session)) note_flushed(session, now.steady);
  return turn;
}

Turn turn_take(weir *session, Action action) {
  bool has_input = action < ACTION_HALT_NONE && gather(session, false);
  journal_stop_retrying(&session->journal);
  Turn turn = session->journal.health == JOURNAL_WHOLE
                  ? take_recorded_turn(session, action, has_input)
                  : turn_perform(session, action,
                                 action >= ACTION_HALT_NONE ? (Moment){0} : moment_read(&session->around.clock),
                                 session->journal.log.end, 0);
  turn_tend(session);
  return turn;
}

// A replay that waits for a peer, or is stopped, must not lose the messages that come meanwhile.
static void journal_during_replay(weir *session) {
  if (session->journal.health == JOURNAL_OFF) session->journal.health = JOURNAL_WHOLE;
  journaling_resume_inputs(session);
}

void turn_watch(weir *session, Watch *watch, bool is_held) {
  Engine *engine = session_engine(session);
  if (session->replay && !is_held) return;
  if (session->replay) journal_during_replay(session);
  if (is_held) {
    if (gather(session, true)) journal_commit(&session->journal);
    // Notes of this turn were left out while the journal was broken, so a checkpoint is due as soon as the turn ends.
    if (journal_retry(&session->journal, &session->around.console)) session->saving.due_at = 0;
    turn_tend(session);
    session_publish(session, true);
  } else {
    watch_until(watch, flushed_due_at(session));
  }
  journal_watch(&session->journal, watch);
  for (size_t i = 0; i < engine->feed_count && !session->is_deaf && session->around.messages_left; i++) {
    if (engine->channels[i].gatherer) gatherer_watch(engine->channels[i].gatherer, watch, is_held);
  }
}

// Settling ------------------------------------------------------------------------------------------------------------

// Returns whether some peer is still connected.
static bool ask_peers_to_hang_up(const Engine *engine) {
  bool is_any_open = false;
  for (size_t i = 0; i < engine->feed_count; i++) {
    Inlet *inlet = channel_real_inlet(&engine->channels[i]);
    if (inlet && inlet->hang_up) is_any_open |= inlet->hang_up(inlet);
  }
  return is_any_open;
}

// At a stop, moves the messages that the pipeline had no time to process into the journal, for the next run.
static void journal_the_rest(weir *session) {
  Engine *engine = session_engine(session);
  if (session->journal.health != JOURNAL_WHOLE) return;
  for (size_t i = 0; i < engine->feed_count; i++) {
    Gatherer *gatherer = engine->channels[i].gatherer;
    if (gatherer) gatherer->is_closing = gatherer->journal;
  }
  int64_t deadline = clock_steady() + SETTLE_TIME;
  for (bool is_done = false; !is_done && clock_steady() < deadline;) {
    bool is_open = ask_peers_to_hang_up(engine), has_input = gather(session, true);
    journal_commit(&session->journal);
    is_done = !has_input && (!is_open || !nap_before(deadline));
  }
}

static bool holds_unstored(const Engine *engine) {
  for (size_t i = 0; i < engine->feed_count; i++) {
    if (engine->channels[i].gatherer && gatherer_holds_unstored(engine->channels[i].gatherer)) return true;
  }
  return false;
}

static void settle(weir *session, bool hangs_up) {
  Engine *engine = session_engine(session);
  turn_take(session, ACTION_HALT_FINITE);
  int64_t deadline = clock_steady() + SETTLE_TIME;
  for (bool is_done = false; !is_done && clock_steady() < deadline;) {
    bool is_open = hangs_up && ask_peers_to_hang_up(engine);
    if (turn_take(session, ACTION_TAKE_IN) != TURN_BUSY) is_done = !is_open || !nap_before(deadline);
  }
  if (hangs_up) journal_the_rest(session);
  session->is_deaf = true;
  while (holds_unstored(engine) && turn_take(session, ACTION_TAKE_IN) == TURN_BUSY) continue;
  turn_take(session, ACTION_HALT_ALL);
  while (turn_take(session, ACTION_TAKE_IN) == TURN_BUSY) continue;
  session->has_settled = true;
}

void session_settle(weir *session) { settle(session, false); }

void session_hang_up(weir *session) {
  if (session->replay) {
    journal_during_replay(session);
    journal_the_rest(session);
  } else {
    settle(session, true);
  }
}
