// Receives datagrams. A message's first frame, its topic, is the sender's address.
#include <arpa/inet.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "connector/catalog.h"
#include "connector/support.h"
#include "connector/udp/address.h"

enum {
  BATCH = 8,  // datagrams for each system call
  LARGEST_DATAGRAM = 65535,
  WANTED_KERNEL_BYTES = 4 << 20,  // the kernel lowers it to net.core.rmem_max
  BATCHES_PER_COUNT = 256,        // how often the drops are asked for while the socket never runs empty
};

typedef struct UdpInlet {
  Inlet inlet;
  ConnectorSetup setup;
  int socket;
  struct mmsghdr datagrams[BATCH];
  struct iovec room[BATCH];
  struct sockaddr_in6 senders[BATCH];  // large enough for IPv4 too
  size_t count, next;                  // of the datagrams in the batch
  size_t batches;                      // since the drops were last asked for
  uint32_t drops;                      // the kernel's count of drops when last asked, which wraps
  uint64_t lost;
  struct sockaddr_in6 last_sender;  // whose address is in `topic`
  char topic[INET6_ADDRSTRLEN + sizeof "[]:65535"];
  Bytes frames[2];
} UdpInlet;

static bool is_multicast(const struct addrinfo *address) {
  if (address->ai_family == AF_INET6)
    return IN6_IS_ADDR_MULTICAST(&((struct sockaddr_in6 *)address->ai_addr)->sin6_addr);
  return IN_MULTICAST(ntohl(((struct sockaddr_in *)address->ai_addr)->sin_addr.s_addr));
}

// Several programs may listen to one group. Any other address must be this socket's alone.
static bool bind_to(int socket, const struct addrinfo *address) {
  if (!is_multicast(address)) return bind(socket, address->ai_addr, address->ai_addrlen) == 0;
  struct group_req group = {0};
  memcpy(&group.gr_group, address->ai_addr, address->ai_addrlen);
  int level = address->ai_family == AF_INET6 ? IPPROTO_IPV6 : IPPROTO_IP;
  return setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         bind(socket, address->ai_addr, address->ai_addrlen) == 0 &&
         setsockopt(socket, level, MCAST_JOIN_GROUP, &group, sizeof group) == 0;
}

static bool open_socket(Inlet *inlet, Fault *fault) {
  UdpInlet *self = (UdpInlet *)inlet;
  const char *name = plan_text(self->setup.plan, "address");
  struct addrinfo *address = NULL;
  int status = udp_resolve(self->setup.plan, 0, &address);
  if (status != 0) return fault_set(fault, REASON_ERROR, "cannot bind %s: %s", name, gai_strerror(status));
  const struct addrinfo *chosen = udp_choose(address);
  self->socket = socket(chosen->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  bool is_bound = (self->socket >= 0 &&
                   setsockopt(self->socket, SOL_SOCKET, SO_RCVBUF, &(int){WANTED_KERNEL_BYTES}, sizeof(int)) == 0 &&
                   bind_to(self->socket, chosen)) ||
                  fault_from_errno(fault, "bind", name);
  freeaddrinfo(address);
  return is_bound;
}

// SO_RXQ_OVFL would give this count only with the next datagram, which after a burst may never come.
static void count_drops(UdpInlet *self) {
  uint32_t figures[SK_MEMINFO_VARS] = {0};
  self->batches = 0;
  if (getsockopt(self->socket, SOL_SOCKET, SO_MEMINFO, figures, &(socklen_t){sizeof figures}) != 0) return;
  self->lost += figures[SK_MEMINFO_DROPS] - self->drops;
  self->drops = figures[SK_MEMINFO_DROPS];
}

// Returns whether there are any. MSG_TRUNC gives the true size of a datagram that had no room.
static bool receive_batch(UdpInlet *self) {
  for (size_t i = 0; i < BATCH; i++) self->datagrams[i].msg_hdr.msg_namelen = sizeof self->senders[i];
  int count = recvmmsg(self->socket, self->datagrams, BATCH, MSG_TRUNC, NULL);
  self->count = count > 0 ? (size_t)count : 0;
  self->next = 0;
  if (self->count ? ++self->batches == BATCHES_PER_COUNT : self->batches > 0) count_drops(self);
  return self->count > 0;
}

// An IPv4 sender is named as such also on a socket for both families.
static void name_sender(UdpInlet *self, const struct sockaddr_in6 *sender) {
  const struct sockaddr_in *four = (const struct sockaddr_in *)sender;
  bool is_six = sender->sin6_family == AF_INET6, is_mapped = is_six && IN6_IS_ADDR_V4MAPPED(&sender->sin6_addr);
  char host[INET6_ADDRSTRLEN] = "";
  if (is_six && !is_mapped) {
    inet_ntop(AF_INET6, &sender->sin6_addr, host, sizeof host);
  } else {
    const void *mapped = sender->sin6_addr.s6_addr + sizeof sender->sin6_addr - sizeof four->sin_addr;
    inet_ntop(AF_INET, is_mapped ? mapped : &four->sin_addr, host, sizeof host);
  }
  snprintf(self->topic, sizeof self->topic, is_six && !is_mapped ? "[%s]:%u" : "%s:%u", host, ntohs(sender->sin6_port));
  self->frames[0] = bytes_of(self->topic);
  self->last_sender = *sender;
}

static Receipt receive(Inlet *inlet, size_t lane, Message *message, Fault *fault) {
  UdpInlet *self = (UdpInlet *)inlet;
  if (self->next == self->count && !receive_batch(self)) return RECEIPT_NOTHING;
  size_t i = self->next++, size = self->datagrams[i].msg_len;
  if (size > self->room[i].iov_len) return refuse_oversize(fault, size, self->setup.message_limit);
  if (memcmp(&self->senders[i], &self->last_sender, sizeof self->last_sender) != 0)
    name_sender(self, &self->senders[i]);
  self->frames[1] = (Bytes){self->room[i].iov_base, size};
  *message = (Message){.frames = self->frames, .frame_count = COUNT_OF(self->frames)};
  return RECEIPT_DATA;
}

static void watch_socket(Inlet *inlet, Watch *watch) {
  const UdpInlet *self = (const UdpInlet *)inlet;
  watch_descriptor(watch, self->socket, POLLIN);
  if (self->next < self->count) watch_until(watch, 0);
}

static Contact contact(Inlet *inlet) { return (Contact){.is_up = true, .lost = ((const UdpInlet *)inlet)->lost}; }

static void close_socket(Inlet *inlet) {
  UdpInlet *self = (UdpInlet *)inlet;
  if (self->socket >= 0) close(self->socket);
  self->socket = -1;
}

Inlet *udp_inlet_create(const ConnectorSetup *setup) {
  UdpInlet *self = ARENA_NEW(setup->arena, UdpInlet);
  self->inlet = (Inlet){
      .open = open_socket, .receive = receive, .watch = watch_socket, .contact = contact, .close = close_socket};
  self->setup = setup_keep(setup);
  self->socket = -1;
  for (size_t i = 0; i < BATCH; i++) {
    Buffer room = arena_buffer(setup->arena, min_size(setup->message_limit, LARGEST_DATAGRAM));
    self->room[i] = (struct iovec){room.data, room.capacity};
    self->datagrams[i].msg_hdr.msg_name = &self->senders[i];
    self->datagrams[i].msg_hdr.msg_iov = &self->room[i];
    self->datagrams[i].msg_hdr.msg_iovlen = 1;
  }
  return &self->inlet;
}
