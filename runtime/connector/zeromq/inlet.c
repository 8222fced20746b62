// Receives from ZeroMQ: SUB and PULL.
#include <errno.h>
#include <zmq.h>

#include "connector/catalog.h"
#include "connector/zeromq/ipc.h"
#include "connector/zeromq/link.h"

enum {
  // A failed receive costs a system call, so one link gives this many messages before the next is asked.
  TURN_MESSAGES = 64,
  // libzmq's own size limit closes the connection, and loses what was behind the frame. It is therefore set this far
  // above weir's, to guard memory alone.
  CEILING_MARGIN = 32 << 20,
};

typedef struct ZeromqInlet {
  Inlet inlet;
  ConnectorSetup setup;
  // One for all bound endpoints, or one for each that connects: only so can one connection be told from another.
  Link *links;
  size_t link_count, current, turn_left;
  bool is_open;
  size_t held;  // the parts that hold the last message
  Bytes frames[MESSAGE_MAX_FRAMES];
  zmq_msg_t parts[MESSAGE_MAX_FRAMES];
} ZeromqInlet;

static int64_t ceiling_of(const ZeromqInlet *self) { return (int64_t)self->setup.message_limit + CEILING_MARGIN; }

static bool open_link(ZeromqInlet *self, Link *link, Fault *fault) {
  const Plan *plan = self->setup.plan;
  bool is_subscriber = plan_text_is(plan, "type", "sub");
  int64_t ceiling = ceiling_of(self);
  // Subscriptions count against the sending mark, and those past it would be dropped on each reconnection.
  bool is_ready = link_create(link, is_subscriber ? ZMQ_SUB : ZMQ_PULL, fault) &&
                  link_set(link, ZMQ_RCVHWM, (int)plan_size(plan, "hwm"), fault) &&
                  link_set(link, ZMQ_SNDHWM, 0, fault) &&
                  link_set_bytes(link, ZMQ_MAXMSGSIZE, (Bytes){(const char *)&ceiling, sizeof ceiling}, fault);
  const Plan *subscriptions = plan_get(plan, "subscriptions");
  for (size_t i = 0; is_ready && is_subscriber && i < subscriptions->count; i++) {
    is_ready = link_set_bytes(link, ZMQ_SUBSCRIBE, subscriptions->items[i].text, fault);
  }
  return is_ready && link_attach(link, fault);
}

static bool open_sockets(Inlet *inlet, Fault *fault) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  for (size_t i = 0; i < MESSAGE_MAX_FRAMES; i++) zmq_msg_init(&self->parts[i]);
  self->is_open = true;
  for (size_t i = 0; i < self->link_count; i++) {
    if (!open_link(self, &self->links[i], fault)) return false;
  }
  return true;
}

static void release_parts(ZeromqInlet *self, size_t kept) {
  for (; self->held > kept; self->held--) {
    zmq_msg_close(&self->parts[self->held - 1]);
    zmq_msg_init(&self->parts[self->held - 1]);
  }
}

static int receive_part(zmq_msg_t *part, void *socket) {
  int size = zmq_msg_recv(part, socket, ZMQ_DONTWAIT);
  while (size < 0 && errno == EINTR) size = zmq_msg_recv(part, socket, ZMQ_DONTWAIT);
  return size;
}

// A message arrives whole, so the rest is there. It is read to its end even if it is refused.
static Receipt receive_rest(ZeromqInlet *self, void *socket, Message *message, Fault *fault) {
  uint64_t count = 1, bytes = self->frames[0].size;
  for (zmq_msg_t *part = self->parts; zmq_msg_more(part); count++) {
    if (self->held < MESSAGE_MAX_FRAMES) part = &self->parts[self->held++];
    int size = receive_part(part, socket);
    if (size < 0) {
      fault_from_errno(fault, "receive from", "ZeroMQ");
      return RECEIPT_FAILED;
    }
    self->frames[self->held - 1] = (Bytes){zmq_msg_data(part), (size_t)size};
    bytes += (uint64_t)size;
  }
  message->frame_count = self->held;
  if (bytes > self->setup.message_limit) return refuse_oversize(fault, bytes, self->setup.message_limit);
  if (count <= MESSAGE_MAX_FRAMES) return RECEIPT_DATA;
  fault_set(fault, REASON_MALFORMED, "a message has more than %d frames", MESSAGE_MAX_FRAMES);
  return RECEIPT_REFUSED;
}

