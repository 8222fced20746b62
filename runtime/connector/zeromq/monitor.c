#include "connector/zeromq/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "connector/support.h"
#include "connector/zeromq/library.h"

enum {
  FOLLOWED_EVENTS = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                    ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_MONITOR_STOPPED,
  // libzmq announces a retry at once. If no event comes within this time, it has given up.
  RETRY_PATIENCE_MS = 500,
  LIBRARY_BATCH_BYTES = 8192,  // what libzmq may hold between letting go of a message and writing it
  UNANSWERED_PROBES = 3,
};

#define STALL_CHECK_PERIOD (10 * SECOND)

typedef struct Event {
  uint16_t kind;
  int32_t value;
} Event;

// An event is a frame with its kind and value, and one with an endpoint.
static Event read_event(void *events) {
  char frame[sizeof(uint16_t) + sizeof(int32_t)];
  Event event = {.kind = ZMQ_EVENT_MONITOR_STOPPED};
  if (zmq.recv(events, frame, sizeof frame, 0) < 0) return event;
  memcpy(&event.kind, frame, sizeof event.kind);
  memcpy(&event.value, frame + sizeof event.kind, sizeof event.value);
  zmq.recv(events, frame, 0, 0);
  return event;
}

static void publish_lone(Monitor *monitor) {
  uint64_t lone = 0;
  for (size_t i = 0; atomic_load(&monitor->open) == 1 && i < atomic_load(&monitor->place_count); i++) {
    int descriptor = atomic_load(&monitor->peers[i]);
    if (descriptor >= 0) lone = (uint64_t)monitor->serials[i] << 32 | (uint32_t)descriptor;
  }
  atomic_store(&monitor->lone, lone);
}

static void note_arrival(Monitor *monitor, int descriptor) {
  monitor->strangers++;
  atomic_fetch_add(&monitor->open, 1);
  size_t place = 0, count = atomic_load(&monitor->place_count);
  while (place < count && atomic_load(&monitor->peers[place]) >= 0) place++;
  if (place == MONITOR_MAX_PEERS) return;
  if (place < MONITOR_MAX_COPIES) monitor->copies[place] = -1;
  monitor->serials[place] = ++monitor->last_serial;
  atomic_store(&monitor->peers[place], descriptor);
  atomic_store(&monitor->place_count, max_size(count, place + 1));
}

static bool await_event(const Monitor *monitor, int patience_ms) {
  return zmq.poll(&(zmq_pollitem_t){.socket = monitor->events, .events = ZMQ_POLLIN}, 1, patience_ms) != 0;
}

// A descriptor of the connection in that place, or -1. libzmq announces a connection's end before it closes it, so
// while no event waits, the number is still that connection's.
static int copy_descriptor(const Monitor *monitor, size_t place) {
  int descriptor = atomic_load(&monitor->peers[place]);
  int copy = descriptor < 0 || await_event(monitor, 0) ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || !await_event(monitor, 0)) return copy;
  close(copy);
  return -1;
}

static void keep_copies(Monitor *monitor) {
  for (size_t i = 0; i < min_size(atomic_load(&monitor->place_count), MONITOR_MAX_COPIES); i++) {
    if (atomic_load(&monitor->peers[i]) >= 0 && monitor->copies[i] < 0)
      monitor->copies[i] = copy_descriptor(monitor, i);
  }
}

static void for_each_peer(const Monitor *monitor, void (*visit)(int connection)) {
  for (size_t i = 0; i < atomic_load(&monitor->place_count); i++) {
    int copy = copy_descriptor(monitor, i);
    if (copy < 0) continue;
    visit(copy);
    close(copy);
  }
}

// The bytes that the peer's kernel has not acknowledged. Negative if the connection has been closed.
static int unsent_bytes(int connection) {
  int bytes = 0;
  return ioctl(connection, SIOCOUTQ, &bytes) == 0 ? bytes : -1;
}

