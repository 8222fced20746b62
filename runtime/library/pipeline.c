#include "library/pipeline.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/key_table.h"
#include "metrics/stats.h"

enum { TABLES_HEAD_BYTES = 64 };

typedef struct Build {
  Pipeline *pipeline;
  Surroundings *around;
  bool keeps_checkpoints, is_built;
  Fault *fault;
} Build;

static uint64_t tables_bound(const Pipeline *pipeline) {
  return TABLES_HEAD_BYTES + (uint64_t)plan_int(plan_get(pipeline->script.plan, "limits"), "lua_memory", 0);
}

uint64_t pipeline_state_bound(const Pipeline *pipeline) {
  return tables_bound(pipeline) + snapshot_bound(&pipeline->engine);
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
  if (job->keeps_checkpoints) pipeline->checkpoint = arena_buffer(arena, pipeline_state_bound(pipeline));
  job->is_built = true;
}

static void explain_refusal(const Pipeline *pipeline, uint64_t wanted, Fault *fault) {
  const Engine *engine = &pipeline->engine;
  const Plan *steps = engine->plan ? plan_get(engine->plan, "steps") : NULL;
  fault_set(fault, REASON_ERROR, "not enough memory: %s cannot be reserved", size_text(wanted).text);
  if (!steps || engine->step_count == steps->count) return;
  const Plan *step = &steps->items[engine->step_count];
  fault_prefix(fault, "%s: %s: ", plan_text(step, "where"), plan_text(step, "name"));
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
  if (job.is_built) return pipeline;
  pipeline_destroy(pipeline);
  return NULL;
}

// What the kernel can give without swapping; UINT64_MAX if it does not say.
static uint64_t available_memory(void) {
  static const char LABEL[] = "MemAvailable:";
  FILE *file = fopen("/proc/meminfo", "re");
  if (!file) return UINT64_MAX;
  uint64_t bytes = UINT64_MAX;
  for (char line[128]; bytes == UINT64_MAX && fgets(line, sizeof line, file);) {
    if (bytes_start_with(bytes_of(line), bytes_of(LABEL))) bytes = strtoull(line + strlen(LABEL), NULL, 10) * 1024;
  }
  fclose(file);
  return bytes;
}

bool pipeline_commit(Pipeline *pipeline, Fault *fault) {
  uint64_t needed = engine_bytes(&pipeline->engine), available = available_memory();
  if (needed > available) {
    return fault_set(fault, REASON_ERROR,
                     "the pipeline needs %s of memory, but %s is available; `weir check` shows where",
                     size_text(needed).text, size_text(available).text);
  }
  arena_commit(&pipeline->arena);
  return engine_prepare(&pipeline->engine, fault);
}

uint64_t pipeline_save_tables(Pipeline *pipeline, Buffer *out) {
  Buffer tables = {.data = out->data + sizeof(Word), .capacity = (size_t)tables_bound(pipeline) - 2 * sizeof(Word)};
  script_save_state(&pipeline->script, &tables);
  memcpy(out->data, &(uint64_t){tables.size}, sizeof(Word));
  memset(tables.data + tables.size, 0, sizeof(Word));
  out->size = (1 + words_for(tables.size)) * sizeof(Word);
  return XXH3_64bits(tables.data, tables.size);
}

static const uint64_t FORMAT_2 = 2;

bool pipeline_save_engine(Pipeline *pipeline, Buffer *out, Fault *fault) {
  Archive archive;
  buffer_append(out, (Bytes){(const char *)&FORMAT_2, sizeof FORMAT_2});
  archive_begin_saving(&archive, *out, NULL);
  snapshot_save(&pipeline->engine, &archive);
  while (archive_save_pieces(&archive)) continue;
  *out = archive_end_saving(&archive);
  return !archive.failed || fault_set(fault, REASON_ERROR, "the state outgrew the room kept for saving it");
}

bool pipeline_read_state(Bytes state, Bytes *tables, Snapshot *snapshot) {
  Archive archive = {.data = (char *)state.data, .end = state.size, .loading = true, .is_format_1 = true};
  archive_bytes(&archive, tables);
  *snapshot = (Snapshot){.index.body = {state.data + archive.at, state.size - archive.at}};
  if (bytes_start_with(snapshot->index.body, (Bytes){(const char *)&FORMAT_2, sizeof FORMAT_2})) {
    snapshot->index.body = (Bytes){state.data + archive.at + sizeof(Word), state.size - archive.at - sizeof(Word)};
    if (!archive_index_read(&snapshot->index)) return false;
    archive = archive_of_part(&snapshot->index, 0);
  }
  snapshot_read(snapshot, &archive);
  return archive_require(&archive, !archive_has_more(&archive));
}

void pipeline_destroy(Pipeline *pipeline) {
  if (!pipeline) return;
  script_close(&pipeline->script);
  engine_close(&pipeline->engine);
  arena_release(&pipeline->arena);
  free(pipeline);
}
