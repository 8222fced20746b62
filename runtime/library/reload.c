// A reload hands the state from the old pipeline to a new one through a private file, so the two never hold it at once.
//
// All that can fail comes first, and leaves the old pipeline as it was: running the new script, saving the state, and
// opening channels. Then the steps whose state has no heir emit what they hold. Only then is the old memory given back,
// and the new taken.
#include <unistd.h>

#include "base/spill.h"
#include "engine/loop.h"
#include "library/session.h"

enum {
  // A port that was just closed is given back by another thread, a moment later.
  OPEN_ATTEMPTS = 20,
  OPEN_RETRY_MS = 50,
  WRITE_BYTES = 256 * 1024,
  // Static tables up to this size are read while the old pipeline still holds its own. Larger ones are read only after
  // the old pipeline's memory is freed. That is unlikely to fail, as the script has just read them to measure them.
  EARLY_TABLE_BYTES = 8 * 1024 * 1024,
};

typedef struct Reload {
  weir *session;
  Pipeline *old, *fresh;
  Arena arena;
  Buffer writing;
  Channel **donors;      // by channel of the fresh pipeline: the old channel whose connector it takes over, or NULL
  bool *is_emptied;      // by step of the old pipeline
  uint64_t tables_hash;  // of `weir.state` as the fresh script has it
  bool has_read_tables;
  Snapshot *snapshot, snapshots[2];  // the latest is one of the two
  // The old pipeline counts on after its state is saved, while its channels are drained. These are its last counts.
  SinkCounts *sink_counts;  // by sink of the fresh pipeline: those of the old sink with its name, or zeros
  uint64_t reject_counts[REASON_COUNT];
  Fault fault;
} Reload;

// The new script ------------------------------------------------------------------------------------------------------

static void take_memory(void *context) {
  Reload *job = context;
  job->writing = arena_buffer(&job->arena, WRITE_BYTES);
  job->donors = ARENA_ARRAY(&job->arena, Channel *, job->fresh->engine.channel_count);
  job->is_emptied = ARENA_ARRAY(&job->arena, bool, job->old->engine.step_count);
  job->sink_counts = ARENA_ARRAY(&job->arena, SinkCounts, job->fresh->engine.sink_count);
}

static bool read_small_tables(Reload *job) {
  Engine *fresh = &job->fresh->engine;
  uint64_t bytes = 0;
  for (size_t i = 0; i < fresh->step_count; i++)
    bytes += plan_flag(fresh->steps[i]->plan, "is_static") ? fresh->step_bytes[i] : 0;
  job->has_read_tables = bytes <= EARLY_TABLE_BYTES;
  return !job->has_read_tables || engine_read_tables(fresh, &job->fault);
}

static bool load_fresh(Reload *job) {
  if (!pipeline_reserve_tables(job->old, &job->fault)) return false;
  Bytes tables = pipeline_pack_tables(job->old);
  job->tables_hash = XXH3_64bits(tables.data, tables.size);
  Bytes unedited_windows = {0};
  if (!job->session->options.state_directory)
    unedited_windows = plan_get(job->old->engine.plan, "unedited_windows")->text;
  job->fresh = session_load(job->session, tables, &unedited_windows, &job->fault);
  return job->fresh && session_check_memory(job->session, job->fresh, &job->fault) &&
         pipeline_check_room(job->fresh, engine_bytes(&job->old->engine), &job->fault) &&
         (!arena_try(&job->arena, take_memory, job) || fault_set(&job->fault, REASON_ERROR, "not enough memory")) &&
         engine_open_decoders(&job->fresh->engine, &job->fault) && read_small_tables(job);
}

// The old state -------------------------------------------------------------------------------------------------------

typedef struct FileSink {
  ArchiveSink sink;
  StateFile *file;
} FileSink;

static bool write_buffer(ArchiveSink *sink, Buffer *buffer) {
  return state_file_append(((FileSink *)sink)->file, buffer_bytes(buffer));
}

