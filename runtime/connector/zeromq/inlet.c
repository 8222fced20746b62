// Receives from ZeroMQ: SUB and PULL.
//
// While messages keep coming, they are taken from libzmq and freed a run at a time. Another core has written them, and
// in a tight loop the waits for its cache overlap.
#include <errno.h>
#include <zmq.h>

#include "connector/catalog.h"
#include "connector/zeromq/ipc.h"
#include "connector/zeromq/link.h"

enum {
  // A run ends with the message that reaches either. It comes from one link, and the next from the next.
  RUN_FRAMES = 128,
  RUN_BYTES = 32 * 1024,
  // A failed receive costs system calls, and a run that ends in one is followed by another. So runs grow only by a
  // frame for this many that came without a pause.
  FRAMES_PER_GROWTH = 8,
  // libzmq's own size limit closes the connection, and loses what was behind the frame. It is therefore set this far
  // above weir's, to guard memory alone.
  CEILING_MARGIN = 32 << 20,
};

typedef struct Received {
  size_t first_frame;
  uint64_t frame_count, bytes;  // of all its frames, though at most MESSAGE_MAX_FRAMES are kept
} Received;

typedef struct ZeromqInlet {
  Inlet inlet;
  ConnectorSetup setup;
  // One for all bound endpoints, or one for each that connects: only so can one connection be told from another.
  Link *links;
  size_t link_count, current;
  size_t streak;  // frames since all links were last empty
  Received messages[RUN_FRAMES];
  size_t message_count, handed_out, held;  // the last is of parts
  Bytes frames[RUN_FRAMES + MESSAGE_MAX_FRAMES];
  zmq_msg_t parts[RUN_FRAMES + MESSAGE_MAX_FRAMES];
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
  for (size_t i = 0; i < self->link_count; i++) {
    if (!open_link(self, &self->links[i], fault)) return false;
  }
  return true;
}

static void release_run(ZeromqInlet *self) {
  for (size_t i = 0; i < self->held; i++) zmq_msg_close(&self->parts[i]);
  self->message_count = self->handed_out = self->held = 0;
}

static int receive_part(zmq_msg_t *part, void *socket) {
  int size = zmq_msg_recv(part, socket, ZMQ_DONTWAIT);
  while (size < 0 && errno == EINTR) size = zmq_msg_recv(part, socket, ZMQ_DONTWAIT);
  return size;
}

// A message arrives whole, so after its first frame the rest is there. It is read to its end even if it will be
// refused. Sets errno if there is none.
static inline bool receive_message(ZeromqInlet *self, void *socket, Received *received) {
  *received = (Received){.first_frame = self->held};
  for (bool has_more = true; has_more; received->frame_count++) {
    if (received->frame_count >= MESSAGE_MAX_FRAMES) zmq_msg_close(&self->parts[--self->held]);
    zmq_msg_t *part = &self->parts[self->held];
    zmq_msg_init(part);
    int size = receive_part(part, socket);
    if (size < 0) return false;
    self->frames[self->held++] = (Bytes){zmq_msg_data(part), (size_t)size};
    received->bytes += (uint64_t)size;
    has_more = zmq_msg_more(part);
  }
  return true;
}

// Returns whether it got any message.
static bool receive_run(ZeromqInlet *self, Link *link) {
  size_t wanted = min_size(1 + self->streak / FRAMES_PER_GROWTH, RUN_FRAMES);
  for (uint64_t bytes = 0; self->held < wanted && bytes < RUN_BYTES; self->message_count++) {
    if (!receive_message(self, link->socket, &self->messages[self->message_count])) break;
    bytes += self->messages[self->message_count].bytes;
  }
  self->streak = min_size(self->streak + self->held, (size_t)RUN_FRAMES * FRAMES_PER_GROWTH);
  return self->message_count;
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

__attribute__((noinline)) static Receipt begin_run(ZeromqInlet *self, Fault *fault) {
  release_run(self);
  for (size_t asked = 0; asked < self->link_count; asked++) {
    Link *link = &self->links[self->current];
    self->current = self->current + 1 == self->link_count ? 0 : self->current + 1;
    if (receive_run(self, link)) return RECEIPT_DATA;
    Receipt receipt = explain_silence(self, link, fault);
    if (receipt != RECEIPT_NOTHING) return receipt;
  }
  self->streak = 0;
  return RECEIPT_NOTHING;
}

static Receipt receive(Inlet *inlet, size_t lane, Message *message, Fault *fault) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  Receipt receipt = self->handed_out < self->message_count ? RECEIPT_DATA : begin_run(self, fault);
  if (receipt != RECEIPT_DATA) return receipt;
  const Received *next = &self->messages[self->handed_out++];
  if (next->bytes > self->setup.message_limit) return refuse_oversize(fault, next->bytes, self->setup.message_limit);
  if (next->frame_count > MESSAGE_MAX_FRAMES) {
    fault_set(fault, REASON_MALFORMED, "a message has more than %d frames", MESSAGE_MAX_FRAMES);
    return RECEIPT_REFUSED;
  }
  *message = (Message){.frames = self->frames + next->first_frame, .frame_count = (size_t)next->frame_count};
  return RECEIPT_DATA;
}

static void watch_sockets(Inlet *inlet, Watch *watch) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  for (size_t i = 0; i < self->link_count; i++) link_watch(&self->links[i], watch);
}

static void close_sockets(Inlet *inlet) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  release_run(self);
  for (size_t i = 0; i < self->link_count; i++) link_close(&self->links[i]);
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
