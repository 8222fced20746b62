// Receives from ZeroMQ: SUB and PULL.
//
// While messages keep coming, they are taken from libzmq and freed a run at a time. Another core has written them, and
// in a tight loop the cache misses overlap.
#include <errno.h>

#include "connector/catalog.h"
#include "connector/zeromq/ipc.h"
#include "connector/zeromq/library.h"
#include "connector/zeromq/mark.h"

enum {
  // A run ends with the message that reaches either limit. Each run comes from one link, and the links take turns.
  RUN_FRAMES = 128,
  RUN_BYTES = 32 * 1024,
  // A receive that finds nothing costs system calls, and if it ends a run, the next run repeats it. So the run length
  // grows by only one frame for every this many frames that came without a pause.
  FRAMES_PER_GROWTH = 8,
  // libzmq's own size limit closes the connection, and loses what was behind the frame. It is therefore set this far
  // above weir's, to guard memory alone.
  CEILING_MARGIN = 32 << 20,
};

// A relay between weir and a publisher can stay open and forward nothing, which no keepalive shows. So a SUB that has
// been silent opens a second connection. If that hears what the first does not, it takes the first's place.
#define SPARE_AFTER (20 * SECOND)
#define SPARE_LIFE (60 * SECOND)  // a spare can stop receiving too, so it is replaced
#define DEAF_AFTER SECOND

// One socket: for all bound endpoints, or for one that connects. Only so can one connection be told from another.
typedef struct Peer {
  Link *link, *spare;  // `spare` is NULL except for a SUB that connects, and is closed while messages come
  Mark mark;
  bool has_heard;        // since `silent_since` was set
  int64_t silent_since;  // or since the spare was opened
  int64_t spare_heard_at;
} Peer;

typedef struct Received {
  size_t first_frame;
  uint64_t frame_count, bytes;  // of all its frames, though at most MESSAGE_MAX_FRAMES are kept
} Received;

typedef struct ZeromqInlet {
  Inlet inlet;
  ConnectorSetup setup;
  Peer *peers;
  size_t peer_count, current;
  bool adapts_hwm, is_hanging_up;
  size_t streak;  // frames since all links were last empty
  Received messages[RUN_FRAMES];
  size_t message_count, handed_out, held;  // `held` counts `parts`
  Bytes frames[RUN_FRAMES + MESSAGE_MAX_FRAMES];
  zmq_msg_t parts[RUN_FRAMES + MESSAGE_MAX_FRAMES];
} ZeromqInlet;

static int64_t ceiling_of(const ZeromqInlet *self) { return (int64_t)self->setup.message_limit + CEILING_MARGIN; }

static bool open_link(ZeromqInlet *self, const Peer *peer, Link *link, Fault *fault) {
  const Plan *plan = self->setup.plan;
  bool is_subscriber = plan_text_is(plan, "type", "sub");
  int64_t ceiling = ceiling_of(self);
  // Subscriptions count against the sending mark, and those past it would be dropped on each reconnection.
  bool is_ready =
      link_create(link, is_subscriber ? ZMQ_SUB : ZMQ_PULL, fault) &&
      link_set(link, ZMQ_RCVHWM, self->adapts_hwm ? peer->mark.first : (int)plan_size(plan, "hwm"), fault) &&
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
  for (Peer *peer = self->peers; peer < self->peers + self->peer_count; peer++) {
    peer->has_heard = true;
    if (!open_link(self, peer, peer->link, fault)) return false;
  }
  return true;
}

static void release_run(ZeromqInlet *self) {
  for (size_t i = 0; i < self->held; i++) zmq.msg_close(&self->parts[i]);
  self->message_count = self->handed_out = self->held = 0;
}

static int receive_part(zmq_msg_t *part, void *socket) {
  int size = zmq.msg_recv(part, socket, ZMQ_DONTWAIT);
  while (size < 0 && errno == EINTR) size = zmq.msg_recv(part, socket, ZMQ_DONTWAIT);
  return size;
}

