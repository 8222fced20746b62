// --metrics: a run's figures as Prometheus text over HTTP.
//
// The pipeline copies its figures into a sheet, and the server's thread reads only that. So no client can hold the
// pipeline up, and a pipeline that waits for a peer still answers.
// Legal order: open, then show, publish and freeze at will, close; all on the pipeline's thread. Each ignores a NULL
// Metrics.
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

// The figures that are not the engine's.
typedef struct RunFigures {
  uint64_t lua_bytes;
  uint64_t journal_bytes, journal_limit;  // the limit is 0 without a journal
  int64_t checkpoint_at;  // when the last was written or loaded, on the steady clock; 0 if there is none
  bool is_waiting;
} RunFigures;

// From now on the figures are this engine's. Its state must be loaded already, or its counters would be seen to fall.
// It must last until `metrics_freeze` or `metrics_close`.
void metrics_show(Metrics *metrics, const Engine *engine, uint64_t memory, RunFigures run);

// Brings the figures up to date. Call it before every wait; it allocates nothing.
void metrics_publish(Metrics *metrics, RunFigures run);

// Lets go of the engine. Until the next `metrics_show`, clients get the page as it is now.
void metrics_freeze(Metrics *metrics);

void metrics_close(Metrics *metrics);

#endif
