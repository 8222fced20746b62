// Sends to ZeroMQ: PUB and PUSH.
#include <errno.h>

#include "base/clock.h"
#include "connector/catalog.h"
#include "connector/zeromq/library.h"
#include "connector/zeromq/link.h"
#include "connector/zeromq/parcels.h"

// How long after opening a first send waits for a peer that is already there: one that connects tries every 200 ms.
#define JOIN_PATIENCE (300 * MILLISECOND)

// How long a full subscriber holds the others back, where the sources cannot wait.
#define OVERRUN_PATIENCE (250 * MILLISECOND)
// Nothing wakes the loop when libzmq lets go of a message, so while MOST_BYTES are queued it polls this often.
#define BYTES_RETRY (10 * MILLISECOND)

enum {
  MOST_BYTES = 64 << 20,
  LINGER_MS = 1000,
  SENDS_PER_TENDING = 4096,  // subscriptions must be read also when the loop never sleeps
};

typedef struct ZeromqOutlet {
  Outlet outlet;
  ConnectorSetup setup;
  Link link;
  Parcels parcels;
  bool is_publisher;
  bool needs_subscriber;  // a spool keeps what nobody would hear
  bool needs_handshake;   // libzmq would queue for a peer that it has never met, and drop it all if that refuses
  bool may_overrun, awaits_bytes;
  int64_t full_since;  // TIME_MAX unless a subscriber was full at the last send
  Bytes separator;     // no data: the topic is a frame of its own
  int64_t join_deadline;
  size_t sends, sends_when_watched;
  size_t subscriptions, subscribers_wanted, subscriber_count;
  int *subscribers;  // their descriptors, until enough have come
} ZeromqOutlet;

static bool open_socket(Outlet *outlet, bool is_resuming, Fault *fault) {
  ZeromqOutlet *self = (ZeromqOutlet *)outlet;
  Link *link = &self->link;
  bool binds = plan_flag(self->setup.plan, "binds");
  // Only a lone connecting PUSH keeps its queue while its peer is away. A spool sends all that again, and in order.
  bool is_spooled = plan_flag(self->setup.plan, "is_spooled");
  self->needs_handshake = !self->is_publisher && !binds && link->endpoint_count == 1 && !is_spooled;
  link->monitor.is_sending = true;
  if (!self->is_publisher && is_spooled) link->monitor.backlog = &self->parcels.backlog;
  if (is_spooled) self->parcels.backlog = (Backlog){.have_arrived = monitor_have_arrived, .context = &link->monitor};
  if (!(self->is_publisher && binds)) self->join_deadline = clock_steady() + JOIN_PATIENCE;
  return link_create(link, self->is_publisher ? ZMQ_XPUB : ZMQ_PUSH, fault) &&
         link_set(link, ZMQ_SNDHWM, (int)plan_size(self->setup.plan, "hwm"), fault) &&
         link_set(link, ZMQ_TCP_MAXRT, MONITOR_DEAD_LINK_MS, fault) &&
         link_set(link, ZMQ_IMMEDIATE, !self->needs_handshake, fault) &&
         (!self->is_publisher || (link_set(link, ZMQ_XPUB_NODROP, 1, fault) &&
                                  link_set(link, ZMQ_XPUB_VERBOSER, self->subscribers_wanted > 1, fault))) &&
         link_attach(link, fault);
}

// A subscriber sends one message for each topic: a byte that is 1 when it subscribes, or 0 when it leaves.
static void note_subscription(ZeromqOutlet *self, zmq_msg_t *message) {
  int action = zmq.msg_size(message) > 0 ? *(const unsigned char *)zmq.msg_data(message) : -1;
  if (action == 0 && self->subscriptions > 0) self->subscriptions--;
  if (action != 1) return;
  self->subscriptions++;
  int descriptor = zmq.msg_get(message, ZMQ_SRCFD);
  for (size_t i = 0; i < self->subscriber_count; i++) {
    if (self->subscribers[i] == descriptor) return;
  }
  if (self->subscriber_count < self->subscribers_wanted) self->subscribers[self->subscriber_count++] = descriptor;
}

