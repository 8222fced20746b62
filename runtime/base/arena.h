// All memory that a pipeline holds. Legal order: take, commit, release.
//
// Taking memory reserves it without touching it, so the code that builds a pipeline also measures it: `weir check`
// stops before the commit. For that to be cheap, a large block must be usable as it comes, all zeros.
#ifndef WEIR_BASE_ARENA_H
#define WEIR_BASE_ARENA_H

#include <setjmp.h>

#include "base/bytes.h"

// Where `arena_take` jumps when an allocation fails. Builders hold nothing but arena memory, so nothing leaks.
typedef struct ArenaEscape {
  jmp_buf jump;
  uint64_t wanted;
} ArenaEscape;

typedef struct Arena {
  struct ArenaBlock *blocks;
  uint64_t bytes;
  ArenaEscape *escape;  // NULL outside `arena_try`: taking memory then is a bug
} Arena;

// Runs `build`, in which `arena_take` may be called. Returns 0, or the size of the block that was refused.
uint64_t arena_try(Arena *arena, void (*build)(void *context), void *context);

// Zeroed memory for `count` items. Never returns NULL.
void *arena_take(Arena *arena, uint64_t count, uint64_t item_bytes);
#define ARENA_NEW(arena, Type) ((Type *)arena_take((arena), 1, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_take((arena), (count), sizeof(Type)))

Buffer arena_buffer(Arena *arena, uint64_t capacity);

// A copy with a terminator after it.
const char *arena_text(Arena *arena, Bytes text);

// Touches every page, so that all memory is resident now and no page fault can run out of memory later.
void arena_commit(Arena *arena);

// Returns the pages of the arena's large blocks to the kernel. Those blocks then read as zeros again.
void arena_rest(Arena *arena);

void arena_release(Arena *arena);

#endif
