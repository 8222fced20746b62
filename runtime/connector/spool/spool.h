// A spool: a queue on disk in front of another outlet, whose peer may be slow or away.
#ifndef WEIR_CONNECTOR_SPOOL_SPOOL_H
#define WEIR_CONNECTOR_SPOOL_SPOOL_H

#include "connector/connector.h"

// The plan is that of lua/weir/spool.lua. `inner` has a backlog, and is opened and closed with the spool.
Outlet *spool_wrap(const ConnectorSetup *setup, Outlet *inner);

// Stores the messages that are only in memory, so that the next `sync` covers all that were sent.
bool spool_store(Outlet *outlet, Fault *fault);

// Makes it take all that fits, whether or not its peer is there: in a replay, as those messages were taken once before,
// and at a stop after which no replay can make them.
void spool_take_all(Outlet *outlet, bool takes_all);

// What the peer has not confirmed yet.
uint64_t spool_messages(const Outlet *outlet);
uint64_t spool_bytes(const Outlet *outlet);

#endif
