// Opening and closing a run.
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "library/session.h"

enum { DEFAULT_JOURNAL_BYTES = 256 << 20 };

static void give_message(void *owner, const char *sink, Bytes topic, Bytes payload) {
  weir *session = owner;
  weir_message message = {sink, topic.data, topic.size, payload.data, payload.size};
  session->is_calling_back = true;
  session->options.on_message(session->options.context, &message);
  session->is_calling_back = false;
}

static void give_reject(void *owner, const char *at, const Fault *fault, Bytes record) {
  weir *session = owner;
  weir_reject reject = {at, reason_name(fault->reason), fault->detail, record.data, record.size};
  session->is_calling_back = true;
  session->options.on_reject(session->options.context, &reject);
  session->is_calling_back = false;
}

static void give_note(void *owner, const char *line) {
  weir *session = owner;
  session->is_calling_back = true;
  session->options.on_note(session->options.context, line);
  session->is_calling_back = false;
}

static void give_wait(void *owner, Watch *watch) {
  weir *session = owner;
  session->is_calling_back = true;
  session->options.on_wait(session->options.context, watch->descriptors, watch->count, watch_timeout(watch));
  session->is_calling_back = false;
}

static void set_sending(void *owner, bool is_sending) {
  script_set_waiting(&((weir *)owner)->pipeline->script, is_sending);
}

static void set_blocked(void *owner, bool is_blocked) {
  weir *session = owner;
  int64_t now = clock_steady();
  if (!is_blocked) session->blocked_for += now - session->blocked_since;
  session->blocked_since = now;
  replay_set_waiting(session, is_blocked);
  session_publish(session, is_blocked);
}

static void hold(void *owner, Watch *watch) { turn_watch(owner, watch, true); }

static void init_session(weir *session, const char *path, struct lua_State *adopted) {
  const weir_options *options = &session->options;
  session->request = (ScriptRequest){.path = path,
                                     .adopted = adopted,
                                     .arguments = options->arguments,
                                     .inputs = options->inputs,
                                     .outputs = options->outputs,
                                     .rejects = options->rejects_path,
                                     .stats = options->stats_path,
                                     .format = options->format,
                                     .pushes = options->push,
                                     .takes = options->on_message,
                                     .has_state = options->state_directory,
                                     .has_watchdog = options->handle_signals};
  session->around = (Surroundings){.console = {options->on_note ? give_note : NULL, session},
                                   .clock.is_manual = options->manual_clock,
                                   .state_directory = options->state_directory,
                                   .messages_left = options->count ? options->count : UINT64_MAX,
                                   .wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                   .owner = session,
                                   .on_output = options->on_message ? give_message : NULL,
                                   .on_reject = options->on_reject ? give_reject : NULL,
                                   .on_wait = options->on_wait ? give_wait : NULL,
                                   .on_send = set_sending,
                                   .on_block = set_blocked,
                                   .on_hold = hold,
                                   .journal = options->state_directory ? &session->journal : NULL};
  session->saving = (Saving){.checkpoints.descriptor = -1, .due_at = TIME_MAX};
  session->journal.size = options->journal_size ? options->journal_size : DEFAULT_JOURNAL_BYTES;
}

static void take_memory(void *context) {
  weir *session = context;
  session->around.transports = transports_create(&session->arena, session->around.wake_descriptor);
  if (session->request.path) session->request.path = arena_text(&session->arena, bytes_of(session->request.path));
}

static weir_status start(weir *session, Snapshot *snapshot, Fault *fault) {
  if (!session->options.plan_only && !saving_read(session, snapshot, fault)) return WEIR_FAILED;
  // A checkpoint of format 1 cannot be loaded into an edited script, and its rows are laid out exactly as the script
  // declares them.
  bool may_follow_edit = session->options.state_directory && !snapshot_is_format_1(snapshot);
  session->pipeline = session_load(session, snapshot->tables, may_follow_edit ? &(Bytes){0} : NULL, fault);
  if (!session->pipeline || !session_check_memory(session, session->pipeline, fault)) return WEIR_MISUSED;
  if (session->options.plan_only) return WEIR_OK;
  if (session->request.path) transports_protect(session->around.transports, session->request.path);
  // Before any output is opened, so that a port that is taken empties no file.
  const char *address = session->options.metrics_address;
  if (address && !(session->metrics = metrics_open(address, fault))) return WEIR_FAILED;
  arena_commit(&session->arena);
  if (!pipeline_commit(session->pipeline, fault) || !saving_resume(session, snapshot, fault)) return WEIR_FAILED;
  session_show_metrics(session);
  engine_begin(session_engine(session));
  script_attach(&session->pipeline->script, session_engine(session));
  session->is_busy = true;
  if (!session->replay) saving_go_live(session);
  return WEIR_RUNNING;
}

static weir_status prepare(weir *session, Fault *fault) {
  if (session->around.wake_descriptor < 0 || arena_try(&session->arena, take_memory, session)) {
    fault_set(fault, REASON_ERROR, "cannot start: %s", strerror(errno));
    return WEIR_FAILED;
  }
  if (!session->request.path && !session->request.adopted) {
    fault_set(fault, REASON_ERROR, "no script was given");
    return WEIR_MISUSED;
  }
  if (session->options.handle_signals && !session->options.plan_only && !signals_take(session)) {
    fault_set(fault, REASON_ERROR, "another pipeline handles the signals already");
    return WEIR_MISUSED;
  }
  Snapshot snapshot = {0};
  weir_status status = start(session, &snapshot, fault);
  snapshot_free(&snapshot);
  return status;
}

weir_status session_open(const char *path, struct lua_State *adopted, const weir_options *options, weir **opened) {
  weir *session = *opened = calloc(1, sizeof *session);
  if (!session) return WEIR_FAILED;
  if (options) session->options = *options;
  init_session(session, path, adopted);
  Fault fault;
  session->status = prepare(session, &fault);
  if (session->status == WEIR_RUNNING || session->status == WEIR_OK) return WEIR_OK;
  return session_error(session, session->status, &fault);
}

weir_status weir_open(const char *script_path, const weir_options *options, weir **pipeline) {
  return session_open(script_path, NULL, options, pipeline);
}

void weir_close(weir *pipeline) {
  if (!pipeline) return;
  checkpoints_close(&pipeline->saving.checkpoints, false);
  metrics_close(pipeline->metrics);
  replay_end(pipeline);
  pipeline_destroy(pipeline->pipeline);
  journal_close(&pipeline->journal);
  if (pipeline->around.transports) transports_close(pipeline->around.transports);
  signals_release(pipeline);
  if (pipeline->around.wake_descriptor >= 0) close(pipeline->around.wake_descriptor);
  arena_release(&pipeline->arena);
  free(pipeline);
}
