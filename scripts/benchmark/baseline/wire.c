// Bare libzmq. Receivers bind, and senders connect.
//   wire push|pub ENDPOINT FILE       sends each tick as a message
//   wire pull|sub ENDPOINT COUNT      receives that many, and does nothing with them
//   wire forward ENDPOINT ENDPOINT    passes messages from the first to the second, until it is killed
#include "sockets.h"

static void send_ticks(void *context, int type, const char *endpoint, Ticks ticks) {
  void *socket = socket_open(context, type, zmq_connect, endpoint);
  if (type == ZMQ_XPUB) zmq_recv(socket, NULL, 0, 0);  // the subscription
  for (const uint8_t *tick = ticks.start; tick < ticks.end; tick += tick_size(tick)) {
    zmq_send(socket, tick, tick_size(tick), 0);
  }
  zmq_close(socket);
}

static void receive(void *context, int type, const char *endpoint, long count) {
  void *socket = socket_open(context, type, zmq_bind, endpoint);
  zmq_msg_t message;
  zmq_msg_init(&message);
  while (count-- > 0) zmq_msg_recv(&message, socket, 0);
  zmq_close(socket);
}

static void forward(void *context, const char *from, const char *to) {
  void *in = socket_open(context, ZMQ_PULL, zmq_bind, from), *out = socket_open(context, ZMQ_PUSH, zmq_connect, to);
  zmq_msg_t message;
  zmq_msg_init(&message);
  while (zmq_msg_recv(&message, in, 0) >= 0) zmq_msg_send(&message, out, 0);
}

int main(int argc, char **argv) {
  if (argc != 4) errx(2, "usage: wire ROLE ENDPOINT FILE|COUNT|ENDPOINT");
  void *context = zmq_ctx_new();
  const char *role = argv[1];
  if (is(role, "forward")) {
    forward(context, argv[2], argv[3]);
  } else if (is(role, "push") || is(role, "pub")) {
    send_ticks(context, is(role, "push") ? ZMQ_PUSH : ZMQ_XPUB, argv[2], ticks_map(argv[3]));
  } else {
    receive(context, is(role, "pull") ? ZMQ_PULL : ZMQ_SUB, argv[2], number(argv[3]));
  }
  return zmq_ctx_term(context);
}