static bool write_state(Reload *job, Bytes tables, int descriptor) {
  StateFile file;
  FileSink sink = {{write_buffer}, &file};
  Archive archive;
  state_file_begin(&file, descriptor);
  archive_begin_saving(&archive, job->writing, &sink.sink);
  snapshot_save(&job->old->engine, tables, NULL, NULL, &archive);
  while (archive_save_pieces(&archive)) continue;
  Buffer last = archive_end_saving(&archive);
  return !archive.failed && write_buffer(&sink.sink, &last) && state_file_end(&file);
}

// Gives the fresh script what the old one has put in `weir.state` since it was loaded.
static bool pass_tables_on(Reload *job, Bytes tables) {
  uint64_t before = job->tables_hash;
  job->tables_hash = XXH3_64bits(tables.data, tables.size);
  return job->tables_hash == before || script_restore_state(&job->fresh->script, tables, &job->fault);
}

// Saves the old pipeline's state to a file without a name, and maps it. The file lasts until the snapshot is freed.
static bool save_old(Reload *job, Snapshot *snapshot) {
  const char *directory = job->session->options.state_directory;
  engine_flush(&job->old->engine);
  Bytes tables = pipeline_pack_tables(job->old);
  int file = spill_open_file(directory);
  bool is_saved = (file >= 0 && write_state(job, tables, file) && state_file_map(&snapshot->mapped, file)) ||
                  fault_from_errno(&job->fault, "keep the state for a moment in", directory ? directory : "$TMPDIR");
  if (file >= 0) close(file);
  return is_saved && pass_tables_on(job, tables) &&
         ((!state_file_check(&snapshot->mapped) && snapshot_read(snapshot)) ||
          fault_set(&job->fault, REASON_ERROR, "the state cannot be read back"));
}

static bool match_records(Reload *job) {
  weir *session = job->session;
  return !snapshot_match(job->snapshot, &job->fresh->engine) || !session->options.state_directory ||
         checkpoints_keep_copy(&session->saving.checkpoints, job->snapshot, &session->around.console, &job->fault);
}

// The steps that have records come first in a snapshot, in their order.
static const SnapshotRecord *record_of_old(const Reload *job, const Step *step) {
  const SnapshotRecord *record = job->snapshot->records;
  for (Step *const *before = job->old->engine.steps; *before != step; before++)
    record += snapshot_covers((*before)->plan);
  return snapshot_covers(step->plan) ? record : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the script's longest chain of steps
static bool has_kept_state_below(const Reload *job, const Step *step) {
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    const SnapshotRecord *record = record_of_old(job, output->to);
    if ((record && record->has_state && record->heir) || has_kept_state_below(job, output->to)) return true;
  }
  return false;
}

// Returns whether any row moved.
static bool empty_steps_without_heirs(Reload *job) {
  Engine *old = &job->old->engine;
  uint64_t before = snapshot_activity(old);
  for (size_t i = 0; i < old->step_count; i++) {
    Step *step = old->steps[i];
    const SnapshotRecord *record = record_of_old(job, step);
    if (!record || !record->has_state || record->heir || job->is_emptied[i]) continue;
    job->is_emptied[i] = true;
    if (step->kind == &source_step) {
      loop_empty_source(old, (Source *)step);
    } else {
      step_empty(step, has_kept_state_below(job, step));
    }
  }
  rejects_emit(&old->rejects);
  return snapshot_activity(old) != before;
}

// Makes the steps without an heir emit what they hold. Those rows change the state of the steps below, which may then
// exceed their new bounds and lose their heirs too. So it saves and matches again, until no row moves.
static bool empty_old_steps(Reload *job) {
  while (empty_steps_without_heirs(job)) {
    Snapshot *later = &job->snapshots[job->snapshot == job->snapshots];
    bool is_saved = save_old(job, later);
    if (is_saved) snapshot_match_as(later, job->snapshot, &job->fresh->engine);
    snapshot_free(job->snapshot);
    job->snapshot = later;
    if (!is_saved) return false;
  }
  return true;
}

