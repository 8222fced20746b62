// Follows what happens to a socket's connections, which libzmq tells only through a stream of events.
//
// A thread reads them: left unread, as they would be while a sink holds the loop back, they stop libzmq's I/O thread.
#ifndef WEIR_CONNECTOR_ZEROMQ_MONITOR_H
#define WEIR_CONNECTOR_ZEROMQ_MONITOR_H

#include "connector/backlog.h"
#include "connector/inbox.h"

enum {
  MONITOR_MAX_PEERS = 2048,  // further connections work, but are not looked after
  MONITOR_MAX_COPIES = 64,   // duplicated descriptors are kept for this many connections
  // How long bytes may go unacknowledged before their connection is taken for dead. Keepalive covers only idle ones.
  MONITOR_DEAD_LINK_MS = 45 * 1000,
};

typedef enum News {
  NEWS_REFUSED = 2,     // a handshake failed
  NEWS_ABANDONED = 4,   // libzmq dropped a connection that it had made, and will not try again
  NEWS_BAD_FRAME = 8,   // the same, after the handshake: the cause was a frame that it would not take
  NEWS_CUT_SHORT = 16,  // libzmq closed any other connection before it had read it to its end
} News;

typedef struct Monitor {
  void *events;
  pthread_t thread;
  int wake_descriptor;
  bool is_running, is_connecting, is_sending;
  Inbox inbox;       // also gets NEWS_ANY when a peer has come or gone
  Backlog *backlog;  // told of a loss when a connection ends with messages on their way; may be NULL

  // Any thread may read these.
  atomic_bool is_established;  // the last connection to come or go has shaken hands
  atomic_size_t open, established;
  _Atomic uint64_t handshakes;
  _Atomic uint64_t lone;  // of the only open connection: its serial above, its descriptor in the low 32 bits; else 0
  atomic_size_t place_count;
  atomic_int peers[MONITOR_MAX_PEERS];  // each connection's descriptor, or -1
  atomic_bool is_hanging_up;

  // The thread's own.
  uint32_t serials[MONITOR_MAX_PEERS], last_serial;
  int copies[MONITOR_MAX_COPIES];  // to look into a connection that libzmq has closed; or -1
  size_t strangers;                // connections that have not shaken hands; events do not say which

  // The loop's own: for each of the first peers, how many bytes it must have acknowledged.
  uint64_t awaited[MONITOR_MAX_COPIES];
  bool is_awaiting;
} Monitor;

// Call once the inbox is ready and before the socket binds or connects, with a `serial` that the context has not seen.
// Sets errno if it fails.
bool monitor_start(Monitor *monitor, void *context, void *socket, uint64_t serial);

// Call before the socket is closed. Safe if it never started.
void monitor_stop(Monitor *monitor, void *socket);

// Whether the kernel still holds bytes that some peer has not taken.
bool monitor_has_unsent_bytes(Monitor *monitor);

// A Backlog's `have_arrived`.
bool monitor_have_arrived(void *monitor);

// Ends the sending half of each connection that has no unread bytes, so call it again while any is open. A peer then
// closes its end after what it has written.
void monitor_hang_up(Monitor *monitor);

#endif
