#include "connector/zeromq/parcels.h"

#include <pthread.h>
#include <stdlib.h>

// Memory that one thread takes and another frees is slow to get, so small parcels share a crate. It is small too,
// since one parcel that waits for a slow peer keeps all of it.
enum { CRATE_BYTES = 960 };

typedef struct Crate {
  struct Crate *next;  // while it is unused
  Parcels *owner;
  Generation *generation;
  pthread_t sender;
  size_t size;
  atomic_long due;  // parcels that libzmq still holds; until the crate is closed, minus the number that came back
  char bytes[];
} Crate;

// Freeing it on libzmq's thread would make the sender wait for the allocator's lock, so a usual crate is used again.
static void retire(Crate *crate) {
  Parcels *owner = crate->owner;
  atomic_fetch_sub(&owner->bytes, crate->size);
  if (crate->size != CRATE_BYTES) {
    free(crate);
    return;
  }
  crate->next = atomic_load(&owner->returned);
  while (!atomic_compare_exchange_weak(&owner->returned, &crate->next, crate)) continue;
}

// NULL if there is none.
static Crate *take_unused(Parcels *parcels) {
  Crate *crate = parcels->spare ? parcels->spare : atomic_exchange(&parcels->returned, NULL);
  if (crate) parcels->spare = crate->next;
  return crate;
}

void parcels_free_unused(Parcels *parcels) {
  for (Crate *crate = NULL; (crate = take_unused(parcels));) free(crate);
}

static void add_due(Crate *crate, long parcels) {
  if (atomic_fetch_add(&crate->due, parcels) + parcels == 0) retire(crate);
}

static void take_back(void *parcel, void *hint) {
  Crate *crate = hint;
  Generation *generation = crate->generation;
  if (pthread_equal(crate->sender, pthread_self())) crate->owner->dropped = parcel;
  add_due(crate, -1);
  backlog_settle(generation);
}

void parcels_close(Parcels *parcels) {
  if (parcels->crate) add_due(parcels->crate, (long)parcels->crate_parcels);
  parcels->crate = NULL;
  parcels->crate_used = parcels->crate_parcels = 0;
}

static Crate *crate_for(Parcels *parcels, size_t size) {
  Crate *crate = parcels->crate;
  Generation *generation = backlog_young(&parcels->backlog);
  if (crate && size <= crate->size - parcels->crate_used && crate->generation == generation &&
      pthread_equal(crate->sender, pthread_self())) {
    return crate;
  }
  parcels_close(parcels);
  size = size > CRATE_BYTES / 4 ? size : CRATE_BYTES;
  crate = size == CRATE_BYTES ? take_unused(parcels) : NULL;
  crate = parcels->crate = crate ? crate : malloc(sizeof *crate + size);
  if (!crate) return NULL;
  *crate = (Crate){.owner = parcels, .generation = generation, .sender = pthread_self(), .size = size};
  atomic_fetch_add(&parcels->bytes, size);
  return crate;
}

const void *parcels_pack(Parcels *parcels, zmq_msg_t *message, const Bytes *parts, size_t part_count) {
  size_t size = 0;
  for (size_t i = 0; i < part_count; i++) size += parts[i].size;
  size_t room = max_size(size, 1);  // so that no two have the same address
  Crate *crate = crate_for(parcels, room);
  if (!crate) return NULL;
  Buffer parcel = {.data = crate->bytes + parcels->crate_used, .capacity = size};
  if (zmq.msg_init_data(message, parcel.data, size, take_back, crate) != 0) return NULL;
  for (size_t i = 0; i < part_count; i++) buffer_append(&parcel, parts[i]);
  generation_add(crate->generation);
  parcels->crate_used += room;
  parcels->crate_parcels++;
  parcels->dropped = NULL;
  if (parcels->crate_used == crate->size) parcels_close(parcels);
  return parcel.data;
}
