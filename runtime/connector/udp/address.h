// The address in the plan of weir.udp.
#ifndef WEIR_CONNECTOR_UDP_ADDRESS_H
#define WEIR_CONNECTOR_UDP_ADDRESS_H

#include <netdb.h>

#include "base/plan.h"

// `getaddrinfo` with those flags.
static inline int udp_resolve(const Plan *plan, int flags, struct addrinfo **found) {
  struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_DGRAM};
  return getaddrinfo(plan_text(plan, "host"), plan_text(plan, "port"), &hints, found);
}

// UDP does not show which of a name's addresses has a listener. Most listen on IPv4, so that is chosen if it is there.
static inline const struct addrinfo *udp_choose(const struct addrinfo *found) {
  for (const struct addrinfo *address = found; address; address = address->ai_next) {
    if (address->ai_family == AF_INET) return address;
  }
  return found;
}

#endif
