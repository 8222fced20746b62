#include "state/snapshot.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "state/format_1.h"
#include "step/saved.h"

uint64_t snapshot_trait(const Plan *plan, Trait trait) {
  static const char *const keys[TRAIT_COUNT] = {"signature", "options", "sources", "sinks", "left", "right", "whole"};
  Bytes text = plan_get(trait == TRAIT_SIGNATURE ? plan : plan_get(plan, "traits"), keys[trait])->text;
  return XXH3_64bits(text.data, text.size);
}

const SnapshotRecord *snapshot_record_of(const Snapshot *snapshot, const Plan *plan) {
  for (size_t i = 0; i < snapshot->count; i++) {
    if (snapshot->records[i].heir == plan) return &snapshot->records[i];
  }
  return NULL;
}

uint64_t snapshot_activity(const Engine *engine) {
  uint64_t activity = 0;
  for (size_t i = 0; i < engine->step_count; i++) {
    const Step *step = engine->steps[i];
    if (step->kind == &timer_step) continue;  // if its function changes state, other counters or `weir.state` show that
    activity += step->rows_in + step->rows_out + step->rejected + step->ended;
    for (size_t m = 0; m < step->meter_count; m++) activity += step->meters[m].count;
  }
  return activity;
}

// Both saving and loading ---------------------------------------------------------------------------------------------

static bool enter_record(Archive *archive, size_t number) {
  char name[24];
  snprintf(name, sizeof name, "%zu", number + 1);
  return archive_enter(archive, name);
}

static void persist_heading(SnapshotRecord *record, Archive *archive) {
  for (Trait trait = 0; trait < TRAIT_COUNT; trait++) archive_u64(archive, &record->traits[trait]);
  archive_bytes(archive, &record->name);
  archive_bool(archive, &record->has_state);
  archive_u64(archive, &record->held);
  record->gauge_count = archive_count(archive, record->gauge_count, STEP_MAX_METERS);
  for (SavedGauge *gauge = record->gauges; gauge < record->gauges + record->gauge_count; gauge++) {
    archive_bytes(archive, &gauge->name);
    archive_u64(archive, &gauge->used);
  }
}

static void persist_rejects(uint64_t *counts, Archive *archive) {
  if (!archive_enter(archive, "rejects")) return;
  for (Reason reason = 0; reason < REASON_COUNT; reason++)
    archive_named_u64(archive, reason_name(reason), &counts[reason]);
  archive_leave(archive);
}

static void persist_counters(Step *step, Archive *archive) {
  archive_u64(archive, &step->rows_in);
  archive_u64(archive, &step->rows_out);
  archive_u64(archive, &step->rejected);
  if (archive->is_format_1) format_1_load_counters(step, archive);
  if (!archive_enter(archive, "counters")) return;
  for (Meter *meter = step->meters; meter < step->meters + step->meter_count; meter++) {
    if (!meter->used) archive_named_u64(archive, meter->name, &meter->count);
  }
  archive_leave(archive);
}

static void persist_step(Step *step, Archive *archive) {
  persist_counters(step, archive);
  archive_bool(archive, &step->ended);
  // A step without state saves no watermarks. It holds no earlier rows that new ones must stay in order with, and after
  // an edit another source may feed it.
  if (!(archive->is_format_1 ? snapshot_step_has_state(step) : step->kind->persist != NULL)) return;
  archive_i64(archive, &step->watermark);
  for (StepInput *input = step->inputs; input < step->inputs + step->input_count; input++) {
    archive_i64(archive, &input->watermark);
    archive_i64(archive, &input->last_time);
  }
  step->kind->persist(step, archive);
}

// A hash of an output's path that does not depend on how that is spelt.
static uint64_t path_hash(const Channel *channel) {
  const char *path = plan_text(plan_get(channel->plan, "connector"), "path");
  char whole[PATH_MAX];
  return checksum_of(bytes_of(realpath(path, whole) ? whole : path), 0);
}

static bool ends_with_input(const Channel *channel) {
  return channel->outlet && channel->outlet->persist && plan_flag(channel->plan, "ends_with_input");
}

// The rows that the end of input releases are written after the last checkpoint. The next run makes them again, even
// if the input was a pipe, so it cuts each output file back to this place.
static void save_end_of_output(const Channel *channel, Archive *archive) {
  archive_enter(archive, "end");
  archive_u64(archive, &(uint64_t){path_hash(channel)});
  channel->outlet->persist(channel->outlet, archive);
  archive_leave(archive);
}

