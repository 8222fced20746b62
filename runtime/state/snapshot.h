// All of a pipeline's state as one archive, for checkpoints and reloads. docs/operations.md gives the format.
//
// It is a list of records, one per step and channel. A record goes back to the step whose `signature` it has; where
// several have the same, first to the one that is also in the same `place`. lua/weir/identity.lua makes both.
#ifndef WEIR_STATE_SNAPSHOT_H
#define WEIR_STATE_SNAPSHOT_H

#include "engine/engine.h"

enum { SNAPSHOT_BOUNDS = 3 };

typedef struct SnapshotRecord {
  uint64_t signature, place;
  Bytes name;
  uint64_t bounds[SNAPSHOT_BOUNDS];
  bool has_state;  // it is more than counters, so dropping it loses something
  uint64_t held;   // the keys and rows in that state
  Archive body;
  const Plan *heir;  // the step or channel that takes it
} SnapshotRecord;

// It points into the bytes that it was read from.
typedef struct Snapshot {
  SnapshotRecord *records;
  size_t count;
  ArchiveIndex index;
  int64_t arrival_clock;
  uint64_t reject_counts[REASON_COUNT];
} Snapshot;

// Whether a step or channel has a record, and what stands before that record's body.
static inline bool snapshot_covers(const Plan *plan) { return plan_has(plan, "signature"); }
SnapshotRecord snapshot_heading(const Plan *plan, const char *name, bool has_state);

// The most bytes that `snapshot_save` writes.
uint64_t snapshot_bound(const Engine *engine);

// Call between turns, after `engine_flush`.
void snapshot_save(Engine *engine, Archive *archive);

// Reads the list of records. Fails the archive if it is damaged.
void snapshot_read(Snapshot *snapshot, Archive *archive);
void snapshot_free(Snapshot *snapshot);

// Finds each record's heir. Returns how many that hold state have none.
size_t snapshot_match(Snapshot *snapshot, const Engine *engine);

// NULL if that step or channel gets no record.
const SnapshotRecord *snapshot_record_of(const Snapshot *snapshot, const Plan *plan);

// Whether the record of a step of the engine that was saved has found an heir. It must be the only one so signed.
bool snapshot_has_heir(const Snapshot *snapshot, const Plan *saved);

// Loads the records into an engine that is open and has taken no row. After a failure it must not run.
bool snapshot_load(const Snapshot *snapshot, Engine *engine, Fault *fault);

// Says which steps start afresh, and what is left behind.
void snapshot_mention_changes(const Snapshot *snapshot, const Engine *engine);

// Changes whenever the state does, but for watermarks that only follow the clock.
uint64_t snapshot_activity(const Engine *engine);

#endif
