// Replays the journal on top of the checkpoint.
//
// A first pass finds the anchor: the last ENTRY_BEGIN before which all output is safe. If the script is unchanged and
// nothing is missing, the replay is exact: output before the anchor is muted, files are cut back to the anchor, and
// messages that a spool had taken since then are skipped. Otherwise all output is made again, and none is erased.
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "connector/spool/spool.h"
#include "library/session.h"
#include "store/folder.h"

enum { MOST_TIMEOUTS = 64, MOST_CAREFUL_STEPS = 4096 };

static const char TRACE_FILE[] = "replaying";

// A copy of an ENTRY_TIMEOUT or an ENTRY_UNDELIVERED, kept while the turn in which it happened is replayed.
typedef struct Note {
  struct Note *next;
  size_t size;
  char bytes[];
} Note;

typedef struct Replay {
  Arena arena;
  LogReader scout;           // reads ahead of the turn, up to the next turn
  uint64_t end;              // of the journal as the run found it
  uint64_t anchor, flushed;  // the entry numbers of the anchor, and of the last ENTRY_FLUSHED
  bool is_exact;
  bool is_exhausted;  // all input has ended, and a checkpoint must come before the windows close
  bool has_stop;      // the scout has stopped at `stop`: an ENTRY_TURN, ENTRY_BEGIN or ENTRY_FLUSHED
  Bytes stop;
  Moment moment;
  Gatherer *gatherers[JOURNAL_MAX_INPUTS];  // by slot
  Note *notes, *last_note;
  ReplayTrace *mapped_trace, own_trace;  // `own_trace` is used if the trace's file cannot be mapped
  uint64_t waiting_turn;
  uint64_t messages_left;  // of --count, which a replay does not use up
} Replay;

// The first pass ------------------------------------------------------------------------------------------------------

typedef struct Survey {
  uint64_t messages, unclaimed;
  bool has_anchor, is_same_script;
} Survey;

static Gatherer *gatherer_at(const Replay *replay, size_t slot) {
  return slot < JOURNAL_MAX_INPUTS ? replay->gatherers[slot] : NULL;
}

static void survey_input(const Replay *replay, Bytes entry, Survey *survey) {
  InputEntry input;
  Gatherer *gatherer = gatherer_at(replay, gatherer_parse(entry, &input));
  if (gatherer) gatherer_survey_entry(gatherer, &input);
  if (input.kind == ENTRY_MESSAGE || input.kind == ENTRY_CHUNK)
    *(gatherer ? &survey->messages : &survey->unclaimed) += 1;
}

static Survey survey_journal(weir *session, Replay *replay) {
  Survey survey = {0};
  uint64_t fingerprint = journaling_fingerprint(session), position = session->saving.position;
  log_seek(&replay->scout, position);
  for (Bytes entry; log_read(&replay->scout, replay->end, &entry) && entry.size;) {
    uint64_t number = replay->scout.next - 1;
    EntryKind kind = (EntryKind)entry.data[0];
    if (kind == ENTRY_FLUSHED) replay->flushed = number;
    if (entry_is_of_input(kind)) survey_input(replay, entry, &survey);
    if (kind != ENTRY_BEGIN || entry.size < 2) continue;
    if (bytes_take(&entry, 2).data[1] || number == position) {
      replay->anchor = number;
      survey.has_anchor = survey.is_same_script = true;
    }
    survey.is_same_script &= varint_take(&entry) == fingerprint;
  }
  return survey;
}

// Why the replay cannot be exact, or NULL if it can.
static const char *flaw_of(const weir *session, const Survey *survey) {
  if (session->replay->scout.lost) return "the journal is damaged";
  if (!survey->has_anchor || !session->saving.checkpoints.last_bytes) return "the journal's checkpoint is gone";
  if (!survey->is_same_script) return "the script, its tables, its outputs or weir have changed";
  if (!journal_is_complete(&session->journal))
    return "the journal could not be written to the end, so messages are lost";
  return session->journal.coverage == COVERS_SOME ? "a source is not journaled" : NULL;
}

static void mention_replay(const weir *session, const Survey *survey, const char *flaw) {
  const Console *console = &session->around.console;
  if (session->replay->scout.lost) {
    console_say(console, "%" PRIu64 " entries of the journal are damaged; the rest is read",
                session->replay->scout.lost);
  }
  if (survey->unclaimed)
    console_say(console, "%" PRIu64 " messages in the journal are for no source that it has now, and are dropped",
                survey->unclaimed);
  if (!survey->messages && !session->saving.checkpoints.follows_crash) return;
  console_say(console, "replaying %" PRIu64 " message%s from the journal", survey->messages,
              survey->messages == 1 ? "" : "s");
  if (flaw)
    console_say(console, "%s: the replay goes through the current script and erases no output, so rows may repeat",
                flaw);
}

