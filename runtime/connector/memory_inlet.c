// Reads bytes that the script holds: weir.rows and weir.columns.
#include "connector/catalog.h"
#include "connector/support.h"

typedef struct MemoryInlet {
  Inlet inlet;
  Buffer data;
} MemoryInlet;

static bool open_memory(Inlet *inlet, Fault *fault) {
  inlet->position = 0;
  return true;
}

static Receipt read_memory(Inlet *inlet, Buffer *into, Fault *fault) {
  const Buffer *data = &((MemoryInlet *)inlet)->data;
  size_t at = (size_t)inlet->position, size = min_size(data->size - at, into->capacity - into->size);
  if (at == data->size) return RECEIPT_END;
  buffer_append(into, (Bytes){data->data + at, size});
  inlet->position += size;
  return RECEIPT_DATA;
}

static void persist_memory(Inlet *inlet, Archive *archive, size_t unread) {
  const Buffer *data = &((MemoryInlet *)inlet)->data;
  size_t position = archive_count(archive, (size_t)inlet->position - unread, data->size);
  uint64_t found = checksum_of((Bytes){data->data, position}, 0), saved = found;
  archive_u64(archive, &saved);
  if (archive->loading && archive_require(archive, saved == found)) inlet->position = position;
}

static void close_memory(Inlet *inlet) {}

Inlet *memory_inlet_create(const ConnectorSetup *setup) {
  const Plan *chunks = plan_get(setup->plan, "chunks");
  MemoryInlet *self = ARENA_NEW(setup->arena, MemoryInlet);
  self->inlet = (Inlet){.open = open_memory, .read = read_memory, .persist = persist_memory, .close = close_memory};
  for (size_t i = 0; i < chunks->count; i++) self->inlet.size += chunks->items[i].text.size;
  self->data = arena_buffer(setup->arena, self->inlet.size);
  for (size_t i = 0; i < chunks->count; i++) buffer_append(&self->data, chunks->items[i].text);
  return &self->inlet;
}
