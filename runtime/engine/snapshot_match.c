// Which step or channel gets which record of a snapshot.
#include "base/key_table.h"
#include "engine/snapshot.h"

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
