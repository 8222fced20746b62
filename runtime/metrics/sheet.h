// Copies of an engine's figures. The loop updates them while the server's thread writes them as Prometheus text. Each
// is atomic, but two may come from different updates. The server reads only those parts of the engine that never
// change.
#ifndef WEIR_METRICS_SHEET_H
#define WEIR_METRICS_SHEET_H

#include <stdio.h>

#include "metrics/metrics.h"

typedef struct Sheet Sheet;

// Its figures are 0 until the first update. `free` frees it. NULL if there is no memory.
Sheet *sheet_create(const Engine *engine, uint64_t memory, int64_t started_at);

void sheet_update(Sheet *sheet, RunFigures run);
void sheet_write(const Sheet *sheet, FILE *page);

#endif
