// A pipeline's counters as one msgpack map, which --stats writes as JSON.
#ifndef WEIR_METRICS_STATS_H
#define WEIR_METRICS_STATS_H

#include "engine/engine.h"

// Enough for the msgpack, and for the JSON that is made of it.
size_t stats_max_bytes(const Engine *engine);

void stats_pack(const Engine *engine, uint64_t memory, size_t lua_memory, Buffer *out);

#endif
