// One generation of a run: a script, and the engine built from it. A reload makes the next.
#ifndef WEIR_LIBRARY_PIPELINE_H
#define WEIR_LIBRARY_PIPELINE_H

#include "script/script.h"
#include "state/checkpoint.h"
#include "state/heirs.h"

typedef struct Pipeline {
  Arena arena;
  Script script;
  Engine engine;
  Buffer packed_stats, stats;
  Buffer checkpoint;   // the buffers for writing a checkpoint; empty without a state directory
  Arena tables_arena;  // never committed: like the Lua heap, it is not part of the memory that weir states
  Buffer tables;       // `weir.state` as msgpack, held only while it is saved or hashed
} Pipeline;

// Runs the script and sizes its engine, touching no memory and opening nothing. NULL on failure.
Pipeline *pipeline_load(const ScriptRequest *request, Surroundings *around, bool keeps_checkpoints, Fault *fault);

// Fails if the machine, or the control group of the process, has no room for it once `freed` bytes have been given
// back.
bool pipeline_check_room(const Pipeline *pipeline, uint64_t freed, Fault *fault);

// Checks for room, takes the memory, and reads the static tables.
bool pipeline_commit(Pipeline *pipeline, Fault *fault);

// Reserves the buffer that `pipeline_pack_tables` needs. A pipeline that keeps checkpoints has it from the start.
bool pipeline_reserve_tables(Pipeline *pipeline, Fault *fault);

// The tables of `weir.state`. They last until `pipeline_drop_tables`, or the next call.
Bytes pipeline_pack_tables(Pipeline *pipeline);
void pipeline_drop_tables(Pipeline *pipeline);

// A hash that changes whenever the state does, `weir.state` included. It ignores watermarks that move only because the
// clock does.
uint64_t pipeline_fingerprint(Pipeline *pipeline);

// Begins a checkpoint of this instant, which is between turns and after `engine_flush`. See state/checkpoint.h.
void pipeline_checkpoint(Pipeline *pipeline, Checkpoints *checkpoints, CheckpointHooks hooks);

// NULL is ignored.
void pipeline_destroy(Pipeline *pipeline);

#endif