static void persist_channel(Engine *engine, size_t index, Archive *archive) {
  Channel *channel = &engine->channels[index];
  bool stays_put = archive->loading && channel->is_inherited;
  if (index < engine->feed_count) {
    feed_persist(&engine->feeds[index], archive, stays_put);
  } else if (channel->outlet && channel->outlet->persist && plan_flag(channel->plan, "is_replayed") && !stays_put) {
    channel->outlet->persist(channel->outlet, archive);
  }
  if (!archive->loading && engine->has_told_exhaustion && ends_with_input(channel))
    save_end_of_output(channel, archive);
}

// Saving --------------------------------------------------------------------------------------------------------------

static SnapshotRecord heading_of(const Plan *plan, const char *name) {
  SnapshotRecord heading = {.name = bytes_of(name)};
  for (Trait trait = 0; trait < TRAIT_COUNT; trait++) heading.traits[trait] = snapshot_trait(plan, trait);
  return heading;
}

static void save_step_heading(const Step *step, Archive *archive) {
  SnapshotRecord heading = heading_of(step->plan, step->name);
  heading.has_state = snapshot_step_has_state(step);
  if (step->kind == &source_step) heading.held = source_passing_rows((const Source *)step);
  for (const Meter *meter = step->meters; meter < step->meters + step->meter_count; meter++) {
    if (!meter->used) continue;
    heading.gauges[heading.gauge_count++] = (SavedGauge){bytes_of(meter->name), *meter->used};
    heading.held += *meter->used;
  }
  persist_heading(&heading, archive);
  archive_enter(archive, "fields");
  saved_schema_persist(step->schema, archive);
  for (size_t port = 0; port < step->input_count; port++) saved_schema_persist(step->inputs[port].schema, archive);
  archive_leave(archive);
  const Plan *held = plan_get(step->plan, "held");
  archive_enter(archive, "held");
  for (size_t i = 0; i < held->count; i++) archive_bytes(archive, (Bytes[]){held->items[i].text});
  archive_leave(archive);
}

// Steps come first, in the order of the engine's.
static void save_records(Engine *engine, Archive *archive) {
  for (size_t i = 0, number = 0; i < engine->step_count + engine->channel_count; i++) {
    Step *step = i < engine->step_count ? engine->steps[i] : NULL;
    const Channel *channel = step ? NULL : &engine->channels[i - engine->step_count];
    if (!snapshot_covers(step ? step->plan : channel->plan)) continue;
    enter_record(archive, number++);
    if (step) save_step_heading(step, archive);
    if (channel) persist_heading((SnapshotRecord[]){heading_of(channel->plan, channel_text(channel))}, archive);
    archive_enter(archive, "state");
    if (step) persist_step(step, archive);
    if (channel) persist_channel(engine, i - engine->step_count, archive);
    archive_leave(archive);
    archive_leave(archive);
  }
}

void snapshot_save(Engine *engine, Bytes tables, void (*persist_session)(void *context, Archive *archive),
                   void *context, Archive *archive) {
  archive_bytes(archive, &tables);
  archive_enter(archive, "clock");
  moment_persist(&engine->context.around->clock, archive);
  archive_leave(archive);
  if (engine->has_told_exhaustion && archive_enter(archive, "end")) archive_leave(archive);
  persist_rejects(engine->rejects.counts, archive);
  if (persist_session) {
    archive_enter(archive, "session");
    persist_session(context, archive);
    archive_leave(archive);
  }
  save_records(engine, archive);
}

// Reading -------------------------------------------------------------------------------------------------------------

// An archive of its own for a part of the current one. It is empty if there is no such part.
static Archive part_of(Archive *archive, const char *name) {
  if (!archive_enter(archive, name)) return (Archive){.loading = true};
  Archive part = archive_of_part(archive->index, archive->part);
  archive_leave(archive);
  return part;
}

static void read_record(SnapshotRecord *record, Archive *archive) {
  persist_heading(record, archive);
  if (archive_enter(archive, "fields")) {
    record->output = saved_schema_read(archive);
    for (size_t port = 0; port < STEP_MAX_INPUTS && archive_has_more(archive); port++) {
      record->inputs[port] = saved_schema_read(archive);
    }
    archive_leave(archive);
  }
  record->holdings = part_of(archive, "held");
  record->body = part_of(archive, "state");
  archive_require(archive, record->body.index);
}

static bool read_format_2(Snapshot *snapshot) {
  if (!archive_index_read(&snapshot->mapped.index)) return false;
  Archive archive = archive_of_part(&snapshot->mapped.index, 0);
  archive_bytes(&archive, &snapshot->tables);
  persist_rejects(snapshot->reject_counts, &archive);
  size_t count = 0;
  for (; enter_record(&archive, count); count++) archive_leave(&archive);
  snapshot->records = archive_scratch(&archive, count, sizeof(SnapshotRecord));
  while (!archive.failed && enter_record(&archive, snapshot->count)) {
    read_record(&snapshot->records[snapshot->count++], &archive);
    archive_leave(&archive);
  }
  return !archive.failed;
}

