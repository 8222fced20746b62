// When an allocation is refused, Lua collects its garbage and asks again. Its string buffers do not: they fail at once.
// So garbage is never left to fill more than half of the free room. That is enough for any buffer whose string would
// fit, as both exist together.
#include "script/allocator.h"

#include <malloc.h>
#include <stdlib.h>

// Only Lua's core asks for objects, and it always asks again.
static bool forces_collection(Allocator *heap) {
  if (heap->is_collecting) {
    heap->is_collecting = false;
    heap->live = heap->used;
  } else {
    heap->is_collecting = heap->used - heap->live > heap->limit - heap->used;
  }
  return heap->is_collecting;
}

static void *reallocate(void *context, void *block, size_t old_size, size_t size) {
  Allocator *heap = context;
  if (!block) {
    bool is_object = old_size != 0;  // it holds the object's type then
    if (is_object && forces_collection(heap)) return NULL;
    old_size = 0;
  }
  if (size > old_size && size - old_size > heap->limit - heap->used) return NULL;
  void *moved = NULL;
  if (size == 0) {
    free(block);
  } else {
    moved = block ? realloc(block, size) : malloc(size);
    if (!moved) return NULL;
  }
  heap->used = heap->used - old_size + size;
  heap->live = min_size(heap->live, heap->used);
  return moved;
}

void allocator_install(Allocator *allocator, lua_State *lua, size_t limit) {
  size_t used = (size_t)lua_gc(lua, LUA_GCCOUNT) * 1024 + (size_t)lua_gc(lua, LUA_GCCOUNTB);
  *allocator = (Allocator){.used = used, .live = used, .limit = limit};
  lua_setallocf(lua, reallocate, allocator);
}

bool allocator_set_limit(Allocator *allocator, lua_State *lua, size_t limit) {
  lua_gc(lua, LUA_GCCOLLECT);
  lua_gc(lua, LUA_GCCOLLECT);  // what had a finalizer goes in the second round
  malloc_trim(0);
  if (allocator->used > limit) return false;
  allocator->limit = limit;
  allocator->live = allocator->used;
  return true;
}
