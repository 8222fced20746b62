// What a run says about itself.
#include "codec/write/json_text.h"
#include "library/session.h"
#include "metrics/stats.h"

const char *weir_version(void) { return WEIR_VERSION; }

const char *weir_error(const weir *pipeline) { return pipeline ? pipeline->error : "not enough memory"; }

const char *weir_describe(weir *pipeline, bool as_json) {
  Pipeline *current = pipeline ? pipeline->pipeline : NULL;
  if (!current) return NULL;
  Fault fault;
  const char *text = script_describe(&current->script, &current->engine, session_memory(pipeline, current),
                                     current->checkpoint.capacity, as_json, &fault);
  if (!text) session_error(pipeline, WEIR_FAILED, &fault);
  return text;
}

Bytes session_stats(weir *session) {
  Pipeline *current = session->pipeline;
  buffer_truncate(&current->packed_stats, 0);
  stats_pack(&current->engine, session_memory(session, current), script_heap_bytes(&current->script),
             &current->packed_stats);
  return buffer_bytes(&current->packed_stats);
}

const char *weir_stats(weir *pipeline) {
  if (!pipeline->pipeline) return "{}";
  Bytes packed = session_stats(pipeline);
  Buffer *text = &pipeline->pipeline->stats;
  buffer_truncate(text, 0);
  json_write_packed(text, &(Cursor){packed.data, packed.data + packed.size});
  buffer_append(text, (Bytes){"", 1});
  return text->data;
}

double weir_progress(const weir *pipeline) {
  uint64_t position = 0, size = 0;
  const Engine *engine = pipeline->pipeline ? session_engine(pipeline) : NULL;
  for (size_t i = 0; engine && i < engine->feed_count; i++) {
    const Inlet *inlet = engine->channels[i].inlet;
    if (engine->feeds[i].has_ended && (!inlet || !inlet->size)) continue;
    if (!inlet || !inlet->size) return -1;
    position += inlet->position < inlet->size ? inlet->position : inlet->size;
    size += inlet->size;
  }
  return size ? (double)position / (double)size : -1;
}
