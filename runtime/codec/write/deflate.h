// Compresses a message in place.
#ifndef WEIR_CODEC_WRITE_DEFLATE_H
#define WEIR_CODEC_WRITE_DEFLATE_H

#include "base/arena.h"

typedef struct Deflater Deflater;

Deflater *deflater_create(Arena *arena, bool is_gzip);

// The most by which compression lengthens a message of that size.
size_t deflater_slack(uint64_t message_bytes);

// Compresses the bytes of `out` from `start` on, in place. `out` must have room for `deflater_slack` more bytes.
void deflater_compress(Deflater *deflater, Buffer *out, size_t start);

#endif
