#include "state/snapshot.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/key_table.h"

// Room for a record's heading and counters, and for a place in a file or in each lane.
enum { RECORD_BYTES = 8192, LANE_BYTES = 64, RECORD_MIN_BYTES = 8 * sizeof(Word) };

static void persist_heading(SnapshotRecord *record, Archive *archive) {
  archive_u64(archive, &record->signature);
  archive_u64(archive, &record->place);
  archive_bytes(archive, &record->name);
  for (size_t i = 0; i < SNAPSHOT_BOUNDS; i++) archive_u64(archive, &record->bounds[i]);
  archive_bool(archive, &record->has_state);
  archive_u64(archive, &record->held);
}

static bool step_has_state(const Step *step) { return step->kind->persist; }

static void persist_counters(Step *step, Archive *archive) {
  archive_u64(archive, &step->rows_in);
  archive_u64(archive, &step->rows_out);
  archive_u64(archive, &step->rejected);
  uint64_t unknown = 0;
  for (size_t i = 0, count = archive->is_format_1 ? archive_count(archive, 0, STEP_MAX_METERS) : 0; i < count; i++) {
    archive_u64(archive, i < step->meter_count ? &step->meters[i].count : &unknown);
  }
  if (!archive_enter(archive, "counters")) return;
  for (Meter *meter = step->meters; meter < step->meters + step->meter_count; meter++) {
    archive_named_u64(archive, meter->name, &meter->count);
  }
  archive_leave(archive);
}

static void persist_step(Step *step, Archive *archive) {
  persist_counters(step, archive);
  archive_bool(archive, &step->ended);
  // A step without state has no past to stay in order with, and may now be fed from elsewhere.
  if (!step_has_state(step) || (archive->is_format_1 && step->kind == &timer_step)) return;
  archive_i64(archive, &step->watermark);
  for (size_t port = 0; port < step->input_count; port++) {
    archive_i64(archive, &step->inputs[port].watermark);
    archive_i64(archive, &step->inputs[port].last_time);
  }
  step->kind->persist(step, archive);
}

static void persist_channel(Engine *engine, size_t index, Archive *archive) {
  Channel *channel = &engine->channels[index];
  bool stays_put = archive->loading && channel->is_inherited;
  if (index < engine->feed_count) {
    feed_persist(&engine->feeds[index], archive, stays_put);
  } else if (channel->outlet && channel->outlet->persist && plan_flag(channel->plan, "is_replayed") && !stays_put) {
    channel->outlet->persist(channel->outlet, archive);
  }
}

// Which step or channel gets which record -----------------------------------------------------------------------------

static uint64_t hash_of(const Plan *plan, const char *key) {
  Bytes text = plan_get(plan, key)->text;
  return XXH3_64bits(text.data, text.size);
}

SnapshotRecord snapshot_heading(const Plan *plan, const char *name, bool has_state) {
  return (SnapshotRecord){
      .signature = hash_of(plan, "signature"),
      .place = hash_of(plan, "place"),
      .name = bytes_of(name),
      .bounds = {plan_size(plan, "max_keys"), plan_size(plan, "max_rows"), plan_size(plan, "buffer")},
      .has_state = has_state};
}

const SnapshotRecord *snapshot_record_of(const Snapshot *snapshot, const Plan *plan) {
  for (size_t i = 0; i < snapshot->count; i++) {
    if (snapshot->records[i].heir == plan) return &snapshot->records[i];
  }
  return NULL;
}

bool snapshot_has_heir(const Snapshot *snapshot, const Plan *saved) {
  for (size_t i = 0; i < snapshot->count; i++) {
    if (snapshot->records[i].heir && snapshot->records[i].signature == hash_of(saved, "signature")) return true;
  }
  return false;
}

static bool is_like(const SnapshotRecord *record, const SnapshotRecord *wanted, bool by_place) {
  return !record->heir && record->signature == wanted->signature && (!by_place || record->place == wanted->place);
}

static bool fits(const SnapshotRecord *record, const SnapshotRecord *wanted) {
  for (size_t i = 0; i < SNAPSHOT_BOUNDS; i++) {
    if (wanted->bounds[i] < record->bounds[i]) return false;
  }
  return true;
}

