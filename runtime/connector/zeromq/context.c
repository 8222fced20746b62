#include "connector/zeromq/context.h"

#include <errno.h>

#include "connector/zeromq/library.h"

enum {
  // ZMQ_ZERO_COPY_RECV, which zmq.h names only in draft builds although every build obeys it. While it is on, each
  // queued frame pins a whole read buffer: 1000 small messages can hold 18 MB.
  OPTION_ZERO_COPY_RECEIVE = 10,
  MOST_SOCKETS = 4096,  // each link takes three
};

bool zeromq_start(ZeromqContext *context, Fault *fault) {
  if (context->handle) return true;
  if (!zeromq_load(fault)) return false;
  context->handle = zmq.ctx_new();
  if (context->handle && zmq.ctx_set(context->handle, OPTION_ZERO_COPY_RECEIVE, 0) == 0 &&
      zmq.ctx_set(context->handle, ZMQ_MAX_SOCKETS, MOST_SOCKETS) == 0) {
    return true;
  }
  fault_from_errno(fault, "start", "ZeroMQ");
  zeromq_end(context);
  return false;
}

void zeromq_end(ZeromqContext *context) {
  if (!context->handle) return;
  zmq.ctx_shutdown(context->handle);
  gate_close(&context->gate);
  while (zmq.ctx_term(context->handle) != 0 && errno == EINTR) continue;
  context->handle = NULL;
}