// Channels ------------------------------------------------------------------------------------------------------------

// Whether `fresh` can take over the open connector of `old`. For an input file the channels' signatures must be equal
// too, which means that the new decoder can continue from the old one's position.
static bool can_inherit(const Channel *fresh, const Channel *old) {
  bool is_input = plan_flag(fresh->plan, "is_input");
  if (!old->is_open || is_input != plan_flag(old->plan, "is_input")) return false;
  if (is_input && fresh->context->message_limit != old->context->message_limit) return false;
  if (is_input && old->is_file && !plan_equal(plan_get(fresh->plan, "signature"), plan_get(old->plan, "signature"))) {
    return false;
  }
  return plan_equal(plan_get(fresh->plan, "connector"), plan_get(old->plan, "connector"));
}

static bool is_donor(const Reload *job, const Channel *old) {
  for (size_t i = 0; i < job->fresh->engine.channel_count; i++) {
    if (job->donors[i] == old) return true;
  }
  return false;
}

static bool is_of_table(const Engine *engine, size_t index) {
  return index < engine->feed_count && engine->feeds[index].is_static;
}

static void find_donors(Reload *job) {
  Engine *old = &job->old->engine, *fresh = &job->fresh->engine;
  for (size_t i = 0; i < fresh->channel_count; i++) {
    for (size_t j = 0; j < old->channel_count && !job->donors[i] && !is_of_table(fresh, i); j++) {
      Channel *donor = &old->channels[j];
      if (!is_donor(job, donor) && !is_of_table(old, j) && can_inherit(&fresh->channels[i], donor))
        job->donors[i] = donor;
    }
  }
}

