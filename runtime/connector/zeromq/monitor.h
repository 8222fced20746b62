// Follows what happens to a socket's connections, which libzmq tells only through a stream of events.
//
// A thread reads them: left unread, as they would be while a sink holds the loop back, they stop libzmq's I/O thread.
#ifndef WEIR_CONNECTOR_ZEROMQ_MONITOR_H
#define WEIR_CONNECTOR_ZEROMQ_MONITOR_H

#include <stdatomic.h>

#include "connector/support.h"

// Connections past this many work, but a stop does not wait for them to take their last bytes.
enum { MONITOR_MAX_PEERS = 64 };

typedef enum News {
  NEWS_CHANGED = 1,    // a peer came or went
  NEWS_REFUSED = 2,    // a handshake failed
  NEWS_ABANDONED = 4,  // libzmq dropped a connection that it had made, and will not try again
  NEWS_BAD_FRAME = 8,  // the same, after the handshake: the cause was a frame that it would not take
} News;

typedef struct Monitor {
  void *events;
  pthread_t thread;
  bool is_running, is_connecting;
  pthread_mutex_t lock;                 // keeps the next two in step: a bell without news would never be hushed
  Bell bell;                            // rings while there is news
  atomic_uint news;                     // a set of News
  atomic_bool is_established;           // the last connection to come or go has shaken hands
  atomic_int peers[MONITOR_MAX_PEERS];  // each connection's descriptor, or -1
  atomic_size_t *departures;            // counts the connections that end; may be NULL
} Monitor;

// Call before the socket binds or connects. Sets errno if it fails.
bool monitor_start(Monitor *monitor, void *context, void *socket);

// Call before the socket is closed. Safe if it never started.
void monitor_stop(Monitor *monitor, void *socket);

// The news since the last call. It costs no system call if there is none.
unsigned monitor_take_news(Monitor *monitor);

// Whether the kernel still holds bytes that some peer has not taken.
bool monitor_has_unsent_bytes(Monitor *monitor);

#endif
