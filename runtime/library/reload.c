// A reload builds the new pipeline beside the old one, which runs on untouched if anything goes wrong.
#include "engine/schedule.h"
#include "library/session.h"

// A port that was just closed is given back by another thread, a moment later.
enum { OPEN_ATTEMPTS = 20, OPEN_RETRY_MS = 50 };

typedef struct Reload {
  weir *session;
  Pipeline *old, *fresh;
  Arena arena;  // for the old state
  Buffer state;
  Snapshot snapshot;
  uint64_t tables_hash;
  Channel **donors;  // by channel of the fresh pipeline: the old channel whose connector it has, or NULL
  Fault fault;
} Reload;

static void take_state_buffer(void *context) {
  Reload *job = context;
  job->state = arena_buffer(&job->arena, pipeline_state_bound(job->old));
}

static void take_donors(void *context) {
  Reload *job = context;
  job->donors = ARENA_ARRAY(&job->arena, Channel *, job->fresh->engine.channel_count);
}

static bool take(Reload *job, void (*what)(void *)) {
  return !arena_try(&job->arena, what, job) || fault_set(&job->fault, REASON_ERROR, "not enough memory");
}

static Bytes saved_tables(const Reload *job) {
  Bytes tables = {0};
  archive_bytes(&(Archive){.data = job->state.data, .end = job->state.size, .loading = true}, &tables);
  return tables;
}

static bool load_fresh(Reload *job) {
  if (!take(job, take_state_buffer)) return false;
  job->tables_hash = pipeline_save_tables(job->old, &job->state);
  job->fresh = session_load(job->session, saved_tables(job), &job->fault);
  return job->fresh && session_check_memory(job->session, job->fresh, &job->fault) && take(job, take_donors) &&
         pipeline_commit(job->fresh, &job->fault);
}

// A file is read on from where it was only by a decoder that can take it up there, which its signature says.
static bool can_inherit(const Channel *fresh, const Channel *old) {
  bool is_input = plan_flag(fresh->plan, "is_input");
  if (fresh->is_open || !old->is_open || is_input != plan_flag(old->plan, "is_input")) return false;
  if (is_input && fresh->context->message_limit != old->context->message_limit) return false;
  if (is_input && old->is_file && !plan_equal(plan_get(fresh->plan, "signature"), plan_get(old->plan, "signature"))) {
    return false;
  }
  return plan_equal(plan_get(fresh->plan, "connector"), plan_get(old->plan, "connector"));
}

// Undoes `inherit_channels`.
static void return_channels(Reload *job) {
  for (size_t i = 0; i < job->fresh->engine.channel_count; i++) {
    if (job->donors[i]) channel_swap(&job->fresh->engine.channels[i], job->donors[i]);
  }
}

static void inherit_channels(Reload *job) {
  Engine *old = &job->old->engine, *fresh = &job->fresh->engine;
  for (size_t i = 0; i < fresh->channel_count; i++) {
    for (Channel *donor = old->channels; donor < old->channels + old->channel_count && !job->donors[i]; donor++) {
      if (!can_inherit(&fresh->channels[i], donor)) continue;
      job->donors[i] = donor;
      channel_swap(&fresh->channels[i], donor);
      fresh->channels[i].is_inherited = true;
    }
  }
}

static bool save_old(Reload *job) {
  engine_flush(&job->old->engine);
  uint64_t hash = pipeline_save_tables(job->old, &job->state);
  // The old script has run a few more rows since the new one took its tables.
  if (hash != job->tables_hash && !script_restore_state(&job->fresh->script, saved_tables(job), &job->fault))
    return false;
  job->tables_hash = hash;
  if (!pipeline_save_engine(job->old, &job->state, &job->fault)) return false;
  Bytes tables = {0};
  snapshot_free(&job->snapshot);
  if (!pipeline_read_state(buffer_bytes(&job->state), &tables, &job->snapshot)) {
    return fault_set(&job->fault, REASON_ERROR, "not enough memory");
  }
  snapshot_match(&job->snapshot, &job->fresh->engine);
  return true;
}