// Lets the socket catch up with its connections. Returns whether it has a peer that takes messages.
static bool tend(ZeromqOutlet *self) {
  link_tend(&self->link);
  if (!self->is_publisher) {
    int events = 0;
    zmq.getsockopt(self->link.socket, ZMQ_EVENTS, &events, &(size_t){sizeof events});
    return self->needs_handshake ? atomic_load(&self->link.monitor.is_established) : events & ZMQ_POLLOUT;
  }
  zmq_msg_t message;
  zmq.msg_init(&message);
  while (zmq.msg_recv(&message, self->link.socket, ZMQ_DONTWAIT) >= 0) note_subscription(self, &message);
  zmq.msg_close(&message);
  return self->subscriptions > 0;
}

// Each of the first `leading` parts is a frame, and the rest together are the last.
typedef struct Outgoing {
  const Bytes *parts;
  size_t leading, count;
} Outgoing;

static bool hand_over(void *socket, const Outgoing *outgoing, zmq_msg_t *last) {
  for (const Bytes *frame = outgoing->parts; frame < outgoing->parts + outgoing->leading; frame++) {
    while (zmq.send(socket, frame->data, frame->size, ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0) {
      if (errno != EINTR) return false;
    }
  }
  while (zmq.msg_send(last, socket, ZMQ_DONTWAIT) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

// One stuck subscriber could pin MOST_BYTES for ever, so a publisher that may overrun is limited only by its high-water
// mark.
static bool has_too_many_bytes(ZeromqOutlet *self) {
  return !self->may_overrun && atomic_load_explicit(&self->parcels.bytes, memory_order_relaxed) > MOST_BYTES;
}

static Delivery try_send(ZeromqOutlet *self, const Outgoing *outgoing) {
  self->awaits_bytes = has_too_many_bytes(self);
  if (self->awaits_bytes) return DELIVERY_FULL;
  if (self->subscriber_count < self->subscribers_wanted) return DELIVERY_FULL;
  if (self->needs_subscriber && self->subscriptions == 0) return DELIVERY_FULL;
  if (self->needs_handshake && !atomic_load(&self->link.monitor.is_established)) return DELIVERY_FULL;
  zmq_msg_t last;
  const void *parcel =
      parcels_pack(&self->parcels, &last, outgoing->parts + outgoing->leading, outgoing->count - outgoing->leading);
  if (!parcel) return DELIVERY_FAILED;
  if (!hand_over(self->link.socket, outgoing, &last)) {
    Delivery delivery = errno == EAGAIN ? DELIVERY_FULL : DELIVERY_FAILED;
    zmq.msg_close(&last);
    return delivery;
  }
  if (self->parcels.dropped != parcel) return DELIVERY_SENT;
  return self->is_publisher ? DELIVERY_UNHEARD : DELIVERY_FULL;
}

// After OVERRUN_PATIENCE, sends once with dropping allowed. libzmq then skips each subscriber that was full, in all
// sends and in its test for a full socket, until that subscriber has caught up.
static Delivery overrun(ZeromqOutlet *self, const Outgoing *outgoing, Fault *fault) {
  if (self->full_since == TIME_MAX) self->full_since = clock_steady();
  if (clock_steady() < self->full_since + OVERRUN_PATIENCE) return DELIVERY_FULL;
  if (!link_set(&self->link, ZMQ_XPUB_NODROP, 0, fault)) return DELIVERY_FAILED;
  Delivery delivery = try_send(self, outgoing);
  if (!link_set(&self->link, ZMQ_XPUB_NODROP, 1, fault)) return DELIVERY_FAILED;
  return delivery_is_taken(delivery) ? DELIVERY_OVERRUN : delivery;
}

static Delivery send_outgoing(ZeromqOutlet *self, const Outgoing *outgoing, Fault *fault) {
  if (self->sends++ % SENDS_PER_TENDING == 0) {
    while (!tend(self) && nap_before(self->join_deadline)) continue;
  }
  Delivery delivery = try_send(self, outgoing);
  if (delivery == DELIVERY_FULL || (delivery == DELIVERY_UNHEARD && self->needs_subscriber)) {
    // A send looks at the socket's commands only now and then, and one of them may bring room.
    tend(self);
    delivery = try_send(self, outgoing);
  }
  if (delivery == DELIVERY_FULL && self->may_overrun && self->subscriber_count == self->subscribers_wanted) {
    delivery = overrun(self, outgoing, fault);
  }
  if (delivery != DELIVERY_FULL) self->full_since = TIME_MAX;
  if (delivery == DELIVERY_FAILED) fault_from_errno(fault, "send to", self->link.endpoints[0].text.data);
  return delivery;
}

static Delivery send_frames(Outlet *outlet, const Bytes *frames, size_t frame_count, Fault *fault) {
  return send_outgoing((ZeromqOutlet *)outlet, &(Outgoing){frames, frame_count - 1, frame_count}, fault);
}

static Delivery send_message(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  ZeromqOutlet *self = (ZeromqOutlet *)outlet;
  if (!topic.data) return send_frames(outlet, &payload, 1, fault);
  if (!self->separator.data) return send_frames(outlet, (Bytes[]){topic, payload}, 2, fault);
  return send_outgoing(self, &(Outgoing){(Bytes[]){topic, self->separator, payload}, 0, 3}, fault);
}

static void watch_socket(Outlet *outlet, Watch *watch, bool is_blocked) {
  ZeromqOutlet *self = (ZeromqOutlet *)outlet;
  // Tending while blocked could take the very command that should wake the loop. After a send it can be put off, as
  // it costs system calls: a command that waits wakes the loop at once, for a turn that sends nothing.
  if (!is_blocked && self->sends == self->sends_when_watched) tend(self);
  if (!is_blocked) parcels_free_unused(&self->parcels);
  self->sends_when_watched = self->sends;
  link_watch(&self->link, watch);
  if (is_blocked) watch_until(watch, time_add(self->full_since, OVERRUN_PATIENCE));
  if (is_blocked && self->awaits_bytes) watch_until(watch, clock_steady() + BYTES_RETRY);
}

static Contact contact(Outlet *outlet) { return link_contact(&((ZeromqOutlet *)outlet)->link); }

// What libzmq has written is not safe yet: a receiver on ipc:// with a full queue drops it once the sender closes, and
// libzmq's last batch may be waiting behind it. That batch follows as soon as there is room, hence the second look.
static uint64_t drain_socket(Outlet *outlet, int64_t deadline) {
  ZeromqOutlet *self = (ZeromqOutlet *)outlet;
  for (int clean_looks = 0;;) {
    tend(self);
    size_t queued = backlog_count(&self->parcels.backlog);
    if (queued == 0 && monitor_has_unsent_bytes(&self->link.monitor)) queued = 1;
    clean_looks = queued ? 0 : clean_looks + 1;
    if (clean_looks == 2 || !nap_before(deadline)) return queued;
  }
}

static void close_socket(Outlet *outlet) {
  ZeromqOutlet *self = (ZeromqOutlet *)outlet;
  if (self->link.socket && backlog_count(&self->parcels.backlog) == 0)
    link_set(&self->link, ZMQ_LINGER, LINGER_MS, &(Fault){0});
  link_close(&self->link);
  parcels_close(&self->parcels);
  // Parcels point here, and libzmq frees the last of them in the background.
  backlog_drain(outlet, TIME_MAX);
  parcels_free_unused(&self->parcels);
}

Outlet *zeromq_outlet_create(const ConnectorSetup *setup) {
  ZeromqOutlet *self = ARENA_NEW(setup->arena, ZeromqOutlet);
  self->outlet = (Outlet){.open = open_socket,
                          .send = send_message,
                          .send_frames = send_frames,
                          .watch = watch_socket,
                          .contact = contact,
                          .drain = drain_socket,
                          .close = close_socket,
                          .backlog = &self->parcels.backlog};
  self->setup = setup_keep(setup);
  const Plan *plan = self->setup.plan, *endpoints = plan_get(plan, "endpoints");
  self->link.setup = &self->setup;
  self->link.endpoints = endpoints->items;
  self->link.endpoint_count = endpoints->count;
  self->is_publisher = plan_text_is(plan, "type", "pub");
  self->needs_subscriber =
      self->is_publisher && plan_flag(plan, "is_spooled") && plan_text_is(plan_get(plan, "spool"), "keeps", "all");
  self->may_overrun = plan_flag(plan, "may_overrun");
  self->full_since = TIME_MAX;
  self->separator = plan_get(plan, "separator")->text;
  self->subscribers_wanted = plan_size(plan, "subscribers");
  self->subscribers = ARENA_ARRAY(setup->arena, int, self->subscribers_wanted);
  return &self->outlet;
}
