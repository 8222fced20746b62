// One generation of a run: a script, and the engine built from it. A reload makes the next.
#ifndef WEIR_LIBRARY_PIPELINE_H
#define WEIR_LIBRARY_PIPELINE_H

#include "script/script.h"
#include "state/snapshot.h"

typedef struct Pipeline {
  Arena arena;
  Script script;
  Engine engine;
  Buffer packed_stats, stats;
  Buffer checkpoint;  // empty without a state directory
} Pipeline;

// Runs the script and sizes its engine, touching no memory and opening nothing. NULL on failure.
Pipeline *pipeline_load(const ScriptRequest *request, Surroundings *around, bool keeps_checkpoints, Fault *fault);

// Takes the memory, and reads the static tables. Fails if the machine has not that much.
bool pipeline_commit(Pipeline *pipeline, Fault *fault);

// All state is one archive: the tables of `weir.state`, then the engine's snapshot.
uint64_t pipeline_state_bound(const Pipeline *pipeline);

// Returns a hash of the tables. `out` has room for `pipeline_state_bound`.
uint64_t pipeline_save_tables(Pipeline *pipeline, Buffer *out);

// Follows that, on the same buffer.
bool pipeline_save_engine(Pipeline *pipeline, Buffer *out, Fault *fault);

// Takes an archive apart. False if it is damaged. `snapshot_free` must follow either way.
bool pipeline_read_state(Bytes state, Bytes *tables, Snapshot *snapshot);

// NULL is ignored.
void pipeline_destroy(Pipeline *pipeline);

#endif