// Rows that a source holds would go with it, so where no source takes over they go through the old steps first.
static bool empty_replaced_sources(Reload *job) {
  Engine *old = &job->old->engine;
  bool has_emptied = false;
  for (size_t i = 0; i < old->source_count; i++) {
    Source *source = old->sources[i];
    if (!source_holds_rows(source) || snapshot_has_heir(&job->snapshot, source->step.plan)) continue;
    schedule_empty_source(old, source);
    has_emptied = true;
  }
  return has_emptied;
}

static bool always(const void *context, const Channel *channel) { return true; }

// Closes the sockets that only the old script uses, which may hold an address that the new one wants.
static bool vacate(Reload *job) {
  Engine *old = &job->old->engine;
  bool has_closed = false;
  for (Channel *channel = old->channels; channel < old->channels + old->channel_count; channel++) {
    if (!channel->is_open || channel->is_file || (channel->inlet && channel->inlet->persist)) continue;
    engine_drain(old, channel, false);
    Fault ignored;
    has_closed |= channel_renew(channel, &ignored);
  }
  return has_closed;
}

// Files are appended to: a reload never empties one.
static bool open_patiently(Engine *engine, int attempts, Fault *fault) {
  while (!engine_open(engine, always, NULL, fault)) {
    for (Channel *channel = engine->channels; channel < engine->channels + engine->channel_count; channel++) {
      if (!channel->is_open && !channel_renew(channel, fault)) return false;
    }
    if (--attempts == 0) return false;
    poll(NULL, 0, OPEN_RETRY_MS);
  }
  return true;
}

static bool set_orphans_aside(Reload *job) {
  weir *session = job->session;
  if (!snapshot_match(&job->snapshot, &job->fresh->engine) || !session->options.state_directory) return true;
  return checkpoints_set_aside(&session->saving.checkpoints, buffer_bytes(&job->state), &session->around.console,
                               &job->fault);
}

static bool hand_over(Reload *job) {
  Engine *fresh = &job->fresh->engine;
  saving_settle(job->session);
  schedule_settle(&job->old->engine);
  if (!save_old(job) || (empty_replaced_sources(job) && !save_old(job))) return false;
  inherit_channels(job);
  bool is_open =
      open_patiently(fresh, 1, &job->fault) || (vacate(job) && open_patiently(fresh, OPEN_ATTEMPTS, &job->fault));
  if (is_open && snapshot_load(&job->snapshot, fresh, &job->fault) && set_orphans_aside(job)) return true;
  return_channels(job);
  return false;
}

static void switch_to_fresh(Reload *job) {
  weir *session = job->session;
  Engine *old = &job->old->engine, *fresh = &job->fresh->engine;
  for (size_t i = 0; i < old->channel_count; i++) {
    if (old->channels[i].is_open && channel_drain(&old->channels[i], false)) {
      console_say(&session->around.console, "messages that were still queued for %s are lost",
                  channel_text(&old->channels[i]));
    }
  }
  snapshot_mention_changes(&job->snapshot, fresh);
  fresh->rejects.earlier = old->rejects.earlier;
  session->pipeline = job->fresh;
  metrics_show(session->metrics, fresh, session_memory(session, job->fresh));
  session->pushed_feed = NULL;
  session->saving.is_stale = true;
  if (session->options.state_directory) session->saving.due_at = 0;
  engine_begin(fresh);
  script_attach(&job->fresh->script, fresh);
  pipeline_destroy(job->old);
  console_say(&session->around.console, "reloaded %s", session->request.path);
}

static void keep_old(Reload *job) {
  Engine *old = &job->old->engine;
  console_say(&job->session->around.console, "the reload failed, and the old script keeps running: %s",
              job->fault.detail);
  pipeline_destroy(job->fresh);
  schedule_resume(old);
  if (!open_patiently(old, OPEN_ATTEMPTS, &job->fault)) context_fail(&old->context, "after the reload", &job->fault);
}

void reload(weir *session) {
  if (!session->request.path || session_engine(session)->has_told_exhaustion) return;
  Reload job = {.session = session, .old = session->pipeline};
  if (load_fresh(&job) && hand_over(&job)) {
    switch_to_fresh(&job);
  } else {
    keep_old(&job);
  }
  snapshot_free(&job.snapshot);
  arena_release(&job.arena);
}