bool snapshot_read(Snapshot *snapshot) {
  return snapshot->is_present = snapshot_is_format_1(snapshot) ? format_1_read(snapshot) : read_format_2(snapshot);
}

void snapshot_free(Snapshot *snapshot) {
  state_file_unmap(&snapshot->mapped);
  *snapshot = (Snapshot){0};
}

static bool find_part(Snapshot *snapshot, const char *name, Archive *part) {
  if (!snapshot->is_present || snapshot_is_format_1(snapshot)) return false;
  *part = part_of((Archive[]){archive_of_part(&snapshot->mapped.index, 0)}, name);
  return part->index;
}

bool snapshot_session_part(Snapshot *snapshot, Archive *archive) { return find_part(snapshot, "session", archive); }

// Loading -------------------------------------------------------------------------------------------------------------

static bool load_step(const SnapshotRecord *record, Step *step) {
  Archive archive = record->body;
  if (archive.is_format_1) format_1_bind_schemas(step, &archive);
  if (!archive.is_format_1 && step->kind->persist) {
    saved_schema_bind(step->schema, &record->output, &archive);
    for (size_t port = 0; port < step->input_count; port++) {
      saved_schema_bind(step->inputs[port].schema, &record->inputs[port], &archive);
    }
  }
  if (!archive.failed) persist_step(step, &archive);
  if (step->kind == &sink_step) ((Sink *)step)->is_resumed = true;
  return archive_require(&archive, !archive_has_more(&archive));
}

static bool load_steps(const Snapshot *snapshot, Engine *engine, Fault *fault) {
  for (size_t i = 0; i < engine->step_count; i++) {
    Step *step = engine->steps[i];
    const SnapshotRecord *record = snapshot_record_of(snapshot, step->plan);
    if (record && !load_step(record, step))
      return fault_set(fault, REASON_ERROR, "the saved state of %s is damaged", step->name);
  }
  return true;
}

// The record of the same source, in the same format, from when it read another file; or NULL.
static const SnapshotRecord *record_of_earlier_file(const Snapshot *snapshot, const Channel *channel) {
  if (!channel->is_file || !plan_flag(channel->plan, "is_input") || snapshot_is_format_1(snapshot)) return NULL;
  for (const SnapshotRecord *record = snapshot->records; record < snapshot->records + snapshot->count; record++) {
    if (!record->heir && record->traits[TRAIT_SOURCES] == snapshot_trait(channel->plan, TRAIT_SOURCES) &&
        record->traits[TRAIT_OPTIONS] == snapshot_trait(channel->plan, TRAIT_OPTIONS))
      return record;
  }
  return NULL;
}

// Finds what `save_end_of_output` saved of this file, under any spelling. It is of no use once an edit has dropped some
// step's state, as that step's rows would not be made again.
static bool find_end_of_output(const Snapshot *snapshot, const Channel *channel, Archive *end) {
  const SnapshotRecord *record = snapshot->records, *last = record + snapshot->count;
  while (record < last && (record->heir || !record->has_state)) record++;
  if (record < last || !ends_with_input(channel) || snapshot_is_format_1(snapshot)) return false;
  for (record = snapshot->records; record < last; record++) {
    uint64_t path = 0;
    *end = record->body;
    if (record->traits[TRAIT_OPTIONS] != snapshot_trait(channel->plan, TRAIT_OPTIONS) || !archive_enter(end, "end"))
      continue;
    archive_u64(end, &path);
    if (path == path_hash(channel)) return true;
  }
  return false;
}

bool snapshot_knows_output(const Snapshot *snapshot, const Channel *channel) {
  return snapshot_record_of(snapshot, channel->plan) || find_end_of_output(snapshot, channel, &(Archive){0});
}

static bool load_channel(const Snapshot *snapshot, Engine *engine, size_t index) {
  const Channel *channel = &engine->channels[index];
  const SnapshotRecord *record = snapshot_record_of(snapshot, channel->plan);
  Archive end;
  if (!(record && plan_flag(channel->plan, "is_replayed")) && find_end_of_output(snapshot, channel, &end)) {
    channel->outlet->persist(channel->outlet, &end);
    return !end.failed;
  }
  if (!record) {
    record = channel->is_inherited ? NULL : record_of_earlier_file(snapshot, channel);
    return !record || feed_follow_on(&engine->feeds[index], record->body);
  }
  Archive archive = record->body;
  persist_channel(engine, index, &archive);
  return !archive.failed;
}