// A message arrives whole, so after its first frame the rest is there. It is read to its end even if it will be
// refused. Sets errno if there is none.
static inline bool receive_message(ZeromqInlet *self, void *socket, Received *received) {
  *received = (Received){.first_frame = self->held};
  for (bool has_more = true; has_more; received->frame_count++) {
    if (received->frame_count >= MESSAGE_MAX_FRAMES) zmq.msg_close(&self->parts[--self->held]);
    zmq_msg_t *part = &self->parts[self->held];
    zmq.msg_init(part);
    int size = receive_part(part, socket);
    if (size < 0) return false;
    self->frames[self->held++] = (Bytes){zmq.msg_data(part), (size_t)size};
    received->bytes += (uint64_t)size;
    has_more = zmq.msg_more(part);
  }
  return true;
}

// Returns whether it got any message.
static bool receive_run(ZeromqInlet *self, Peer *peer) {
  size_t wanted = mark_is_looking(&peer->mark) ? 1 : min_size(1 + self->streak / FRAMES_PER_GROWTH, RUN_FRAMES);
  uint64_t largest = 0;
  bool is_empty = false;
  for (uint64_t bytes = 0; self->held < wanted && bytes < RUN_BYTES; self->message_count++) {
    is_empty = !receive_message(self, peer->link->socket, &self->messages[self->message_count]);
    if (is_empty) break;
    bytes += self->messages[self->message_count].bytes;
    largest = max_u64(largest, self->messages[self->message_count].bytes);
  }
  self->streak = min_size(self->streak + self->held, (size_t)RUN_FRAMES * FRAMES_PER_GROWTH);
  if (!self->message_count) return false;
  peer->has_heard = true;
  if (self->adapts_hwm)
    mark_follow(&peer->mark, peer->link, self->message_count, largest, is_empty ? NULL : &self->parts[self->held - 1]);
  return true;
}

static bool has_messages(const Link *link) {
  int events = 0;
  return zmq.getsockopt(link->socket, ZMQ_EVENTS, &events, &(size_t){sizeof events}) == 0 && (events & ZMQ_POLLIN);
}

static int64_t spare_deadline(const Peer *peer) {
  if (!peer->spare) return TIME_MAX;
  if (peer->spare_heard_at) return peer->spare_heard_at + DEAF_AFTER;
  return peer->silent_since + (peer->spare->socket ? SPARE_LIFE : SPARE_AFTER);
}

