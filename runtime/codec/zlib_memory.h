// Gives zlib its memory from the arena.
#ifndef WEIR_CODEC_ZLIB_MEMORY_H
#define WEIR_CODEC_ZLIB_MEMORY_H

#define ZLIB_CONST
#include <zlib.h>

#include "base/arena.h"

enum { ZLIB_WINDOW_BITS = 15 };

// Prepares a stream for zlib's `Init` call, with a pool of `bytes`. The stream is then only ever reset, never ended.
void zlib_use_arena(z_stream *stream, Arena *arena, size_t bytes);

#endif