static bool get_tcp_info(int connection, struct tcp_info *info) {
  *info = (struct tcp_info){0};
  return getsockopt(connection, IPPROTO_TCP, TCP_INFO, info, &(socklen_t){sizeof *info}) == 0;
}

// If a connection has ended in both directions while libzmq's queue is full, libzmq drops what the kernel holds of it.
static void end_sending_if_read(int connection) {
  int unread = 0;
  if (ioctl(connection, SIOCINQ, &unread) != 0 || unread == 0) shutdown(connection, SHUT_WR);
}

// Linux's limit on unacknowledged bytes also ends a connection whose peer answers but reads nothing, with all that is
// on its way. So the limit (TCP_USER_TIMEOUT) is lifted while the peer is stalled in that way.
static void spare_if_stalled(int connection) {
  struct tcp_info info;
  if (!get_tcp_info(connection, &info)) return;
  bool is_stalled = info.tcpi_unacked == 0 && unsent_bytes(connection) > 0 && info.tcpi_probes < UNANSWERED_PROBES;
  setsockopt(connection, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){is_stalled ? 0 : MONITOR_DEAD_LINK_MS}, sizeof(int));
}

// Returns whether the connection had not been read to its end.
static bool forget_peer(Monitor *monitor, size_t place) {
  int copy = place < MONITOR_MAX_COPIES ? monitor->copies[place] : -1;
  if (monitor->backlog && (copy < 0 || unsent_bytes(copy) != 0)) atomic_fetch_add(&monitor->backlog->losses, 1);
  atomic_store(&monitor->peers[place], -1);
  if (copy < 0) return false;
  ssize_t unread = recv(copy, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT);
  bool is_unfinished = unread > 0 || (unread < 0 && errno == EAGAIN);
  close(copy);
  return is_unfinished;
}

static void note_departure(Monitor *monitor, int descriptor) {
  if (monitor->backlog && backlog_count(monitor->backlog) > 0) atomic_fetch_add(&monitor->backlog->losses, 1);
  bool is_cut_short = false;
  for (size_t i = 0; i < atomic_load(&monitor->place_count); i++) {
    if (atomic_load(&monitor->peers[i]) == descriptor) is_cut_short = forget_peer(monitor, i);
  }
  bool is_stranger = monitor->strangers > 0;
  monitor->strangers -= is_stranger;
  if (!is_stranger && atomic_load(&monitor->established)) atomic_fetch_sub(&monitor->established, 1);
  if (atomic_load(&monitor->open)) atomic_fetch_sub(&monitor->open, 1);
  bool was_established = atomic_exchange(&monitor->is_established, false);
  if (atomic_load(&monitor->is_hanging_up)) return;
  inbox_post(&monitor->inbox, is_stranger ? NEWS_REFUSED : NEWS_ANY);
  if (monitor->is_connecting && !await_event(monitor, RETRY_PATIENCE_MS)) {
    inbox_post(&monitor->inbox, NEWS_ABANDONED | (was_established ? NEWS_BAD_FRAME : 0));
  } else if (is_cut_short && !is_stranger) {
    inbox_post(&monitor->inbox, NEWS_CUT_SHORT);
  }
}

static void note_handshake(Monitor *monitor) {
  monitor->strangers -= monitor->strangers > 0;
  atomic_fetch_add(&monitor->established, 1);
  atomic_fetch_add(&monitor->handshakes, 1);
  atomic_store(&monitor->is_established, true);
  inbox_post(&monitor->inbox, NEWS_ANY);
}

// Returns false once the monitor has been stopped.
static bool follow_event(Monitor *monitor) {
  Event event = read_event(monitor->events);
  if (event.kind & (ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED)) note_arrival(monitor, event.value);
  if (event.kind & ZMQ_EVENT_DISCONNECTED) note_departure(monitor, event.value);
  if (event.kind & ZMQ_EVENT_HANDSHAKE_SUCCEEDED) note_handshake(monitor);
  publish_lone(monitor);
  return event.kind != ZMQ_EVENT_MONITOR_STOPPED;
}

