// Small things that several connectors need.
#ifndef WEIR_CONNECTOR_SUPPORT_H
#define WEIR_CONNECTOR_SUPPORT_H

#include <pthread.h>

#include "connector/connector.h"

// A copy of `setup`, and of its plan, that lives as long as the connector.
ConnectorSetup setup_keep(const ConnectorSetup *setup);

// Sets the fault to "cannot VERB NAME: " and the text of errno. Always false.
bool fault_from_errno(Fault *fault, const char *verb, const char *name);

// Refuses a message of `size` bytes, naming the limit that would admit it.
Receipt refuse_oversize(Fault *fault, uint64_t size, size_t limit);

// Sleeps for a moment, unless `deadline` on the steady clock has passed. Returns whether it slept.
bool nap_before(int64_t deadline);

// Starts a thread that takes no signals, so that they reach the loop. Sets errno if it fails.
bool thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

// Lets another thread wake the loop, which sleeps on `descriptor`. All zeros is a closed bell.
typedef struct Bell {
  int descriptor;
  bool is_open;
} Bell;

bool bell_open(Bell *bell);
void bell_ring(const Bell *bell);
void bell_hush(const Bell *bell);
void bell_close(Bell *bell);

#endif
