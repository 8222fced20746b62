// Sends each message as one datagram. Nothing tells whether it arrives.
//
// A host's name is looked up on a thread, as that can take many seconds, and again from time to time, as its address
// may change. Until the first answer the outlet is full.
#include <errno.h>
#include <unistd.h>

#include "connector/backlog.h"
#include "connector/backoff.h"
#include "connector/catalog.h"
#include "connector/inbox.h"
#include "connector/support.h"
#include "connector/udp/address.h"

#define LOOKUP_PERIOD (300 * SECOND)
#define LONGEST_DELAY (10 * SECOND)
#define NO_ROUTE_DELAY (250 * MILLISECOND)

typedef struct UdpOutlet {
  Outlet outlet;
  ConnectorSetup setup;
  Backlog backlog;  // always empty
  int socket;       // -1 until there is an address
  struct sockaddr_storage peer;
  socklen_t peer_size;
  int error;  // the errno of the last send, or 0
  Backoff next_lookup;
  bool is_looking_up;
  pthread_t thread;
  Inbox inbox;  // has news when the thread has set `status` and `found`
  int status;
  struct addrinfo *found;
} UdpOutlet;

static const char *name_of(const UdpOutlet *self) { return plan_text(self->setup.plan, "address"); }

static void close_socket(UdpOutlet *self) {
  if (self->socket >= 0) close(self->socket);
  self->socket = -1;
}

// Takes the address that was found, and frees it.
static bool aim(UdpOutlet *self, Fault *fault) {
  const struct addrinfo *address = udp_choose(self->found);
  if (address->ai_family != self->peer.ss_family) close_socket(self);
  memcpy(&self->peer, address->ai_addr, address->ai_addrlen);
  self->peer_size = address->ai_addrlen;
  freeaddrinfo(self->found);
  if (self->socket < 0) self->socket = socket(self->peer.ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  return (self->socket >= 0 && setsockopt(self->socket, SOL_SOCKET, SO_BROADCAST, &(int){1}, sizeof(int)) == 0) ||
         fault_from_errno(fault, "send to", name_of(self));
}

static void *look_up(void *context) {
  UdpOutlet *self = context;
  self->status = udp_resolve(self->setup.plan, 0, &self->found);
  inbox_post(&self->inbox, NEWS_ANY);
  return NULL;
}

static bool finish_lookup(UdpOutlet *self, Fault *fault) {
  pthread_join(self->thread, NULL);
  self->is_looking_up = false;
  if (self->status == 0) {
    self->next_lookup = (Backoff){.due_at = clock_steady() + LOOKUP_PERIOD};
    return aim(self, fault);
  }
  if (!self->next_lookup.delay) {
    console_say(self->setup.console, "cannot find %s: %s; trying again", name_of(self), gai_strerror(self->status));
  }
  backoff_fail(&self->next_lookup, LONGEST_DELAY);
  return true;
}

static bool service(Outlet *outlet, Fault *fault) {
  UdpOutlet *self = (UdpOutlet *)outlet;
  if (self->is_looking_up) return !inbox_take(&self->inbox, self->setup.console) || finish_lookup(self, fault);
  if (self->next_lookup.due_at == TIME_MAX || !backoff_is_due(&self->next_lookup)) return true;
  self->is_looking_up = thread_start(&self->thread, look_up, self);
  return self->is_looking_up || fault_from_errno(fault, "look up", name_of(self));
}

// Waits up to a second for the first lookup, so that a sink which may not wait does not lose its first rows.
static bool open_outlet(Outlet *outlet, bool keeps_contents, Fault *fault) {
  UdpOutlet *self = (UdpOutlet *)outlet;
  inbox_init(&self->inbox, self->setup.transports);
  if (udp_resolve(self->setup.plan, AI_NUMERICHOST, &self->found) == 0) {
    self->next_lookup.due_at = TIME_MAX;
    return aim(self, fault);
  }
  int64_t deadline = clock_steady() + SECOND;
  while (service(outlet, fault)) {
    if (!self->is_looking_up || !nap_before(deadline)) return true;
  }
  return false;
}

// The socket is not connected, so a port with no listener gives no error. Any error but EMSGSIZE comes from the
// network, which may recover, so the send is tried again.
static Delivery send_datagram(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  UdpOutlet *self = (UdpOutlet *)outlet;
  if (self->socket < 0) return DELIVERY_FULL;
  int before = self->error;
  bool is_sent =
      sendto(self->socket, payload.data, payload.size, 0, (struct sockaddr *)&self->peer, self->peer_size) >= 0;
  self->error = is_sent || errno == EMSGSIZE ? 0 : errno;
  if (is_sent) return DELIVERY_SENT;
  if (!self->error) {
    fault_set(fault, REASON_UNDELIVERED, "a message of %zu bytes is too large for a datagram", payload.size);
    return DELIVERY_REFUSED;
  }
  if (self->error != EAGAIN && self->error != before) {
    console_say(self->setup.console, "cannot send to %s: %s; trying again", name_of(self), strerror(self->error));
  }
  return DELIVERY_FULL;
}

static void watch_outlet(Outlet *outlet, Watch *watch, bool is_blocked) {
  UdpOutlet *self = (UdpOutlet *)outlet;
  inbox_watch(&self->inbox, watch);
  if (!self->is_looking_up) watch_until(watch, self->next_lookup.due_at);
  if (!is_blocked || self->socket < 0) return;
  if (self->error && self->error != EAGAIN) {
    watch_until(watch, clock_steady() + NO_ROUTE_DELAY);
  } else {
    watch_descriptor(watch, self->socket, POLLOUT);
  }
}

static Contact contact(Outlet *outlet) {
  const UdpOutlet *self = (const UdpOutlet *)outlet;
  return (Contact){.is_up = self->socket >= 0 && (!self->error || self->error == EAGAIN)};
}

static void close_outlet(Outlet *outlet) {
  UdpOutlet *self = (UdpOutlet *)outlet;
  if (self->is_looking_up && pthread_join(self->thread, NULL) == 0 && self->status == 0) freeaddrinfo(self->found);
  self->is_looking_up = false;
  close_socket(self);
}

Outlet *udp_outlet_create(const ConnectorSetup *setup) {
  UdpOutlet *self = ARENA_NEW(setup->arena, UdpOutlet);
  self->outlet = (Outlet){.open = open_outlet,
                          .send = send_datagram,
                          .service = service,
                          .watch = watch_outlet,
                          .contact = contact,
                          .drain = backlog_drain,
                          .close = close_outlet,
                          .backlog = &self->backlog};
  self->setup = setup_keep(setup);
  self->socket = -1;
  return &self->outlet;
}
