#include "connector/zeromq/link.h"

#include <errno.h>

#include "base/clock.h"
#include "connector/transports.h"
#include "connector/zeromq/curve.h"
#include "connector/zeromq/ipc.h"
#include "connector/zeromq/library.h"

// libzmq closes a socket in the background, so a port that a reload has just given up is busy for a moment.
#define BIND_PATIENCE (250 * MILLISECOND)
#define REFUSAL_NOTE_PERIOD (60 * SECOND)

// ZMQ_ZAP_ENFORCE_DOMAIN, which zmq.h names only in draft builds. With it, a server whose gate is gone admits nobody
// rather than everybody.
enum { OPTION_ENFORCE_DOMAIN = 93 };

// Keepalive finds a dead link within a minute. ZeroMQ's own heartbeats stay off: with a full queue they lose
// messages, or abort the process.
static const struct {
  int option, value;
} COMMON_OPTIONS[] = {
    {ZMQ_LINGER, 0},
    {ZMQ_TCP_KEEPALIVE, 1},
    {ZMQ_TCP_KEEPALIVE_IDLE, 30},
    {ZMQ_TCP_KEEPALIVE_INTVL, 10},
    {ZMQ_TCP_KEEPALIVE_CNT, 3},
};

bool link_set_bytes(Link *link, int option, Bytes value, Fault *fault) {
  return zmq.setsockopt(link->socket, option, value.data, value.size) == 0 ||
         fault_set(fault, REASON_ERROR, "cannot set ZeroMQ option %d: %s", option, zmq.strerror(errno));
}

bool link_set(Link *link, int option, int value, Fault *fault) {
  return link_set_bytes(link, option, (Bytes){(const char *)&value, sizeof value}, fault);
}

static bool set_key(Link *link, int option, const char *key, Fault *fault) {
  return link_set_bytes(link, option, (Bytes){key, KEY_TEXT_BYTES + 1}, fault);
}

static bool guard_server(Link *link, const Plan *clients, Fault *fault) {
  return gate_add_list(&link->context->gate, link->context->handle, &link->guests, clients, fault) &&
         link_set_bytes(link, ZMQ_ZAP_DOMAIN, bytes_of(link->guests.domain), fault) &&
         link_set(link, OPTION_ENFORCE_DOMAIN, 1, fault) && link_set(link, ZMQ_CURVE_SERVER, 1, fault);
}

// Sets up a link as its plan's `curve` says, if it has one. A server's link then admits the listed clients only.
static bool secure(Link *link, Fault *fault) {
  const Plan *curve = plan_get(link->setup->plan, "curve");
  if (curve->kind == PLAN_NIL) return true;
  KeyPair keys;
  bool is_secure = curve_own_keys(curve, &keys, fault) && set_key(link, ZMQ_CURVE_PUBLICKEY, keys.public, fault) &&
                   set_key(link, ZMQ_CURVE_SECRETKEY, keys.secret, fault) &&
                   (plan_has(curve, "server") ? set_key(link, ZMQ_CURVE_SERVERKEY, plan_text(curve, "server"), fault)
                                              : guard_server(link, plan_get(curve, "clients"), fault));
  explicit_bzero(&keys, sizeof keys);
  return is_secure;
}

bool link_create(Link *link, int type, Fault *fault) {
  link->context = plan_flag(link->setup->plan, "has_names") ? &link->own_context : &link->setup->transports->zeromq;
  if (!zeromq_start(link->context, fault)) return false;
  void *context = link->context->handle;
  link->socket = zmq.socket(context, type);
  inbox_init(&link->monitor.inbox, link->setup->transports);
  link->monitor.is_connecting = !plan_flag(link->setup->plan, "binds");
  if (!link->socket || zmq.getsockopt(link->socket, ZMQ_FD, &link->descriptor, &(size_t){sizeof(int)}) != 0 ||
      !monitor_start(&link->monitor, context, link->socket, link->context->sockets_made++)) {
    return fault_from_errno(fault, "open", "a ZeroMQ socket");
  }
  for (size_t i = 0; i < COUNT_OF(COMMON_OPTIONS); i++) {
    if (!link_set(link, COMMON_OPTIONS[i].option, COMMON_OPTIONS[i].value, fault)) return false;
  }
  return secure(link, fault);
}

static bool bind_endpoint(Link *link, const char *endpoint, Fault *fault) {
  if (ipc_path_of(endpoint)) return ipc_bind(link->socket, endpoint, fault);
  int64_t deadline = clock_steady() + BIND_PATIENCE;
  while (zmq.bind(link->socket, endpoint) != 0) {
    bool may_pass = errno == EADDRINUSE || errno == EINTR;
    fault_from_errno(fault, "bind", endpoint);
    if (!may_pass || !nap_before(deadline)) return false;
  }
  return true;
}

static bool attach_endpoint(Link *link, const char *endpoint, Fault *fault) {
  if (!link_set(link, ZMQ_IPV6, strchr(endpoint, '[') != NULL, fault)) return false;
  if (!link->monitor.is_connecting) return bind_endpoint(link, endpoint, fault);
  return zmq.connect(link->socket, endpoint) == 0 || fault_from_errno(fault, "connect to", endpoint);
}

bool link_attach(Link *link, Fault *fault) {
  for (; link->attached_count < link->endpoint_count; link->attached_count++) {
    if (!attach_endpoint(link, link->endpoints[link->attached_count].text.data, fault)) return false;
  }
  return true;
}

static void name_refusal(Link *link) {
  if (clock_steady() < link->quiet_until) return;
  link->quiet_until = clock_steady() + REFUSAL_NOTE_PERIOD;
  console_say(link->setup->console, "a handshake failed on %s: the peer's socket type or `curve` keys may not fit",
              link->endpoints[0].text.data);
}

// A second connect alone does nothing on a SUB.
static void connect_anew(Link *link) {
  Fault fault;
  const char *endpoint = link->endpoints[0].text.data;
  zmq.disconnect(link->socket, endpoint);
  if (!attach_endpoint(link, endpoint, &fault)) console_say(link->setup->console, "%s", fault.detail);
}

unsigned link_tend(Link *link) {
  unsigned news = inbox_take(&link->monitor.inbox, link->setup->console);
  if (news & NEWS_REFUSED) name_refusal(link);
  if (news & NEWS_ABANDONED && link->endpoint_count == 1) connect_anew(link);
  return news;
}

Contact link_contact(Link *link) {
  return (Contact){.is_up = atomic_load(&link->monitor.established) > 0,
                   .connections = atomic_load(&link->monitor.handshakes)};
}

void link_watch(Link *link, Watch *watch) {
  watch_descriptor(watch, link->descriptor, POLLIN);
  inbox_watch(&link->monitor.inbox, watch);
}

void link_close(Link *link) {
  if (!link->socket) zeromq_end(&link->own_context);
  if (!link->socket) return;
  bool binds = !link->monitor.is_connecting;
  monitor_stop(&link->monitor, link->socket);
  for (size_t i = 0; i < link->attached_count && binds; i++) {
    ipc_remove(link->endpoints[i].text.data);
  }
  zmq.close(link->socket);
  gate_remove_list(&link->context->gate, &link->guests);
  zeromq_end(&link->own_context);
  link->socket = NULL;
  link->attached_count = 0;
}
