// A ZeroMQ context, with the gate that checks its CURVE clients. All zeros has not started.
#ifndef WEIR_CONNECTOR_ZEROMQ_CONTEXT_H
#define WEIR_CONNECTOR_ZEROMQ_CONTEXT_H

#include "connector/zeromq/gate.h"

typedef struct ZeromqContext {
  void *handle;
  uint64_t sockets_made;
  Gate gate;
} ZeromqContext;

// Does nothing if it has started.
bool zeromq_start(ZeromqContext *context, Fault *fault);

// Follows the closing of all its sockets.
void zeromq_end(ZeromqContext *context);

#endif