// A second call undoes the first.
static void swap_with_donors(Reload *job) {
  for (size_t i = 0; i < job->fresh->engine.channel_count; i++) {
    if (!job->donors[i]) continue;
    job->donors[i]->is_inherited = true;
    channel_swap(&job->fresh->engine.channels[i], job->donors[i]);
  }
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

// Whether closing this channel loses messages. It does not if the inlet can save its position, or if a broker keeps a
// session for it.
static bool loses_input(const Channel *channel) {
  const Inlet *inlet = channel_real_inlet(channel);
  const Plan *connector = plan_get(channel->plan, "connector");
  if (inlet && plan_has(connector, "qos")) return !plan_has(connector, "session") || plan_size(connector, "qos") == 0;
  return inlet && !channel->is_file && !inlet->persist;
}

// Gives an old channel a moment to send what it holds. The rows that are left become rejects.
static void drain_to_close(Engine *old, Channel *channel) {
  if (!engine_drain(old, channel, false) && !loses_input(channel)) return;
  console_say(old->context.host.console, "%s is closed by the reload; messages that were on their way are lost",
              channel_text(channel));
}

// Opens the new channels that need nothing which an old one holds.
static bool open_beside_old(Reload *job) {
  Engine *fresh = &job->fresh->engine;
  for (size_t i = 0; i < fresh->channel_count; i++) {
    Channel *channel = &fresh->channels[i];
    if (!job->donors[i] && !rival_in(&job->old->engine, channel) && !open_patiently(channel, 1, &job->fault))
      return false;
  }
  return true;
}

// Opens the remaining new inputs, or the remaining new outputs. It first closes any old channel that holds a port or a
// directory which one of them needs.
static bool open_in_place_of_old(Reload *job, bool inputs) {
  Engine *old = &job->old->engine, *fresh = &job->fresh->engine;
  for (size_t i = inputs ? 0 : fresh->feed_count; i < (inputs ? fresh->feed_count : fresh->channel_count); i++) {
    Channel *channel = &fresh->channels[i];
    if (job->donors[i]) continue;
    for (Channel *rival = NULL; (rival = rival_in(old, channel));) {
      drain_to_close(old, rival);
      if (!channel_renew(rival, &job->fault)) return false;
    }
    if (!open_patiently(channel, OPEN_ATTEMPTS, &job->fault)) return false;
  }
  return true;
}

static bool load_channels(Reload *job) {
  swap_with_donors(job);
  bool is_loaded = snapshot_load_channels(job->snapshot, &job->fresh->engine, &job->fault);
  swap_with_donors(job);
  return is_loaded;
}

// Counts --------------------------------------------------------------------------------------------------------------

static void note_counts(Reload *job) {
  const Engine *old = &job->old->engine, *fresh = &job->fresh->engine;
  memcpy(job->reject_counts, old->rejects.counts, sizeof job->reject_counts);
  for (size_t i = 0; i < fresh->sink_count; i++) {
    for (size_t j = 0; j < old->sink_count; j++) {
      if (strcmp(old->sinks[j]->step.name, fresh->sinks[i]->step.name) == 0)
        job->sink_counts[i] = sink_counts(old->sinks[j]);
    }
  }
}

static void hand_counts_on(const Reload *job) {
  Engine *fresh = &job->fresh->engine;
  memcpy(fresh->rejects.counts, job->reject_counts, sizeof job->reject_counts);
  for (size_t i = 0; i < fresh->sink_count; i++) {
    if (job->sink_counts[i].rows_in) sink_set_counts(fresh->sinks[i], job->sink_counts[i]);
  }
}

// The whole -----------------------------------------------------------------------------------------------------------

// An output that needs the port of an old one opens last, since the old steps may still write to that.
static bool prepare_switch(Reload *job) {
  find_donors(job);
  if (!open_beside_old(job)) return false;
  saving_settle(job->session);
  session_settle(job->session);
  return save_old(job, job->snapshot) && match_records(job) && open_in_place_of_old(job, true) && load_channels(job) &&
         empty_old_steps(job) && open_in_place_of_old(job, false);
}

static void retire_old(Reload *job) {
  weir *session = job->session;
  Engine *old = &job->old->engine, *fresh = &job->fresh->engine;
  for (Channel *channel = old->channels; channel < old->channels + old->channel_count; channel++) {
    if (channel->is_open && !is_donor(job, channel)) drain_to_close(old, channel);
  }
  engine_flush(old);
  note_counts(job);
  swap_with_donors(job);
  fresh->rejects.earlier = old->rejects.earlier;
  fresh->context.now = old->context.now;
  session->pipeline = job->fresh;
  session->pushed_feed = NULL;
  metrics_freeze(session->metrics);
  pipeline_destroy(job->old);
}

static void switch_to_fresh(Reload *job) {
  weir *session = job->session;
  Engine *fresh = &job->fresh->engine;
  retire_old(job);
  arena_commit(&job->fresh->arena);
  if (!(job->has_read_tables || engine_read_tables(fresh, &job->fault)) ||
      !snapshot_load_steps(job->snapshot, fresh, &job->fault)) {
    context_fail(&fresh->context, "in the reload", &job->fault);
    loop_halt(fresh, HALT_ALL);
    return;
  }
  hand_counts_on(job);
  snapshot_mention_changes(job->snapshot, fresh, true);
  snapshot_free(job->snapshot);
  session_show_metrics(session);
  engine_begin(fresh);
  script_attach(&job->fresh->script, fresh);
  saving_after_reload(session);
  console_say(&session->around.console, "reloaded %s", session->request.path);
}

static void keep_old(Reload *job) {
  Engine *old = &job->old->engine;
  console_say(&job->session->around.console, "the reload failed, and the old script keeps running: %s",
              job->fault.detail);
  pipeline_destroy(job->fresh);
  pipeline_drop_tables(job->old);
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
  Reload job = {.session = session, .old = session->pipeline, .snapshot = job.snapshots};
  if (load_fresh(&job) && prepare_switch(&job)) {
    switch_to_fresh(&job);
  } else {
    keep_old(&job);
  }
  snapshot_free(job.snapshot);
  arena_release(&job.arena);
}
