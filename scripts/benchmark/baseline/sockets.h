#ifndef WEIR_BASELINE_SOCKETS_H
#define WEIR_BASELINE_SOCKETS_H

#include <zmq.h>

#include "ticks.h"

// The benchmark's scripts give weir the same mark.
enum { HIGH_WATER_MARK = 10000 };

// `attach` is zmq_bind or zmq_connect. No socket drops a message.
static inline void *socket_open(void *context, int type, int (*attach)(void *, const char *), const char *endpoint) {
  void *socket = zmq_socket(context, type);
  zmq_setsockopt(socket, ZMQ_SNDHWM, &(int){HIGH_WATER_MARK}, sizeof(int));
  zmq_setsockopt(socket, ZMQ_RCVHWM, &(int){HIGH_WATER_MARK}, sizeof(int));
  if (type == ZMQ_SUB) zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0);
  if (type == ZMQ_XPUB) zmq_setsockopt(socket, ZMQ_XPUB_NODROP, &(int){1}, sizeof(int));
  if (attach(socket, endpoint) != 0) errx(1, "%s: %s", endpoint, zmq_strerror(zmq_errno()));
  return socket;
}

#endif
