// All of a pipeline's state as one archive, for checkpoints and reloads. docs/state.md gives the format.
//
// It has a record for each step and channel. state/heirs.h finds which step or channel of a script takes each.
// Legal order for loading: read, match, load, free.
#ifndef WEIR_STATE_SNAPSHOT_H
#define WEIR_STATE_SNAPSHOT_H

#include "engine/engine.h"
#include "state/file.h"

// Hashes of what lua/weir/identity.lua says of a step. A channel has only a signature and its first source.
typedef enum Trait {
  TRAIT_SIGNATURE,
  TRAIT_OPTIONS,
  TRAIT_SOURCES,
  TRAIT_SINKS,
  TRAIT_LEFT,
  TRAIT_RIGHT,
  TRAIT_WHOLE,
  TRAIT_COUNT
} Trait;

typedef struct SavedGauge {
  Bytes name;
  uint64_t used;
} SavedGauge;

typedef struct SnapshotRecord {
  uint64_t traits[TRAIT_COUNT];
  Bytes name;
  bool has_state;  // it holds more than counters, so dropping it loses something
  uint64_t held;   // the keys and rows in that state
  SavedGauge gauges[STEP_MAX_METERS];
  size_t gauge_count;
  Schema inputs[STEP_MAX_INPUTS], output;  // empty in format 1
  Archive holdings;                        // the names in its node's `held`; empty in format 1
  Archive body;

  const Plan *heir;      // the step or channel that takes it
  const Plan *claimant;  // the step or channel that it was matched to, even if it does not fit there
  Fault misfit;          // why it does not fit
} SnapshotRecord;

// Once it has been read it must not move, as its records point at it.
typedef struct Snapshot {
  MappedState mapped;  // all the rest points into it
  bool is_present;
  bool is_at_end;  // set by `snapshot_load`: it is from the end of all input, before the open windows closed
  Bytes tables;    // those of `weir.state`
  SnapshotRecord *records;
  size_t count;
  int64_t format_1_clock;
  uint64_t reject_counts[REASON_COUNT];
} Snapshot;

static inline bool snapshot_is_format_1(const Snapshot *snapshot) { return snapshot->mapped.version == 1; }

// Whether a step or channel has a record.
static inline bool snapshot_covers(const Plan *plan) { return plan_has(plan, "signature"); }

// Whether a step has state whose loss the user is told of. A timer saves its next time, but that does not count.
static inline bool snapshot_step_has_state(const Step *step) {
  return step->kind->persist && step->kind != &timer_step;
}

// The hash of one trait of a step or channel.
uint64_t snapshot_trait(const Plan *plan, Trait trait);

// Begins to save the state as it is now. Call it between turns, after `engine_flush`. Large parts are deferred: call
// `archive_save_pieces` until it returns false. `persist_session` may be NULL.
void snapshot_save(Engine *engine, Bytes tables, void (*persist_session)(void *context, Archive *archive),
                   void *context, Archive *archive);

// A sum of the steps' counters, which changes whenever the state does. It ignores watermarks that move only because the
// clock does.
uint64_t snapshot_activity(const Engine *engine);

// Reads the list of records from `mapped`, which has been checked. False if it is damaged.
bool snapshot_read(Snapshot *snapshot);

// Safe on a Snapshot that is all zeros.
void snapshot_free(Snapshot *snapshot);

// Gives what `persist_session` saved. False if there is none.
bool snapshot_session_part(Snapshot *snapshot, Archive *archive);

// NULL if that step or channel gets no record.
const SnapshotRecord *snapshot_record_of(const Snapshot *snapshot, const Plan *plan);

// Loads the records into an engine that is open and has taken no row. After a failure it must not run.
bool snapshot_load(Snapshot *snapshot, Engine *engine, Fault *fault);

// The two halves of that, for a reload, which leaves the clock as it is. The channels' records can fail for reasons
// outside the snapshot, and touch little memory, so they can be loaded while the old pipeline is still whole.
bool snapshot_load_channels(const Snapshot *snapshot, Engine *engine, Fault *fault);
bool snapshot_load_steps(const Snapshot *snapshot, Engine *engine, Fault *fault);

// Whether the saved run wrote to this output, which must be open. Call after matching.
bool snapshot_knows_output(const Snapshot *snapshot, const Channel *channel);

#endif
