// A reload builds the new pipeline beside the old one, which runs on untouched if anything goes wrong.
#include "engine/loop.h"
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
    loop_empty_source(old, source);
    has_emptied = true;
  }
  return has_emptied;
}

static bool share_a_claim(const Channel *a, const Channel *b) {
  const Plan *claims = plan_get(a->plan, "claims");
  for (size_t i = 0; i < claims->count; i++) {
    if (plan_has(plan_get(b->plan, "claims"), claims->items[i].key)) return true;
  }
  return false;
}

// An open channel of `engine` that holds a port or a directory that `channel` needs, or NULL.
static Channel *rival_in(const Engine *engine, const Channel *channel) {
  for (Channel *other = engine->channels; other < engine->channels + engine->channel_count; other++) {
    if (other->is_open && share_a_claim(other, channel)) return other;
  }
  return NULL;
}

// Files are appended to: a reload never empties one.
static bool open_patiently(Channel *channel, int attempts, Fault *fault) {
  while (!channel_open(channel, true, fault)) {
    if (--attempts == 0 || !channel_renew(channel, fault)) return false;
    poll(NULL, 0, OPEN_RETRY_MS);
  }
  return true;
}

static void mention_closing(const Channel *channel, uint64_t unsent) {
  if (!unsent && (!channel->inlet || channel->is_file || channel->inlet->persist)) return;
  console_say(channel->context->host.console, "%s is closed by the reload; messages that were on their way are lost",
              channel_text(channel));
}

// Nothing of the old pipeline is closed until all that can be opened beside it has been.
static bool open_fresh(Reload *job) {
  Engine *old = &job->old->engine, *fresh = &job->fresh->engine;
  Channel *end = fresh->channels + fresh->channel_count;
  for (Channel *channel = fresh->channels; channel < end; channel++) {
    if (!rival_in(old, channel) && !open_patiently(channel, 1, &job->fault)) return false;
  }
  for (Channel *channel = fresh->channels; channel < end; channel++) {
    for (Channel *rival = NULL; (rival = rival_in(old, channel));) {
      mention_closing(rival, channel_drain(rival, false));
      if (!channel_renew(rival, &job->fault)) return false;
    }
    if (!open_patiently(channel, OPEN_ATTEMPTS, &job->fault)) return false;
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
  session_settle(job->session);
  if (!save_old(job) || (empty_replaced_sources(job) && !save_old(job))) return false;
  inherit_channels(job);
  if (open_fresh(job) && snapshot_load(&job->snapshot, fresh, &job->fault) && set_orphans_aside(job)) return true;
  return_channels(job);
  return false;
}

static void switch_to_fresh(Reload *job) {
  weir *session = job->session;
  Engine *old = &job->old->engine, *fresh = &job->fresh->engine;
  for (size_t i = 0; i < old->channel_count; i++) {
    if (old->channels[i].is_open) mention_closing(&old->channels[i], channel_drain(&old->channels[i], false));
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
  loop_halt(old, HALT_NONE);
  for (size_t i = 0; i < old->channel_count; i++) {
    if (open_patiently(&old->channels[i], OPEN_ATTEMPTS, &job->fault)) continue;
    context_fail(&old->context, "after the reload", &job->fault);
  }
}

void reload(weir *session) {
  if (!session->request.path) {
    console_say(&session->around.console, "a script in stock Lua cannot be reloaded");
    return;
  }
  if (session_engine(session)->has_told_exhaustion) return;
  Reload job = {.session = session, .old = session->pipeline};
  if (load_fresh(&job) && hand_over(&job)) {
    switch_to_fresh(&job);
  } else {
    keep_old(&job);
  }
  snapshot_free(&job.snapshot);
  arena_release(&job.arena);
}