// The peer's link has just been found empty. Returns whether the spare has taken its place.
static bool tend_spare(ZeromqInlet *self, Peer *peer) {
  int64_t now = clock_steady();
  if (peer->spare->socket && !peer->has_heard) {
    link_tend(peer->spare);
    if (!peer->spare_heard_at && has_messages(peer->spare)) peer->spare_heard_at = now;
  }
  if (!peer->has_heard && now < spare_deadline(peer)) return false;
  bool is_silent = !peer->has_heard, is_deaf = is_silent && peer->spare_heard_at;
  if (is_deaf) {
    console_say(self->setup.console, "the connection to %s had stopped giving messages; a new one has taken its place",
                peer->link->endpoints[0].text.data);
    *peer =
        (Peer){.link = peer->spare, .spare = peer->link, .mark = {.first = peer->mark.first, .now = peer->mark.first}};
  }
  link_close(peer->spare);
  peer->has_heard = false;
  peer->spare_heard_at = 0;
  peer->silent_since = now;
  bool wants_spare = is_silent && !is_deaf && atomic_load(&peer->link->monitor.is_established);
  if (wants_spare && (!open_link(self, peer, peer->spare, &(Fault){0}) || has_messages(peer->spare)))
    link_close(peer->spare);
  return is_deaf;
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

// Call at a stop, when the link has been found empty. Once all peers have left, the socket closes: one could connect
// again while the stop lasts, and write to a socket that nobody reads.
static void let_go(Link *link, bool was_deserted) {
  if (was_deserted) {
    link_close(link);
  } else {
    monitor_hang_up(&link->monitor);
  }
}

__attribute__((noinline)) static Receipt begin_run(ZeromqInlet *self, Fault *fault) {
  release_run(self);
  for (size_t asked = 0; asked < self->peer_count; asked++) {
    Peer *peer = &self->peers[self->current];
    self->current = self->current + 1 == self->peer_count ? 0 : self->current + 1;
    if (!peer->link->socket) continue;
    bool was_deserted = self->is_hanging_up && atomic_load(&peer->link->monitor.open) == 0;
    if (receive_run(self, peer)) return RECEIPT_DATA;
    Receipt receipt = explain_silence(self, peer->link, fault);
    if (receipt != RECEIPT_NOTHING) return receipt;
    if (self->is_hanging_up) let_go(peer->link, was_deserted);
    if (peer->spare && tend_spare(self, peer) && receive_run(self, peer)) return RECEIPT_DATA;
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
  for (Peer *peer = self->peers; peer < self->peers + self->peer_count; peer++) {
    if (peer->link->socket) link_watch(peer->link, watch);
    if (peer->spare && peer->spare->socket) link_watch(peer->spare, watch);
    watch_until(watch, spare_deadline(peer));
  }
}

static Contact contact(Inlet *inlet) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  Contact all = {0};
  for (size_t i = 0; i < self->peer_count; i++) {
    Contact one = link_contact(self->peers[i].link);
    all.is_up |= one.is_up;
    all.connections += one.connections;
  }
  return all;
}

// A PUSH peer keeps what it has not written for its next connection. What it has written is still read.
static bool hang_up(Inlet *inlet) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  bool is_open = false;
  self->is_hanging_up = true;
  for (size_t i = 0; i < self->peer_count; i++) is_open |= atomic_load(&self->peers[i].link->monitor.open) > 0;
  return is_open;
}

static void close_sockets(Inlet *inlet) {
  ZeromqInlet *self = (ZeromqInlet *)inlet;
  if (self->is_hanging_up && hang_up(inlet)) {
    console_say(self->setup.console, "%s was closed before its peers had hung up, so messages may be lost unread",
                self->peers->link->endpoints[0].text.data);
  }
  release_run(self);
  for (Peer *peer = self->peers; peer < self->peers + self->peer_count; peer++) {
    link_close(peer->link);
    if (peer->spare) link_close(peer->spare);
  }
}

static Link *create_link(ZeromqInlet *self, Arena *arena, size_t index) {
  const Plan *endpoints = plan_get(self->setup.plan, "endpoints");
  Link *link = ARENA_NEW(arena, Link);
  link->setup = &self->setup;
  link->endpoints = &endpoints->items[index];
  link->endpoint_count = endpoints->count / self->peer_count;
  return link;
}

Inlet *zeromq_inlet_create(const ConnectorSetup *setup) {
  ZeromqInlet *self = ARENA_NEW(setup->arena, ZeromqInlet);
  bool binds = plan_flag(setup->plan, "binds"), is_subscriber = plan_text_is(setup->plan, "type", "sub");
  self->inlet = (Inlet){.open = open_sockets,
                        .receive = receive,
                        .watch = watch_sockets,
                        .contact = contact,
                        .hang_up = is_subscriber ? NULL : hang_up,
                        .close = close_sockets};
  self->setup = setup_keep(setup);
  self->adapts_hwm = plan_flag(setup->plan, "adapts_hwm");
  self->peer_count = binds ? 1 : plan_get(setup->plan, "endpoints")->count;
  self->peers = ARENA_ARRAY(setup->arena, Peer, self->peer_count);
  for (size_t i = 0; i < self->peer_count; i++) {
    Peer *peer = &self->peers[i];
    peer->link = create_link(self, setup->arena, i);
    bool is_ipc = false;
    for (size_t e = 0; e < peer->link->endpoint_count; e++)
      is_ipc |= bytes_start_with(peer->link->endpoints[e].text, bytes_of("ipc://"));
    if (is_subscriber && !binds && !is_ipc) peer->spare = create_link(self, setup->arena, i);
    mark_init(&peer->mark, setup->message_limit, is_ipc);
  }
  return &self->inlet;
}
