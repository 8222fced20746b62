#include "connector/zeromq/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zmq.h>

#include "connector/support.h"

enum {
  FOLLOWED_EVENTS = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                    ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_MONITOR_STOPPED,
  // libzmq announces a retry at once. The only sign that there will be none is that this long goes by without.
  RETRY_PATIENCE_MS = 500,
};

typedef struct Event {
  uint16_t kind;
  int32_t value;
} Event;

// An event is a frame with its kind and value, and one with an endpoint.
static Event read_event(void *events) {
  char frame[sizeof(uint16_t) + sizeof(int32_t)];
  Event event = {.kind = ZMQ_EVENT_MONITOR_STOPPED};
  if (zmq_recv(events, frame, sizeof frame, 0) < 0) return event;
  memcpy(&event.kind, frame, sizeof event.kind);
  memcpy(&event.value, frame + sizeof event.kind, sizeof event.value);
  zmq_recv(events, frame, 0, 0);
  return event;
}

static void note_arrival(Monitor *monitor, int descriptor) {
  monitor->strangers++;
  for (size_t i = 0; i < MONITOR_MAX_PEERS; i++) {
    if (atomic_load(&monitor->peers[i]) >= 0) continue;
    monitor->copies[i] = -1;
    atomic_store(&monitor->peers[i], descriptor);
    return;
  }
}

static bool await_event(const Monitor *monitor, int patience_ms) {
  return zmq_poll(&(zmq_pollitem_t){.socket = monitor->events, .events = ZMQ_POLLIN}, 1, patience_ms) != 0;
}

// libzmq announces a connection's end before it closes it. So while no event waits, a descriptor is still that one's.
static void copy_descriptors(Monitor *monitor) {
  for (size_t i = 0; i < MONITOR_MAX_PEERS; i++) {
    int descriptor = atomic_load(&monitor->peers[i]);
    if (descriptor < 0 || monitor->copies[i] >= 0 || await_event(monitor, 0)) continue;
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && await_event(monitor, 0)) {
      close(copy);
    } else {
      monitor->copies[i] = copy;
    }
  }
}

// Returns whether the connection had not been read to its end.
static bool forget_peer(Monitor *monitor, size_t place) {
  int copy = monitor->copies[place];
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
  for (size_t i = 0; i < MONITOR_MAX_PEERS; i++) {
    if (atomic_load(&monitor->peers[i]) == descriptor) is_cut_short = forget_peer(monitor, i);
  }
  bool is_stranger = monitor->strangers > 0;
  monitor->strangers -= is_stranger;
  bool was_established = atomic_exchange(&monitor->is_established, false);
  if (is_stranger) inbox_post(&monitor->inbox, NEWS_REFUSED);
  if (monitor->is_connecting && !await_event(monitor, RETRY_PATIENCE_MS)) {
    inbox_post(&monitor->inbox, NEWS_ABANDONED | (was_established ? NEWS_BAD_FRAME : 0));
  } else if (is_cut_short && !is_stranger) {
    inbox_post(&monitor->inbox, NEWS_CUT_SHORT);
  }
}

static void *follow_events(void *context) {
  Monitor *monitor = context;
  for (Event event; (event = read_event(monitor->events)).kind != ZMQ_EVENT_MONITOR_STOPPED;) {
    if (event.kind & (ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED)) note_arrival(monitor, event.value);
    if (event.kind & ZMQ_EVENT_DISCONNECTED) note_departure(monitor, event.value);
    if (event.kind & ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      monitor->strangers -= monitor->strangers > 0;
      atomic_store(&monitor->is_established, true);
      inbox_post(&monitor->inbox, NEWS_ANY);
    }
    copy_descriptors(monitor);
  }
  for (size_t i = 0; i < MONITOR_MAX_PEERS; i++) {
    if (atomic_load(&monitor->peers[i]) >= 0) forget_peer(monitor, i);
  }
  return NULL;
}

bool monitor_start(Monitor *monitor, void *context, void *socket, uint64_t serial) {
  for (size_t i = 0; i < MONITOR_MAX_PEERS; i++) atomic_init(&monitor->peers[i], -1);
  char address[64];
  snprintf(address, sizeof address, "inproc://monitor-%" PRIu64, serial);
  monitor->events = zmq_socket(context, ZMQ_PAIR);
  monitor->is_running = monitor->events && zmq_setsockopt(monitor->events, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0 &&
                        zmq_connect(monitor->events, address) == 0 &&
                        zmq_socket_monitor(socket, address, FOLLOWED_EVENTS) == 0 &&
                        thread_start(&monitor->thread, follow_events, monitor);
  return monitor->is_running;
}

void monitor_stop(Monitor *monitor, void *socket) {
  zmq_socket_monitor(socket, NULL, 0);
  if (monitor->is_running) pthread_join(monitor->thread, NULL);
  if (monitor->events) zmq_close(monitor->events);
  monitor->events = NULL;
  monitor->is_running = false;
}

bool monitor_has_unsent_bytes(Monitor *monitor) {
  for (size_t i = 0; i < MONITOR_MAX_PEERS; i++) {
    int descriptor = atomic_load(&monitor->peers[i]), bytes = 0;
    if (descriptor >= 0 && ioctl(descriptor, SIOCOUTQ, &bytes) == 0 && bytes > 0) return true;
  }
  return false;
}
