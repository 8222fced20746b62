#include "connector/zeromq/monitor.h"

#include <linux/sockios.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <zmq.h>

#include "connector/support.h"

enum {
  HANDSHAKE_FAILURES =
      ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH,
  FOLLOWED_EVENTS = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                    ZMQ_EVENT_HANDSHAKE_SUCCEEDED | HANDSHAKE_FAILURES | ZMQ_EVENT_MONITOR_STOPPED,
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

static void replace_peer(Monitor *monitor, int before, int after) {
  for (size_t i = 0; i < MONITOR_MAX_PEERS; i++) {
    int expected = before;
    if (atomic_compare_exchange_strong(&monitor->peers[i], &expected, after)) return;
  }
}

static void note_departure(Monitor *monitor, int descriptor) {
  if (monitor->backlog && backlog_count(monitor->backlog) > 0) atomic_fetch_add(&monitor->backlog->losses, 1);
  replace_peer(monitor, descriptor, -1);
  bool was_established = atomic_exchange(&monitor->is_established, false);
  zmq_pollitem_t next = {.socket = monitor->events, .events = ZMQ_POLLIN};
  if (monitor->is_connecting && zmq_poll(&next, 1, RETRY_PATIENCE_MS) == 0) {
    inbox_post(&monitor->inbox, NEWS_ABANDONED | (was_established ? NEWS_BAD_FRAME : 0));
  }
}

static void *follow_events(void *context) {
  Monitor *monitor = context;
  for (Event event; (event = read_event(monitor->events)).kind != ZMQ_EVENT_MONITOR_STOPPED;) {
    if (event.kind & (ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED)) replace_peer(monitor, -1, event.value);
    if (event.kind & HANDSHAKE_FAILURES) inbox_post(&monitor->inbox, NEWS_REFUSED);
    if (event.kind & ZMQ_EVENT_DISCONNECTED) note_departure(monitor, event.value);
    if (event.kind & ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      atomic_store(&monitor->is_established, true);
      inbox_post(&monitor->inbox, NEWS_ANY);
    }
  }
  return NULL;
}

bool monitor_start(Monitor *monitor, void *context, void *socket) {
  for (size_t i = 0; i < MONITOR_MAX_PEERS; i++) atomic_init(&monitor->peers[i], -1);
  // A closed socket gives up its address only later, so the monitor's own alone would not be unique.
  char address[64];
  snprintf(address, sizeof address, "inproc://monitor-%p-%p", (void *)monitor, socket);
  monitor->events = zmq_socket(context, ZMQ_PAIR);
  monitor->is_running = monitor->events && inbox_open(&monitor->inbox) &&
                        zmq_setsockopt(monitor->events, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0 &&
                        zmq_connect(monitor->events, address) == 0 &&
                        zmq_socket_monitor(socket, address, FOLLOWED_EVENTS) == 0 &&
                        thread_start(&monitor->thread, follow_events, monitor);
  return monitor->is_running;
}

void monitor_stop(Monitor *monitor, void *socket) {
  zmq_socket_monitor(socket, NULL, 0);
  if (monitor->is_running) pthread_join(monitor->thread, NULL);
  if (monitor->events) zmq_close(monitor->events);
  inbox_close(&monitor->inbox);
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