static bool wants_record(const Snapshot *snapshot, const Plan *plan) {
  return snapshot_covers(plan) && !snapshot_record_of(snapshot, plan);
}

// Steps that are alike take their records in order, but only if there are as many of both: a guess could give one the
// windows of another.
static void match_like(Snapshot *snapshot, const Plan *first, const Plan *end, bool by_place) {
  SnapshotRecord model = snapshot_heading(first, "", false), *record = snapshot->records;
  size_t records = 0, plans = 0;
  for (size_t i = 0; i < snapshot->count; i++) records += is_like(&snapshot->records[i], &model, by_place);
  for (const Plan *plan = first; plan < end; plan++) {
    SnapshotRecord wanted = snapshot_heading(plan, "", false);
    plans += is_like(&wanted, &model, by_place) && wants_record(snapshot, plan);
  }
  for (const Plan *plan = first; plans == records && plan < end; plan++) {
    SnapshotRecord wanted = snapshot_heading(plan, "", false);
    if (!is_like(&wanted, &model, by_place) || !wants_record(snapshot, plan)) continue;
    while (!is_like(record, &model, by_place)) record++;
    if (fits(record, &wanted)) record->heir = plan;
    record++;
  }
}

static bool is_first_of_its_like(const Snapshot *snapshot, const Plan *plans, const Plan *plan, bool by_place) {
  SnapshotRecord model = snapshot_heading(plan, "", false);
  for (const Plan *earlier = plans->items; earlier < plan; earlier++) {
    SnapshotRecord other = snapshot_heading(earlier, "", false);
    if (is_like(&other, &model, by_place) && wants_record(snapshot, earlier)) return false;
  }
  return true;
}

static void match_all(Snapshot *snapshot, const Plan *plans, bool by_place) {
  for (const Plan *plan = plans->items, *end = plan + plans->count; plan < end; plan++) {
    if (wants_record(snapshot, plan) && is_first_of_its_like(snapshot, plans, plan, by_place)) {
      match_like(snapshot, plan, end, by_place);
    }
  }
}

size_t snapshot_match(Snapshot *snapshot, const Engine *engine) {
  for (size_t i = 0; i < snapshot->count; i++) snapshot->records[i].heir = NULL;
  match_all(snapshot, plan_get(engine->plan, "steps"), true);
  match_all(snapshot, plan_get(engine->plan, "steps"), false);
  match_all(snapshot, plan_get(engine->plan, "channels"), false);
  size_t orphans = 0;
  for (size_t i = 0; i < snapshot->count; i++) orphans += snapshot->records[i].has_state && !snapshot->records[i].heir;
  return orphans;
}

// Saving --------------------------------------------------------------------------------------------------------------

uint64_t snapshot_bound(const Engine *engine) {
  uint64_t bytes = RECORD_BYTES;
  for (size_t i = 0; i < engine->step_count; i++) {
    const Step *step = engine->steps[i];
    if (!snapshot_covers(step->plan)) continue;
    bytes += RECORD_BYTES + strlen(step->name) + (step_has_state(step) ? engine->step_bytes[i] : 0);
  }
  for (const Channel *channel = engine->channels; channel < engine->channels + engine->channel_count; channel++) {
    bool has_messages = channel->inlet && !channel->is_file;  // one of which may be half taken
    bytes += has_messages ? engine->context.message_limit + (size_t)2 * sizeof(Word) * MESSAGE_MAX_FRAMES : 0;
    bytes +=
        RECORD_BYTES + strlen(channel_text(channel)) + (channel->inlet ? channel->inlet->max_lanes * LANE_BYTES : 0);
  }
  return bytes;
}

static void begin_record(SnapshotRecord heading, size_t number, Archive *archive) {
  char name[32];
  snprintf(name, sizeof name, "%zu", number);
  persist_heading(&heading, archive);
  archive_enter(archive, name);
}

