// A spool: a queue on disk in front of another outlet, whose peer may be slow or away.
#ifndef WEIR_CONNECTOR_SPOOL_SPOOL_H
#define WEIR_CONNECTOR_SPOOL_SPOOL_H

#include "connector/connector.h"

// The plan is that of lua/weir/spool.lua. `inner` has a backlog, and is opened and closed with the spool.
Outlet *spool_wrap(const ConnectorSetup *setup, Outlet *inner);

// Stores the messages that are only in memory, so that the next `sync` covers all that were sent.
void spool_store(Outlet *outlet);

// During a replay it takes all that fits, whether or not its peer is there: those messages were taken once before.
void spool_set_replaying(Outlet *outlet, bool is_replaying);

// What the peer has not confirmed yet.
uint64_t spool_messages(const Outlet *outlet);
uint64_t spool_bytes(const Outlet *outlet);

// An entry of its log: the topic's size plus one as a varint, or 0 for no topic; then the topic, and the payload.
struct Log;
bool spool_append(struct Log *log, Bytes topic, Bytes payload);

#endif
