#include "codec/write/deflate.h"

#include <assert.h>

#include "codec/zlib_memory.h"

enum {
  MEMORY_LEVEL = 8,
  POOL_BYTES = 384 * 1024,  // zconf.h states a little over 256 KiB; zlib-ng, if used, takes 350 KiB
  GZIP_WRAPPER = 16,        // added to the window bits
  GZIP_EXTRA_BYTES = 12,    // over zlib's wrapper, which `compressBound` counts
};

struct Deflater {
  z_stream stream;
};

Deflater *deflater_create(Arena *arena, bool is_gzip) {
  Deflater *deflater = ARENA_NEW(arena, Deflater);
  zlib_use_arena(&deflater->stream, arena, POOL_BYTES);
  int result = deflateInit2(&deflater->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                            ZLIB_WINDOW_BITS + (is_gzip ? GZIP_WRAPPER : 0), MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
  assert(result == Z_OK);
  return deflater;
}

size_t deflater_slack(uint64_t message_bytes) {
  uLong bytes = message_bytes < INT32_MAX ? (uLong)message_bytes : INT32_MAX;
  return compressBound(bytes) - bytes + GZIP_EXTRA_BYTES;
}

// The message is first moved forward by the slack, and then compressed to its old start. zlib copies input to its
// window before it writes anything for it, and what it has written is never more than the slack longer than what it has
// read, so it overwrites nothing unread.
void deflater_compress(Deflater *deflater, Buffer *out, size_t start) {
  size_t size = out->size - start, slack = deflater_slack(size);
  assert(slack <= out->capacity - out->size);
  z_stream *stream = &deflater->stream;
  deflateReset(stream);
  stream->next_out = (Bytef *)out->data + start;
  stream->avail_out = (uInt)(size + slack);
  stream->next_in = memmove(stream->next_out + slack, stream->next_out, size);
  stream->avail_in = (uInt)size;
  int result = deflate(stream, Z_FINISH);
  assert(result == Z_STREAM_END);
  out->size = start + stream->total_out;
}