// Format 1 lists the first 11 reasons by position.
static void persist_rejects(uint64_t *counts, Archive *archive) {
  for (Reason reason = 0; archive->is_format_1 && reason < 11; reason++) archive_u64(archive, &counts[reason]);
  for (Reason reason = 0; reason < REASON_COUNT; reason++)
    archive_named_u64(archive, reason_name(reason), &counts[reason]);
}

static size_t count_records(const Engine *engine) {
  size_t count = 0;
  for (size_t i = 0; i < engine->step_count; i++) count += snapshot_covers(engine->steps[i]->plan);
  for (size_t i = 0; i < engine->channel_count; i++) count += snapshot_covers(engine->channels[i].plan);
  return count;
}

void snapshot_save(Engine *engine, Archive *archive) {
  archive_i64(archive, &engine->context.around->clock.time);
  persist_rejects(engine->rejects.counts, archive);
  size_t number = 0;
  archive_count(archive, count_records(engine), 0);
  for (size_t i = 0; i < engine->step_count; i++) {
    Step *step = engine->steps[i];
    if (!snapshot_covers(step->plan)) continue;
    SnapshotRecord heading = snapshot_heading(step->plan, step->name, step_has_state(step));
    for (size_t m = 0; m < step->meter_count; m++) heading.held += step->meters[m].used ? *step->meters[m].used : 0;
    if (step->kind == &source_step) heading.held += source_passing_rows((const Source *)step);
    begin_record(heading, number++, archive);
    persist_step(step, archive);
    archive_leave(archive);
  }
  for (size_t i = 0; i < engine->channel_count; i++) {
    const Channel *channel = &engine->channels[i];
    if (!snapshot_covers(channel->plan)) continue;
    begin_record(snapshot_heading(channel->plan, channel_text(channel), false), number++, archive);
    persist_channel(engine, i, archive);
    archive_leave(archive);
  }
}

uint64_t snapshot_activity(const Engine *engine) {
  uint64_t activity = 0;
  for (size_t i = 0; i < engine->step_count; i++) {
    const Step *step = engine->steps[i];
    activity += step->rows_in + step->rows_out + step->rejected + step->ended;
    for (size_t m = 0; m < step->meter_count; m++) activity += step->meters[m].count;
  }
  return activity;
}

// Loading -------------------------------------------------------------------------------------------------------------

void snapshot_read(Snapshot *snapshot, Archive *archive) {
  archive_i64(archive, &snapshot->arrival_clock);
  persist_rejects(snapshot->reject_counts, archive);
  size_t count = archive_count(archive, 0, snapshot->index.body.size / RECORD_MIN_BYTES);
  snapshot->records = calloc(count + 1, sizeof(SnapshotRecord));
  if (!archive_require(archive, snapshot->records)) return;
  for (; snapshot->count < count; snapshot->count++) {
    persist_heading(&snapshot->records[snapshot->count], archive);
    Archive *body = &snapshot->records[snapshot->count].body;
    char name[32];
    snprintf(name, sizeof name, "%zu", snapshot->count);
    if (archive->is_format_1) {
      Bytes bytes = {0};
      archive_bytes(archive, &bytes);
      *body = (Archive){.data = (char *)bytes.data,
                        .end = bytes.size,
                        .loading = true,
                        .is_format_1 = true,
                        .index = &snapshot->index};
    } else if (archive_require(archive, archive_enter(archive, name))) {
      *body = archive_of_part(&snapshot->index, archive->part);
      archive_leave(archive);
    }
  }
}

void snapshot_free(Snapshot *snapshot) {
  free(snapshot->records);
  archive_index_free(&snapshot->index);
  *snapshot = (Snapshot){0};
}

static bool load_steps(const Snapshot *snapshot, Engine *engine, Fault *fault) {
  for (size_t i = 0; i < engine->step_count; i++) {
    Step *step = engine->steps[i];
    const SnapshotRecord *record = snapshot_record_of(snapshot, step->plan);
    if (!record) continue;
    Archive archive = record->body;
    persist_step(step, &archive);
    if (!archive_require(&archive, !archive_has_more(&archive))) {
      return fault_set(fault, REASON_ERROR, "the saved state of %s is damaged", step->name);
    }
    if (step->kind == &sink_step) ((Sink *)step)->is_resumed = true;
  }
  return true;
}

