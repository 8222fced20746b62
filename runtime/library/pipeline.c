#include "library/pipeline.h"

#include <stdlib.h>

#include "base/memory_limit.h"
#include "metrics/stats.h"

enum { TABLES_HEAD_BYTES = 64 };

typedef struct Build {
  Pipeline *pipeline;
  Surroundings *around;
  bool keeps_checkpoints, is_built;
  Fault *fault;
} Build;

static void take_tables_buffer(void *context) {
  Pipeline *pipeline = context;
  uint64_t heap_bytes = (uint64_t)plan_int(plan_get(pipeline->script.plan, "limits"), "lua_memory", 0);
  pipeline->tables = arena_buffer(&pipeline->tables_arena, TABLES_HEAD_BYTES + heap_bytes);
}

bool pipeline_reserve_tables(Pipeline *pipeline, Fault *fault) {
  return pipeline->tables.data || !arena_try(&pipeline->tables_arena, take_tables_buffer, pipeline) ||
         fault_set(fault, REASON_ERROR, "not enough memory to save `weir.state`; lower `lua_memory`");
}

static void build(void *context) {
  Build *job = context;
  Pipeline *pipeline = job->pipeline;
  Script *script = &pipeline->script;
  Arena *arena = &pipeline->arena;
  if (!script_bind(script, arena, job->fault)) return;
  if (!engine_create(&pipeline->engine, arena, script->plan, &script->functions, job->around, job->fault)) return;
  pipeline->packed_stats = arena_buffer(arena, stats_max_bytes(&pipeline->engine));
  pipeline->stats = arena_buffer(arena, stats_max_bytes(&pipeline->engine));
  if (job->keeps_checkpoints)
    pipeline->checkpoint = arena_buffer(arena, (uint64_t)CHECKPOINT_BUFFERS * CHECKPOINT_BUFFER_BYTES);
  job->is_built = !job->keeps_checkpoints || pipeline_reserve_tables(pipeline, job->fault);
}

static void explain_refusal(const Pipeline *pipeline, uint64_t wanted, Fault *fault) {
  const Engine *engine = &pipeline->engine;
  const Plan *steps = engine->plan ? plan_get(engine->plan, "steps") : NULL;
  fault_set(fault, REASON_ERROR, "not enough memory: %s cannot be reserved", size_text(wanted).text);
  if (!steps || engine->step_count == steps->count) return;
  const Plan *step = &steps->items[engine->step_count];
  fault_prefix(fault, "%s: %s: ", plan_text(step, "where"), plan_text(step, "name"));
}

static void say_notices(const Pipeline *pipeline, const Console *console) {
  const Plan *steps = plan_get(pipeline->engine.plan, "steps");
  for (const Plan *step = steps->items; step < steps->items + steps->count; step++) {
    if (!plan_has(step, "notice")) continue;
    console_say(console, "%s (%s): %s", plan_text(step, "name"), plan_text(step, "where"), plan_text(step, "notice"));
  }
}

Pipeline *pipeline_load(const ScriptRequest *request, Surroundings *around, bool keeps_checkpoints, Fault *fault) {
  Pipeline *pipeline = calloc(1, sizeof *pipeline);
  Build job = {pipeline, around, keeps_checkpoints, false, fault};
  if (!pipeline) {
    fault_set(fault, REASON_ERROR, "not enough memory");
  } else if (script_load(&pipeline->script, request, &around->console, fault)) {
    uint64_t wanted = arena_try(&pipeline->arena, build, &job);
    if (wanted) explain_refusal(pipeline, wanted, fault);
  }
  if (job.is_built) {
    say_notices(pipeline, &around->console);
    return pipeline;
  }
  pipeline_destroy(pipeline);
  return NULL;
}

bool pipeline_check_room(const Pipeline *pipeline, uint64_t freed, Fault *fault) {
  uint64_t needed = engine_bytes(&pipeline->engine);
  MemoryRoom room = memory_room();
  return needed <= freed || needed - freed <= room.bytes ||
         fault_set(fault, REASON_ERROR,
                   "the pipeline needs %s of memory, but %s is available%s; `weir check` shows where",
                   size_text(needed).text, size_text(room.bytes + freed).text,
                   room.is_cgroups ? " under its cgroup's limit" : "");
}

bool pipeline_commit(Pipeline *pipeline, Fault *fault) {
  if (!pipeline_check_room(pipeline, 0, fault)) return false;
  arena_commit(&pipeline->arena);
  return engine_prepare(&pipeline->engine, fault);
}

Bytes pipeline_pack_tables(Pipeline *pipeline) {
  buffer_truncate(&pipeline->tables, 0);
  script_save_state(&pipeline->script, &pipeline->tables);
  return buffer_bytes(&pipeline->tables);
}

void pipeline_drop_tables(Pipeline *pipeline) { arena_rest(&pipeline->tables_arena); }

uint64_t pipeline_fingerprint(Pipeline *pipeline) {
  Bytes tables = pipeline_pack_tables(pipeline);
  uint64_t hash = XXH3_64bits(tables.data, tables.size) + snapshot_activity(&pipeline->engine);
  pipeline_drop_tables(pipeline);
  return hash;
}

void pipeline_checkpoint(Pipeline *pipeline, Checkpoints *checkpoints, CheckpointHooks hooks) {
  checkpoints_take(checkpoints, &pipeline->engine, pipeline_pack_tables(pipeline), pipeline->checkpoint.data, hooks);
  pipeline_drop_tables(pipeline);
}

void pipeline_destroy(Pipeline *pipeline) {
  if (!pipeline) return;
  script_close(&pipeline->script);
  engine_close(&pipeline->engine);
  arena_release(&pipeline->arena);
  arena_release(&pipeline->tables_arena);
  free(pipeline);
}
