// Follows what happens to a socket's connections, which libzmq tells only through a stream of events.
//
// A thread reads them: left unread, as they would be while a sink holds the loop back, they stop libzmq's I/O thread.
#ifndef WEIR_CONNECTOR_ZEROMQ_MONITOR_H
#define WEIR_CONNECTOR_ZEROMQ_MONITOR_H

#include "connector/backlog.h"
#include "connector/inbox.h"

// Connections past this many work, but their last bytes are neither waited for nor missed.
enum { MONITOR_MAX_PEERS = 64 };

typedef enum News {
  NEWS_REFUSED = 2,     // a handshake failed
  NEWS_ABANDONED = 4,   // libzmq dropped a connection that it had made, and will not try again
  NEWS_BAD_FRAME = 8,   // the same, after the handshake: the cause was a frame that it would not take
  NEWS_CUT_SHORT = 16,  // libzmq closed any other connection before it had read it to its end
} News;

typedef struct Monitor {
  void *events;
  pthread_t thread;
  bool is_running, is_connecting;
  Inbox inbox;                          // also gets NEWS_ANY when a peer has come
  atomic_bool is_established;           // the last connection to come or go has shaken hands
  atomic_int peers[MONITOR_MAX_PEERS];  // each connection's descriptor, or -1
  int copies[MONITOR_MAX_PEERS];        // of those, to look into a connection that libzmq has closed; or -1
  size_t strangers;                     // connections that have not shaken hands; events do not say which
  Backlog *backlog;                     // told of a loss when a connection ends while it is not empty; may be NULL
} Monitor;

// Call once the inbox is ready and before the socket binds or connects, with a `serial` that the context has not seen.
// Sets errno if it fails.
bool monitor_start(Monitor *monitor, void *context, void *socket, uint64_t serial);

// Call before the socket is closed. Safe if it never started.
void monitor_stop(Monitor *monitor, void *socket);

// Whether the kernel still holds bytes that some peer has not taken.
bool monitor_has_unsent_bytes(Monitor *monitor);

#endif
