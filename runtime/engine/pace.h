// Which source may emit, and how much: back-pressure from joins, and the merging of files into one timeline.
#ifndef WEIR_ENGINE_PACE_H
#define WEIR_ENGINE_PACE_H

#include "engine/engine.h"

// Emits every ready row that may go. Returns whether a row or a watermark moved.
bool pace_emit(Engine *engine);

// Warns, at a bounded rate, of sources that are paused and sources whose silence holds results back. Lowers the watch's
// deadline to when the next warning may be due.
void pace_mention_stalls(Engine *engine, Watch *watch);

#endif