static Receipt take_message(ZeromqInlet *self, void *socket, size_t size, Message *message, Fault *fault) {
  self->held = 1;
  self->frames[0] = (Bytes){zmq_msg_data(self->parts), size};
  *message = (Message){.frames = self->frames, .frame_count = 1};
  if (!zmq_msg_more(self->parts) && size <= self->setup.message_limit) return RECEIPT_DATA;
  return receive_rest(self, socket, message, fault);
}

// The link is empty, so connecting anew loses nothing.
static Receipt explain_silence(ZeromqInlet *self, Link *link, Fault *fault) {
  if (errno != EAGAIN) {
    fault_from_errno(fault, "receive from", "ZeroMQ");
    return RECEIPT_FAILED;
  }
  unsigned news = link_tend(link);
  const char *endpoint = link->endpoints[0].text.data;
  if (!(news & (NEWS_BAD_FRAME | NEWS_CUT_SHORT))) return RECEIPT_NOTHING;
  SizeText ceiling = size_text((uint64_t)ceiling_of(self));
  if (news & NEWS_BAD_FRAME) {
    fault_set(
        fault, REASON_MALFORMED,
        "%s sent a frame that is broken or larger than %s, and was connected anew; raise `message` in weir.limits",
        endpoint, ceiling.text);
  } else {
    fault_set(fault, REASON_MALFORMED,
              "a connection on %s ended with messages unread: its sender %s, or sent a frame that is broken or larger "
              "than %s",
              endpoint,
              ipc_path_of(endpoint) ? "closed while the queue was full (use tcp://, or raise `hwm`)" : "broke off",
              ceiling.text);
  }
  return RECEIPT_REFUSED;
}

static void next_turn(ZeromqInlet *self) {
  self->current = self->current + 1 == self->link_count ? 0 : self->current + 1;
  self->turn_left = TURN_MESSAGES;
}

static Receipt receive(Inlet *inlet, size_t lane, Message *message, Fault *fault) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  release_parts(self, 1);
  if (self->turn_left-- == 0) next_turn(self);
  for (size_t asked = 0; asked < self->link_count; asked++, next_turn(self)) {
    Link *link = &self->links[self->current];
    int size = receive_part(self->parts, link->socket);
    if (size >= 0) return take_message(self, link->socket, (size_t)size, message, fault);
    Receipt receipt = explain_silence(self, link, fault);
    if (receipt != RECEIPT_NOTHING) return receipt;
  }
  return RECEIPT_NOTHING;
}

static void watch_sockets(Inlet *inlet, Watch *watch) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  for (size_t i = 0; i < self->link_count; i++) link_watch(&self->links[i], watch);
}

static void close_sockets(Inlet *inlet) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  if (self->is_open) release_parts(self, 0);
  for (size_t i = 0; i < self->link_count; i++) link_close(&self->links[i]);
  self->is_open = false;
}

Inlet *zeromq_inlet_create(const ConnectorSetup *setup) {
  ZeromqInlet *self = ARENA_NEW(setup->arena, ZeromqInlet);
  self->inlet = (Inlet){.open = open_sockets, .receive = receive, .watch = watch_sockets, .close = close_sockets};
  self->setup = setup_keep(setup);
  const Plan *endpoints = plan_get(self->setup.plan, "endpoints");
  self->link_count = plan_flag(setup->plan, "binds") ? 1 : endpoints->count;
  self->links = ARENA_ARRAY(setup->arena, Link, self->link_count);
  for (size_t i = 0; i < self->link_count; i++) {
    self->links[i].setup = &self->setup;
    self->links[i].endpoints = &endpoints->items[i];
    self->links[i].endpoint_count = endpoints->count / self->link_count;
  }
  return &self->inlet;
}