static void *follow_events(void *context) {
  Monitor *monitor = context;
  zmq_pollitem_t waits[] = {{.socket = monitor->events, .events = ZMQ_POLLIN},
                            {.fd = monitor->wake_descriptor, .events = ZMQ_POLLIN}};
  for (int64_t checked_at = clock_steady();;) {
    bool checks_stalls = monitor->is_sending && atomic_load(&monitor->open);
    if (zmq.poll(waits, COUNT_OF(waits), checks_stalls ? STALL_CHECK_PERIOD / MILLISECOND : -1) < 0) break;
    if (waits[1].revents) eventfd_read(monitor->wake_descriptor, &(eventfd_t){0});
    if (waits[0].revents && !follow_event(monitor)) break;
    if (await_event(monitor, 0)) continue;
    keep_copies(monitor);
    if (atomic_load(&monitor->is_hanging_up)) for_each_peer(monitor, end_sending_if_read);
    if (checks_stalls && clock_steady() >= checked_at + STALL_CHECK_PERIOD) {
      for_each_peer(monitor, spare_if_stalled);
      checked_at = clock_steady();
    }
  }
  monitor->backlog = NULL;
  for (size_t i = 0; i < atomic_load(&monitor->place_count); i++) {
    if (atomic_load(&monitor->peers[i]) >= 0) forget_peer(monitor, i);
  }
  return NULL;
}

bool monitor_start(Monitor *monitor, void *context, void *socket, uint64_t serial) {
  char address[64];
  snprintf(address, sizeof address, "inproc://monitor-%" PRIu64, serial);
  monitor->events = zmq.socket(context, ZMQ_PAIR);
  monitor->wake_descriptor = monitor->events ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
  monitor->is_running =
      monitor->wake_descriptor >= 0 && zmq.setsockopt(monitor->events, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0 &&
      zmq.connect(monitor->events, address) == 0 && zmq.socket_monitor(socket, address, FOLLOWED_EVENTS) == 0 &&
      thread_start(&monitor->thread, follow_events, monitor);
  return monitor->is_running;
}

void monitor_stop(Monitor *monitor, void *socket) {
  zmq.socket_monitor(socket, NULL, 0);
  if (monitor->is_running) pthread_join(monitor->thread, NULL);
  if (monitor->events) zmq.close(monitor->events);
  if (monitor->events && monitor->wake_descriptor >= 0) close(monitor->wake_descriptor);
  memset(monitor, 0, sizeof *monitor);
}

bool monitor_has_unsent_bytes(Monitor *monitor) {
  for (size_t i = 0; i < atomic_load(&monitor->place_count); i++) {
    int descriptor = atomic_load(&monitor->peers[i]);
    if (descriptor >= 0 && unsent_bytes(descriptor) > 0) return true;
  }
  return false;
}

// The bytes of a closed connection do not count as arrived: the monitor's thread is about to say whether anything was
// lost with it.
bool monitor_have_arrived(void *context) {
  Monitor *monitor = context;
  bool have_arrived = true;
  for (size_t i = 0; i < min_size(atomic_load(&monitor->place_count), MONITOR_MAX_COPIES); i++) {
    int descriptor = atomic_load(&monitor->peers[i]), unsent = descriptor < 0 ? 0 : unsent_bytes(descriptor);
    struct tcp_info info = {0};
    bool is_tcp = unsent > 0 && get_tcp_info(descriptor, &info);
    if (!monitor->is_awaiting)
      monitor->awaited[i] = is_tcp ? info.tcpi_bytes_acked + (uint64_t)unsent + LIBRARY_BATCH_BYTES : 0;
    have_arrived &= unsent >= 0 && (!is_tcp || info.tcpi_bytes_acked >= monitor->awaited[i]);
  }
  monitor->is_awaiting = !have_arrived;
  return have_arrived;
}

void monitor_hang_up(Monitor *monitor) {
  atomic_store(&monitor->is_hanging_up, true);
  eventfd_write(monitor->wake_descriptor, 1);
}
