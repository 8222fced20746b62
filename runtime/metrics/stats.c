#include "metrics/stats.h"

#include <msgpack.h>

#include "codec/write/json_text.h"

enum { ENTRY_BYTES = 1024 };

size_t stats_max_bytes(const Engine *engine) {
  size_t bytes = ENTRY_BYTES;
  for (size_t i = 0; i < engine->step_count; i++)
    bytes += ENTRY_BYTES + JSON_TEXT_GROWTH * strlen(engine->steps[i]->name);
  return bytes;
}

static int append(void *buffer, const char *data, size_t size) {
  buffer_append(buffer, (Bytes){data, size});
  return 0;
}

static void pack_map(msgpack_packer *packer, const char *name, size_t count) {
  msgpack_pack_str_with_body(packer, name, strlen(name));
  msgpack_pack_map(packer, count);
}

static void pack_figure(msgpack_packer *packer, const char *name, uint64_t figure) {
  msgpack_pack_str_with_body(packer, name, strlen(name));
  msgpack_pack_uint64(packer, figure);
}

static void pack_step(msgpack_packer *packer, const Step *step) {
  bool has_input = step->input_count, has_output = step->outputs;
  pack_map(packer, step->name, 1 + has_input + has_output + step->meter_count);
  if (has_input) pack_figure(packer, "in", step->rows_in);
  if (has_output) pack_figure(packer, "out", step->rows_out);
  pack_figure(packer, "rejected", step->rejected);
  for (const Meter *meter = step->meters; meter < step->meters + step->meter_count; meter++) {
    if (meter->used) {
      pack_map(packer, meter->name, 2);
      pack_figure(packer, "used", *meter->used);
      pack_figure(packer, "bound", meter->bound);
    } else {
      pack_figure(packer, meter->name, meter->count);
    }
  }
}

// A NULL kind stands for all but sources and sinks.
static void pack_group(msgpack_packer *packer, const Engine *engine, const char *name, const StepKind *kind,
                       size_t count) {
  pack_map(packer, name, count);
  for (size_t i = 0; i < engine->step_count; i++) {
    const StepKind *own = engine->steps[i]->kind;
    if ((own == &source_step || own == &sink_step ? own : NULL) == kind) pack_step(packer, engine->steps[i]);
  }
}

void stats_pack(const Engine *engine, uint64_t memory, size_t lua_memory, Buffer *out) {
  enum { ENTRIES = 8 };
  msgpack_packer packer = {out, append};
  msgpack_pack_map(&packer, ENTRIES);
  pack_group(&packer, engine, "sources", &source_step, engine->source_count);
  pack_group(&packer, engine, "steps", NULL, engine->step_count - engine->source_count - engine->sink_count);
  pack_group(&packer, engine, "sinks", &sink_step, engine->sink_count);
  pack_map(&packer, "rejected", REASON_COUNT);
  for (Reason reason = 0; reason < REASON_COUNT; reason++) {
    pack_figure(&packer, reason_name(reason), engine->rejects.counts[reason]);
  }
  const Surroundings *around = engine->context.around;
  pack_figure(&packer, "unkept_rejects", around->unkept_rejects);
  pack_figure(&packer, "unjournaled", around->journal ? around->journal->missed : 0);
  pack_figure(&packer, "memory", memory);
  pack_figure(&packer, "lua_memory", lua_memory);
}
