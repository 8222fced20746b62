// --metrics: a run's figures as Prometheus text over HTTP.
//
// The pipeline copies its figures into a sheet, and the server's thread reads only that. So no client can hold the
// pipeline up, and a pipeline that waits for a peer still answers.
// Legal order: open, then show and publish at will, close; all on the pipeline's thread. Each ignores a NULL Metrics.
#ifndef WEIR_METRICS_METRICS_H
#define WEIR_METRICS_METRICS_H

#include <netdb.h>

#include "engine/engine.h"

typedef struct Metrics Metrics;

// Reads PORT, :PORT, HOST:PORT or [IPV6]:PORT; with no host, that is 127.0.0.1. `freeaddrinfo` frees the result, which
// is NULL on failure.
struct addrinfo *metrics_resolve(const char *address, Fault *fault);

// Starts to listen. NULL on failure.
Metrics *metrics_open(const char *address, Fault *fault);

// From now on the figures are this engine's, which must last until the next call or `metrics_close`.
void metrics_show(Metrics *metrics, const Engine *engine, uint64_t memory);

// Brings the figures up to date. Call it before every wait; it allocates nothing.
void metrics_publish(Metrics *metrics, size_t lua_bytes, bool is_waiting);

// What a run keeps in its state directory.
typedef struct StorageFigures {
  uint64_t journal_bytes, journal_limit;  // the limit is 0 without a journal
  int64_t checkpoint_at;  // when the last was written or loaded, on the steady clock; 0 if there is none
} StorageFigures;

// Brings the storage figures up to date, in a run with a state directory.
void metrics_publish_storage(Metrics *metrics, StorageFigures storage);

void metrics_close(Metrics *metrics);

#endif
