// libzmq says neither how much it still queues nor whether anybody took a message, but it does say when it is done with
// one. Each payload is therefore lent to it as a parcel. The parcels that are not back yet are the queue, and a parcel
// that comes back on the sending thread was dropped.
#ifndef WEIR_CONNECTOR_ZEROMQ_PARCELS_H
#define WEIR_CONNECTOR_ZEROMQ_PARCELS_H

#include "connector/backlog.h"
#include "connector/zeromq/library.h"

// All zeros is ready for use. It must last until its backlog is empty.
typedef struct Parcels {
  Backlog backlog;
  atomic_size_t bytes;               // in all crates
  struct Crate *crate;               // that is being filled
  _Atomic(struct Crate *) returned;  // a list of unused crates, to which any thread adds
  struct Crate *spare;               // a list of those that the sender has taken from `returned`
  size_t crate_used, crate_parcels;
  const void *dropped;  // the last parcel to come back on the sending thread: no connection took it
} Parcels;

// Makes one frame of the parts, and returns its parcel. NULL if there is no memory for it.
const void *parcels_pack(Parcels *parcels, zmq_msg_t *message, const Bytes *parts, size_t part_count);

// Lets go of the memory that is held for parcels to come.
void parcels_close(Parcels *parcels);

// Frees the crates that are kept for use again. Call it when idle, and once more when the backlog is empty for good.
void parcels_free_unused(Parcels *parcels);

#endif
