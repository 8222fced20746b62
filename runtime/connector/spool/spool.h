// A spool: a queue on disk in front of another outlet, whose peer may be slow or away.
#ifndef WEIR_CONNECTOR_SPOOL_SPOOL_H
#define WEIR_CONNECTOR_SPOOL_SPOOL_H

#include "connector/connector.h"

// The plan is that of lua/weir/spool.lua. `inner` has a backlog, and is opened and closed with the spool.
Outlet *spool_wrap(const ConnectorSetup *setup, Outlet *inner);

// Stores the messages that are only in memory, so that the next `sync` covers all that were sent.
bool spool_store(Outlet *outlet, Fault *fault);

// With `takes_all`, a spool that normally keeps only what its inner outlet has taken queues every message that fits,
// even with no peer. A replay uses that, as its messages were taken once before. So does a stop, if no replay could
// make the waiting messages again.
void spool_take_all(Outlet *outlet, bool takes_all);

// What the peer has not confirmed yet.
uint64_t spool_messages(const Outlet *outlet);
uint64_t spool_bytes(const Outlet *outlet);

#endif
