#include "codec/zlib_memory.h"

static void *take(void *context, unsigned count, unsigned item_bytes) {
  enum { ALIGNMENT = 16 };
  Buffer *pool = context;
  uint64_t bytes = ((uint64_t)count * item_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (bytes > pool->capacity - pool->size) return Z_NULL;
  pool->size += (size_t)bytes;
  return pool->data + pool->size - bytes;
}

static void keep(void *context, void *block) {}

void zlib_use_arena(z_stream *stream, Arena *arena, size_t bytes) {
  Buffer *pool = ARENA_NEW(arena, Buffer);
  *pool = arena_buffer(arena, bytes);
  *stream = (z_stream){.zalloc = take, .zfree = keep, .opaque = pool};
}