// Outputs -------------------------------------------------------------------------------------------------------------

static bool go_back(Channel *channel, Bytes place) {
  Outlet *outlet = channel->outlet;
  Archive archive = {.data = (char *)place.data, .end = place.size, .loading = true};
  uint64_t name = 0;
  archive_u64(&archive, &name);
  if (name != journaling_name(channel) || !channel_has_place(channel)) return true;
  if (outlet->count_taken) {
    uint64_t before = 0, now = outlet->count_taken(outlet);
    archive_u64(&archive, &before);
    channel->resend.repeats = now > before ? now - before : 0;
  } else {
    outlet->persist(outlet, &archive);
  }
  return !archive.failed;
}

// Takes each output back to where it was at the anchor. That is needed only after a crash: after a clean stop the
// outputs are complete, and no turn since the checkpoint has written to them.
static bool go_back_to_anchor(weir *session, Replay *replay, Fault *fault) {
  Engine *engine = session_engine(session);
  Bytes places = {0};
  log_seek(&replay->scout, replay->anchor);
  if (!session->saving.checkpoints.follows_crash) return true;
  if (!log_read(&replay->scout, replay->end, &places)) return log_check_read(&replay->scout, fault);
  bytes_take(&places, 2);
  varint_take(&places);
  for (Channel *channel = engine->channels + engine->feed_count; channel < engine->channels + engine->channel_count;
       channel++) {
    if (plan_flag(channel->plan, "is_report")) continue;
    if (!go_back(channel, bytes_take(&places, varint_take(&places)))) {
      return fault_set(fault, REASON_ERROR, "cannot cut %s back to where the journal takes it up",
                       channel_text(channel));
    }
  }
  return true;
}

// Mutes each output for which the turns after the entry `number` would repeat what it had safely written before.
static void set_muting(weir *session, uint64_t number) {
  const Replay *replay = session->replay;
  Engine *engine = session_engine(session);
  for (Channel *channel = engine->channels + engine->feed_count; channel < engine->channels + engine->channel_count;
       channel++) {
    uint64_t safe_until = channel_has_place(channel) ? replay->anchor : max_u64(replay->anchor, replay->flushed);
    channel->resend.is_muted = replay->is_exact && number < safe_until;
    if (channel->has_spool) spool_take_all(channel->outlet, true);
  }
}

// Takes a channel's number from the front of `entry`. Returns that output, or NULL if the plan has none by that number.
static Channel *output_named_by(const weir *session, Bytes *entry) {
  Engine *engine = session_engine(session);
  uint64_t number = varint_take(entry);
  return number > engine->feed_count && number <= engine->channel_count ? &engine->channels[number - 1] : NULL;
}

// Deaths --------------------------------------------------------------------------------------------------------------

