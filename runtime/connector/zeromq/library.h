// libzmq's functions. The library brings a dozen others with it, so it is loaded only by a run that uses it.
#ifndef WEIR_CONNECTOR_ZEROMQ_LIBRARY_H
#define WEIR_CONNECTOR_ZEROMQ_LIBRARY_H

#include <zmq.h>

#include "base/fault.h"

// clang-format off
#define ZMQ_FUNCTIONS(F) \
  F(ctx_new) F(ctx_set) F(ctx_shutdown) F(ctx_term) F(socket) F(socket_monitor) F(close) F(bind) F(connect) \
  F(disconnect) F(getsockopt) F(setsockopt) F(poll) F(send) F(recv) F(strerror) F(curve_keypair) F(curve_public) \
  F(z85_encode) F(msg_init) F(msg_init_data) F(msg_close) F(msg_data) F(msg_size) F(msg_more) F(msg_get) F(msg_send) \
  F(msg_recv)
// clang-format on

#define ZMQ_POINTER(function) __typeof__(zmq_##function) *function;  // NOLINT(bugprone-macro-parentheses)
typedef struct Zmq {
  ZMQ_FUNCTIONS(ZMQ_POINTER)
} Zmq;

// Usable once `zeromq_load` has succeeded, on any thread.
extern Zmq zmq;

bool zeromq_load(Fault *fault);

#endif
