// Lua paces its collector without knowing of the cap. When an allocation is refused, Lua collects and asks again, but
// that is not enough. A string buffer fails at once, and an emergency collection frees nothing that has a finalizer,
// which every string buffer has.
//
// So once garbage may fill half of the free room, a hook collects it before Lua's next instruction. Half is enough: a
// buffer and the string made of it exist together, so a string that fits needs a buffer of at most half the room.
#include "script/allocator.h"

#include <malloc.h>
#include <stdlib.h>

// A heap that is nearly full is not collected again for less than this part of the limit.
enum { LEAST_GARBAGE_DIVISOR = 32 };

static void collect(Allocator *heap, lua_State *lua) {
  lua_gc(lua, LUA_GCCOLLECT);
  heap->live = heap->used;
  heap->is_collection_due = false;
}

static void on_instruction(lua_State *lua, lua_Debug *event) {
  void *context = NULL;
  lua_getallocf(lua, &context);
  Allocator *heap = context;
  lua_sethook(lua, NULL, 0, 0);
  if (heap->is_collection_due) collect(heap, lua);
}

// The running coroutine may end first, so the main one is hooked too. A hook of the watchdog is never replaced.
static void ask_for_collection(Allocator *heap) {
  lua_State *threads[] = {heap->watchdog->clock.running, heap->lua};
  heap->is_collection_due = true;
  for (size_t i = 0; threads[0] && i < COUNT_OF(threads); i++) {
    if (!lua_gethook(threads[i])) lua_sethook(threads[i], on_instruction, LUA_MASKCOUNT, 1);
  }
}

static void *grow(Allocator *heap, void *block, size_t size, size_t added) {
  void *moved = NULL;
  if (added <= heap->limit - heap->used) moved = block ? realloc(block, size) : malloc(size);
  if (moved) heap->used += added;
  size_t garbage = heap->used - heap->live;
  if (!moved || (garbage > heap->limit - heap->used && garbage > heap->limit / LEAST_GARBAGE_DIVISOR)) {
    ask_for_collection(heap);
  }
  return moved;
}

static void *reallocate(void *context, void *block, size_t old_size, size_t size) {
  Allocator *heap = context;
  if (!block) old_size = 0;  // for a new object, Lua passes its type in `old_size`
  if (size > old_size) return grow(heap, block, size, size - old_size);
  heap->used -= old_size - size;
  heap->live = min_size(heap->live, heap->used);
  if (size == 0) {
    free(block);
    return NULL;
  }
  void *moved = realloc(block, size);
  return moved ? moved : block;
}

void allocator_install(Allocator *allocator, lua_State *lua, const Watchdog *watchdog, size_t limit) {
  size_t used = (size_t)lua_gc(lua, LUA_GCCOUNT) * 1024 + (size_t)lua_gc(lua, LUA_GCCOUNTB);
  *allocator = (Allocator){.used = used, .live = used, .limit = limit, .lua = lua, .watchdog = watchdog};
  lua_setallocf(lua, reallocate, allocator);
}

bool allocator_set_limit(Allocator *allocator, size_t limit) {
  collect(allocator, allocator->lua);
  if (allocator->used > limit) collect(allocator, allocator->lua);  // objects with finalizers take two cycles
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  if (allocator->used > limit) return false;
  allocator->limit = limit;
  return true;
}
