// Copies of an engine's figures, which one thread updates while another writes them as Prometheus text. Each figure is
// whole, but two of them may be from different updates. Of the engine itself, the reader sees only what never changes.
#ifndef WEIR_METRICS_SHEET_H
#define WEIR_METRICS_SHEET_H

#include <stdio.h>

#include "engine/engine.h"

typedef struct Sheet Sheet;

// `free` frees it. NULL if there is no memory.
Sheet *sheet_create(const Engine *engine, uint64_t memory, int64_t started_at);

void sheet_update(Sheet *sheet, size_t lua_bytes, bool is_waiting);
void sheet_write(const Sheet *sheet, FILE *page);

#endif
