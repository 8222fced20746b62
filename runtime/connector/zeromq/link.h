// One ZeroMQ socket with its endpoints, set up as every socket of weir is.
//
// Legal order: create, set options of your own, attach, use, close. All zeros, but for `setup` and the endpoints, is a
// closed link.
#ifndef WEIR_CONNECTOR_ZEROMQ_LINK_H
#define WEIR_CONNECTOR_ZEROMQ_LINK_H

#include "connector/support.h"
#include "connector/zeromq/context.h"
#include "connector/zeromq/monitor.h"

typedef struct Link {
  const ConnectorSetup *setup;
  const Plan *endpoints;
  size_t endpoint_count, attached_count;
  // The run's shared context, or the link's own if it connects by host name: libzmq looks names up on the thread that
  // serves all of a context.
  ZeromqContext *context, own_context;
  void *socket;
  // Readable when libzmq has commands for the socket, not while messages wait. Any call on the socket may take those
  // commands, so sleep on it only if the last call was the receive or send that failed.
  int descriptor;
  Monitor monitor;
  GuestList guests;
  int64_t quiet_until;  // refusals are not named again before this
} Link;

bool link_create(Link *link, int type, Fault *fault);
bool link_set(Link *link, int option, int value, Fault *fault);
bool link_set_bytes(Link *link, int option, Bytes value, Fault *fault);

// Binds or connects.
bool link_attach(Link *link, Fault *fault);

// Takes the monitor's news, and acts on it: names refused handshakes, and connects anew where libzmq has given up,
// which drops what is still queued. Returns the news.
unsigned link_tend(Link *link);

Contact link_contact(Link *link);
void link_watch(Link *link, Watch *watch);
void link_close(Link *link);

#endif