bool snapshot_load_channels(const Snapshot *snapshot, Engine *engine, Fault *fault) {
  for (size_t i = 0; i < engine->channel_count; i++) {
    if (!load_channel(snapshot, engine, i)) {
      return fault_set(fault, REASON_ERROR, "%s is no longer as it was when the state was saved",
                       channel_text(&engine->channels[i]));
    }
  }
  return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the script's longest chain of steps
static bool has_state_below(const Step *step) {
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    if (output->to->kind->persist || has_state_below(output->to)) return true;
  }
  return false;
}

// A source that had ended stays so, unless it now reads something else. It also reads on if the whole run had ended, it
// has more, and its end closed nothing below it.
static void settle_source(const Snapshot *snapshot, Engine *engine, Source *source) {
  Feed *feed = engine_feed_of(engine, source);
  if (feed->is_static) return;
  bool has_ended = source->phase == SOURCE_CLOSING && snapshot_record_of(snapshot, feed->channel->plan);
  bool has_more = has_ended && !feed->channel->is_inherited && feed_may_have_more(feed);
  if (has_ended && !(has_more && snapshot->is_at_end && !has_state_below(&source->step))) {
    feed->has_ended = true;
    if (has_more) {
      console_say(engine->context.host.console, "`%s` had ended before the other sources, so no more is read from %s",
                  source->step.name, channel_text(feed->channel));
    }
  } else {
    source->phase = SOURCE_READING;
    source->step.ended = false;
  }
}

// A step that kept its state must get no row older than those it has had, whichever source feeds it now.
static void keep_in_order(const Snapshot *snapshot, Engine *engine, Step *step, size_t port) {
  StepInput *input = &step->inputs[port];
  const Plan *origins = plan_get(input->from->plan, "origins");
  input->is_resumed = true;
  for (size_t i = 0; i < origins->count; i++) {
    Step *origin = engine_step(engine, &origins->items[i]);
    if (origin->kind != &source_step || snapshot_record_of(snapshot, origin->plan)) continue;
    source_start_at((Source *)origin, step_input_time(step, port));
  }
}

// Brings the `ended` flags into line with the sources. A step that kept its state has already handled the end of its
// inputs, so only its flags are set. A new step below an ended source is told of the end now.
static void settle_steps(const Snapshot *snapshot, Engine *engine) {
  for (size_t i = 0; i < engine->step_count; i++) {
    Step *step = engine->steps[i];
    if (step->input_count == 0 || !snapshot_record_of(snapshot, step->plan)) continue;
    step->ended = true;
    for (StepInput *input = step->inputs; input < step->inputs + step->input_count; input++) {
      input->ended = input->from->ended;
      step->ended &= input->ended;
      if (step->kind->persist && plan_flag(step->plan, "is_in_time_order"))
        keep_in_order(snapshot, engine, step, (size_t)(input - step->inputs));
    }
  }
  for (size_t i = 0; i < engine->source_count; i++) {
    if (engine->sources[i]->step.ended) step_end(&engine->sources[i]->step);
  }
}

static void settle(const Snapshot *snapshot, Engine *engine) {
  memcpy(engine->rejects.counts, snapshot->reject_counts, sizeof engine->rejects.counts);
  if (engine->rejects.stream) engine->rejects.stream->ended = false;
  for (size_t i = 0; i < engine->source_count; i++) settle_source(snapshot, engine, engine->sources[i]);
  settle_steps(snapshot, engine);
}

bool snapshot_load_steps(const Snapshot *snapshot, Engine *engine, Fault *fault) {
  if (!load_steps(snapshot, engine, fault)) return false;
  settle(snapshot, engine);
  return true;
}

static bool load_clock(Snapshot *snapshot, ArrivalClock *clock, Fault *fault) {
  Archive archive = {0};
  if (find_part(snapshot, "clock", &archive)) moment_persist(clock, &archive);
  if (snapshot_is_format_1(snapshot)) clock->time = max_i64(clock->time, snapshot->format_1_clock);
  return !archive.failed || fault_set(fault, REASON_ERROR, "the saved clock is damaged");
}

// Loading a channel may cut an output file back, so that waits until the steps have loaded.
bool snapshot_load(Snapshot *snapshot, Engine *engine, Fault *fault) {
  snapshot->is_at_end = find_part(snapshot, "end", &(Archive){0});
  if (!load_clock(snapshot, &engine->context.around->clock, fault) || !load_steps(snapshot, engine, fault) ||
      !snapshot_load_channels(snapshot, engine, fault)) {
    return false;
  }
  settle(snapshot, engine);
  return true;
}