static ReplayTrace *map_trace(const Journal *journal) {
  int file = openat(journal->log.folder_descriptor, TRACE_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return NULL;
  // Writing the file allocates its block on the disk. Without that, a store to the mapping on a full disk would kill
  // the process.
  ReplayTrace trace = {0};
  bool is_ready =
      pread(file, &trace, sizeof trace, 0) >= 0 && file_write_at(file, (Bytes){(char *)&trace, sizeof trace}, 0);
  void *mapped = is_ready ? mmap(NULL, sizeof trace, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  return mapped == MAP_FAILED ? NULL : mapped;
}

// Finds what kills the process, over two replays. When one dies, the trace names its turn, and the next replay takes
// that turn one message at a time. If that dies too, the message that it took last is marked as poison, and is rejected
// from then on. If it had taken no message, the turn itself is marked, and is left out.
static void learn_from_death(ReplayTrace *trace) {
  if (trace->turn && trace->turn == trace->careful_turn) {
    trace->poisons[trace->poison_count++ % JOURNAL_MAX_POISONS] = trace->suspect ? trace->suspect : trace->turn;
  }
  if (trace->turn) trace->careful_turn = trace->turn;
  trace->turn = trace->suspect = 0;
}

void replay_set_waiting(weir *session, bool is_waiting) {
  ReplayTrace *trace = session->journal.trace;
  if (!trace) return;
  if (is_waiting) session->replay->waiting_turn = trace->turn;
  trace->turn = is_waiting ? 0 : session->replay->waiting_turn;
}

// Turns ---------------------------------------------------------------------------------------------------------------

static void keep_note(Replay *replay, Bytes entry) {
  Note *note = malloc(sizeof *note + entry.size);
  if (!note) return;
  *note = (Note){.size = entry.size};
  memcpy(note->bytes, entry.data, entry.size);
  *(replay->notes ? &replay->last_note->next : &replay->notes) = note;
  replay->last_note = note;
}

static void take_entry(weir *session, Bytes entry) {
  Replay *replay = session->replay;
  EntryKind kind = (EntryKind)entry.data[0];
  if (entry_is_of_input(kind)) {
    InputEntry input;
    Gatherer *gatherer = gatherer_at(replay, gatherer_parse(entry, &input));
    if (gatherer) gatherer_replay_entry(gatherer, replay->scout.next - 1, &input);
  } else if (replay->is_exact && kind == ENTRY_DELIVERY) {
    bytes_take(&entry, 1);
    Channel *channel = output_named_by(session, &entry);
    if (channel) resend_expect(&channel->resend, entry);
  } else if (replay->is_exact) {
    keep_note(replay, entry);
  }
}

// Processes the entries up to the next ENTRY_TURN, ENTRY_BEGIN or ENTRY_FLUSHED. Returns that entry's number, or the
// journal's end if there is none.
static uint64_t scout_ahead(weir *session) {
  Replay *replay = session->replay;
  while ((replay->has_stop = log_read(&replay->scout, replay->end, &replay->stop))) {
    if (replay->stop.size == 0) continue;
    EntryKind kind = (EntryKind)replay->stop.data[0];
    if (kind == ENTRY_TURN || kind == ENTRY_BEGIN || kind == ENTRY_FLUSHED) return replay->scout.next - 1;
    take_entry(session, replay->stop);
  }
  Fault fault;
  if (!log_check_read(&replay->scout, &fault)) context_fail(&session_engine(session)->context, "the journal", &fault);
  return replay->end;
}

static size_t list_timeouts(const Replay *replay, TimedOutCall *calls) {
  size_t count = 0;
  for (const Note *note = replay->notes; note && count < MOST_TIMEOUTS; note = note->next) {
    if (note->bytes[0] != ENTRY_TIMEOUT) continue;
    Bytes rest = {note->bytes + 1, note->size - 1};
    calls[count].function = (uint32_t)varint_take(&rest);
    calls[count].number = varint_take(&rest);
    calls[count++].detail = rest;
  }
  return count;
}

// Counts the refusals among the notes, and frees them all.
static void use_up_notes(weir *session) {
  Context *context = &session_engine(session)->context;
  for (Note *note = NULL; (note = session->replay->notes); free(note)) {
    session->replay->notes = note->next;
    Bytes rest = {note->bytes + 1, note->size - 1};
    Channel *channel = note->bytes[0] == ENTRY_UNDELIVERED ? output_named_by(session, &rest) : NULL;
    if (!channel) continue;
    Bytes detail = bytes_take(&rest, varint_take(&rest));
    Fault fault;
    fault_set(&fault, REASON_UNDELIVERED, "%.*s", (int)detail.size, detail.data);
    context->on_refusal(context, channel, rest.size ? rest : (Bytes){0}, &fault);
  }
}

static void replay_turn(weir *session, uint64_t number, Action action, uint64_t next_stop) {
  Replay *replay = session->replay;
  ReplayTrace *trace = session->journal.trace;
  if (trace_has_poison(trace, number + 1)) {
    console_say(&session->around.console, "two replays died in a turn that took no message; that turn is left out");
    return;
  }
  if (trace->careful_turn == number + 1) {
    console_say(&session->around.console, "an earlier replay died here, so these messages are taken one at a time");
  }
  TimedOutCall calls[MOST_TIMEOUTS];
  script_begin_turn(&session->pipeline->script, calls, list_timeouts(replay, calls));
  // Batches are timed on the steady clock, which the journal does not store. It advanced as `running` did, so that
  // stands in for it, shifted to lie before any real reading of the steady clock.
  Moment moment = replay->moment;
  moment.steady = moment.running + TIME_MIN / 2;
  if (action < ACTION_HALT_NONE) moment_replay(&session->around.clock, &moment);
  trace->turn = number + 1;
  size_t steps = 0;
  do {
    trace->suspect = 0;
    if (turn_perform(session, action, moment, number, next_stop) == TURN_EXHAUSTED) replay->is_exhausted = true;
  } while (trace->suspect && ++steps < MOST_CAREFUL_STEPS);
  trace->turn = trace->suspect = 0;
  script_begin_turn(&session->pipeline->script, NULL, 0);
}

bool replay_step(weir *session) {
  Replay *replay = session->replay;
  Engine *engine = session_engine(session);
  // No turn follows the end of all input, but a later run may have added its own pipe's input.
  while (replay->has_stop && replay->is_exhausted) scout_ahead(session);
  if (!replay->has_stop) return false;
  uint64_t number = replay->scout.next - 1;
  Bytes entry = replay->stop;
  EntryKind kind = (EntryKind)*bytes_take(&entry, 1).data;
  if (kind == ENTRY_TURN) {
    Action action = journal_read_turn(entry, &replay->moment);
    replay_turn(session, number, action, scout_ahead(session));
  } else {
    if (kind == ENTRY_BEGIN) engine_flush(engine);
    for (size_t i = engine->feed_count; kind == ENTRY_BEGIN && i < engine->channel_count; i++)
      resend_begin(&engine->channels[i].resend);
    set_muting(session, number);
    scout_ahead(session);
  }
  use_up_notes(session);
  return true;
}

// The whole -----------------------------------------------------------------------------------------------------------

static void take_memory(void *context) {
  weir *session = context;
  log_reader_init(&session->replay->scout, &session->replay->arena, &session->journal.log, 0);
}

bool replay_begin(weir *session, Fault *fault) {
  Journal *journal = &session->journal;
  Engine *engine = session_engine(session);
  if (!journal_is_open(journal) || journal->log.end <= max_u64(session->saving.position, journal->log.first))
    return true;
  Replay *replay = session->replay = calloc(1, sizeof *replay);
  if (replay) replay->messages_left = session->around.messages_left;
  if (!replay || arena_try(&replay->arena, take_memory, session))
    return fault_set(fault, REASON_ERROR, "not enough memory");
  replay->end = journal->log.end;
  for (size_t i = 0; i < engine->feed_count; i++) {
    Gatherer *gatherer = engine->channels[i].gatherer;
    if (!gatherer || !gatherer->journal) continue;
    replay->gatherers[gatherer->slot] = gatherer;
    gatherer_begin_replay(gatherer);
  }
  Survey survey = survey_journal(session, replay);
  if (!log_check_read(&replay->scout, fault)) return false;
  const char *flaw = flaw_of(session, &survey);
  mention_replay(session, &survey, flaw);
  replay->is_exact = !flaw;
  if (journal->coverage == COVERS_NONE) {
    replay_end(session);
    return true;
  }
  if (replay->is_exact && !go_back_to_anchor(session, replay, fault)) return false;
  replay->mapped_trace = map_trace(journal);
  journal->trace = replay->mapped_trace ? replay->mapped_trace : &replay->own_trace;
  learn_from_death(journal->trace);
  if (replay->messages_left != UINT64_MAX) session->around.messages_left = UINT64_MAX - 1;
  set_muting(session, session->saving.position);
  log_seek(&replay->scout, session->saving.position);
  scout_ahead(session);
  return true;
}

bool replay_end(weir *session) {
  Replay *replay = session->replay;
  if (!replay) return false;
  Engine *engine = session_engine(session);
  ReplayTrace *trace = session->journal.trace;
  bool may_differ =
      !replay->is_exact || (trace && trace->careful_turn >= session->saving.position && trace->careful_turn);
  for (Channel *channel = engine->channels + engine->feed_count; channel < engine->channels + engine->channel_count;
       channel++) {
    resend_end(&channel->resend);
    if (channel->has_spool) spool_take_all(channel->outlet, false);
  }
  for (size_t slot = 0; slot < JOURNAL_MAX_INPUTS; slot++) {
    if (replay->gatherers[slot]) gatherer_end_replay(replay->gatherers[slot]);
  }
  for (Note *note = NULL; (note = replay->notes); free(note)) replay->notes = note->next;
  if (replay->mapped_trace) munmap(replay->mapped_trace, sizeof(ReplayTrace));
  session->journal.trace = NULL;
  session->around.messages_left = replay->messages_left;
  log_reader_close(&replay->scout);
  arena_release(&replay->arena);
  free(replay);
  session->replay = NULL;
  return may_differ;
}
