#include "base/arena.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// musl does not define this constant.
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
  MAPPED_BYTES = 128 * 1024,  // blocks this large use mmap, which can reserve more than the machine has
  PAGE_BYTES = 4096,          // the smallest page of any target
  HUGE_PAGE_BYTES = 2 << 20,
};

typedef struct ArenaBlock {
  struct ArenaBlock *next;
  char *data;
  size_t bytes;
} ArenaBlock;

uint64_t arena_try(Arena *arena, void (*build)(void *context), void *context) {
  ArenaEscape escape;
  ArenaEscape *volatile outer = arena->escape;
  escape.wanted = 0;
  arena->escape = &escape;
  if (setjmp(escape.jump) == 0) build(context);
  uint64_t wanted = arena->escape->wanted;
  arena->escape = outer;
  return wanted;
}

// Linux aligns a mapping to a huge page only if its length is a multiple of the huge page size. So the length is
// rounded up for mmap, and the excess is then unmapped.
static char *map(size_t bytes) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), kept = (bytes + page - 1) / page * page;
  size_t mapped = bytes < HUGE_PAGE_BYTES ? kept : (bytes + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
  char *data = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) return NULL;
  if (mapped > kept) munmap(data + kept, mapped - kept);
  return data;
}

static char *reserve(size_t bytes) { return bytes < MAPPED_BYTES ? calloc(1, max_size(bytes, 1)) : map(bytes); }

void *arena_take(Arena *arena, uint64_t count, uint64_t item_bytes) {
  assert(arena->escape && "memory is taken only while a pipeline is built");
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(count, item_bytes, &bytes)) bytes = UINT64_MAX;
  ArenaBlock *block = bytes <= SIZE_MAX / 2 ? malloc(sizeof *block) : NULL;
  char *data = block ? reserve((size_t)bytes) : NULL;
  if (!data) {
    free(block);
    arena->escape->wanted = bytes ? bytes : 1;
    longjmp(arena->escape->jump, 1);
  }
  *block = (ArenaBlock){arena->blocks, data, (size_t)bytes};
  arena->blocks = block;
  arena->bytes += bytes;
  return data;
}

Buffer arena_buffer(Arena *arena, uint64_t capacity) {
  return (Buffer){.data = arena_take(arena, capacity, 1), .capacity = (size_t)capacity};
}

const char *arena_text(Arena *arena, Bytes text) {
  Buffer copy = arena_buffer(arena, text.size + 1);
  buffer_append(&copy, text);
  return copy.data;
}

void arena_commit(Arena *arena) {
  for (ArenaBlock *block = arena->blocks; block; block = block->next) {
    if (block->bytes >= MAPPED_BYTES) {
      // Both are hints. Huge pages cost nothing extra, as every page is touched anyway.
      madvise(block->data, block->bytes, MADV_HUGEPAGE);
      madvise(block->data, block->bytes, MADV_POPULATE_WRITE);
    }
    volatile char *data = block->data;
    for (size_t at = 0; at < block->bytes; at += PAGE_BYTES) data[at] = data[at];
  }
}

void arena_rest(Arena *arena) {
  for (ArenaBlock *block = arena->blocks; block; block = block->next) {
    if (block->bytes >= MAPPED_BYTES) madvise(block->data, block->bytes, MADV_DONTNEED);
  }
}

void arena_release(Arena *arena) {
  for (ArenaBlock *block = arena->blocks, *next = NULL; block; block = next) {
    next = block->next;
    if (block->bytes < MAPPED_BYTES) {
      free(block->data);
    } else {
      munmap(block->data, block->bytes);
    }
    free(block);
  }
  arena->blocks = NULL;
  arena->bytes = 0;
}