static bool load_channels(const Snapshot *snapshot, Engine *engine, Fault *fault) {
  for (size_t i = 0; i < engine->channel_count; i++) {
    const SnapshotRecord *record = snapshot_record_of(snapshot, engine->channels[i].plan);
    if (!record) continue;
    Archive archive = record->body;
    persist_channel(engine, i, &archive);
    if (archive.failed) {
      return fault_set(fault, REASON_ERROR, "%s is no longer as it was when the state was saved",
                       channel_text(&engine->channels[i]));
    }
  }
  return true;
}

// A source that had ended stays so, unless it now reads something else.
static void settle_source(const Snapshot *snapshot, Engine *engine, Source *source) {
  Feed *feed = engine_feed_of(engine, source);
  if (feed->is_static) return;
  if (source->phase == SOURCE_CLOSING && snapshot_record_of(snapshot, feed->channel->plan)) {
    feed->has_ended = true;
  } else {
    source->phase = SOURCE_READING;
    source->step.ended = false;
  }
}

// A step that kept its state must get no row older than those it has had, whichever source feeds it now.
static void keep_in_order(Engine *engine, const StepInput *input) {
  const Plan *origins = plan_get(input->from->plan, "origins");
  for (size_t i = 0; i < origins->count; i++) {
    Step *origin = engine_step(engine, &origins->items[i]);
    if (origin->kind != &source_step || origin->rows_out) continue;
    Watermark *watermark = &((Source *)origin)->watermark;
    if (watermark->newest != TIME_MIN) continue;
    watermark->value = max_i64(watermark->value, max_i64(input->watermark, input->last_time));
  }
}

// Steps that kept their state have seen their inputs end. Fresh ones below an ended source are told now.
static void settle_steps(const Snapshot *snapshot, Engine *engine) {
  for (size_t i = 0; i < engine->step_count; i++) {
    Step *step = engine->steps[i];
    if (step->input_count == 0 || !snapshot_record_of(snapshot, step->plan)) continue;
    step->ended = true;
    for (StepInput *input = step->inputs; input < step->inputs + step->input_count; input++) {
      input->ended = input->from->ended;
      step->ended &= input->ended;
      keep_in_order(engine, input);
    }
  }
  for (size_t i = 0; i < engine->source_count; i++) {
    if (engine->sources[i]->step.ended) step_end(&engine->sources[i]->step);
  }
}

bool snapshot_load(const Snapshot *snapshot, Engine *engine, Fault *fault) {
  if (!load_steps(snapshot, engine, fault) || !load_channels(snapshot, engine, fault)) return false;
  ArrivalClock *clock = &engine->context.around->clock;
  clock->time = max_i64(clock->time, snapshot->arrival_clock);
  memcpy(engine->rejects.counts, snapshot->reject_counts, sizeof engine->rejects.counts);
  if (engine->rejects.stream) engine->rejects.stream->ended = false;
  for (size_t i = 0; i < engine->source_count; i++) settle_source(snapshot, engine, engine->sources[i]);
  settle_steps(snapshot, engine);
  return true;
}

void snapshot_mention_changes(const Snapshot *snapshot, const Engine *engine) {
  for (const SnapshotRecord *record = snapshot->records; record < snapshot->records + snapshot->count; record++) {
    if (record->heir || !record->held) continue;
    console_say(engine->context.host.console,
                "%.*s has changed or gone, so what it held is dropped (keys and rows: %" PRIu64 ")",
                (int)record->name.size, record->name.data, record->held);
  }
  for (size_t i = 0; i < engine->step_count; i++) {
    const Step *step = engine->steps[i];
    if (!snapshot_covers(step->plan) || !step_has_state(step) || snapshot_record_of(snapshot, step->plan)) continue;
    console_say(engine->context.host.console, "%s (%s) starts afresh: it is new, has changed, or has smaller bounds",
                step->name, plan_text(step->plan, "where"));
  }
}
