// The protocol is that of sd_notify(3): one datagram of text to the socket that $NOTIFY_SOCKET names.
#include "cli/service.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"

// systemd advises two pings per timeout. Four leave room for a long turn, such as a reload.
enum { PINGS_PER_TIMEOUT = 4 };

static void notify(const Service *service, const char *state) {
  int sender = service->manager_size ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
  if (sender < 0) return;
  sendto(sender, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&service->manager, service->manager_size);
  close(sender);
}

// Pings the watchdog if that is due. Returns `timeout_ms`, or less if the next ping comes sooner.
static int ping(Service *service, int timeout_ms) {
  if (!service->ping_period) return timeout_ms;
  int64_t now = clock_steady();
  if (now >= service->ping_at) {
    notify(service, "WATCHDOG=1");
    service->ping_at = now + service->ping_period;
  }
  return (int)min_i64((service->ping_at - now) / MILLISECOND + 1, timeout_ms < 0 ? INT_MAX : timeout_ms);
}

static void wait_for_peer(void *service, struct pollfd *descriptors, size_t count, int timeout_ms) {
  poll(descriptors, count, ping(service, timeout_ms));
}

static int64_t number_in(const char *variable, int64_t otherwise) {
  const char *text = getenv(variable);
  return text ? strtoll(text, NULL, 10) : otherwise;
}

void service_begin(Service *service, weir_options *options) {
  *service = (Service){.manager.sun_family = AF_UNIX};
  const char *path = getenv("NOTIFY_SOCKET");
  if (!path || (path[0] != '/' && path[0] != '@') || strlen(path) > sizeof service->manager.sun_path) return;
  memcpy(service->manager.sun_path, path, strlen(path));
  if (path[0] == '@') service->manager.sun_path[0] = '\0';  // an abstract socket
  service->manager_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
  int64_t timeout_us = min_i64(number_in("WATCHDOG_USEC", 0), TIME_MAX / MICROSECOND);
  if (timeout_us > 0 && number_in("WATCHDOG_PID", getpid()) == getpid()) {
    service->ping_period = timeout_us * MICROSECOND / PINGS_PER_TIMEOUT;
    options->on_wait = wait_for_peer;
    options->context = service;
  }
  unsetenv("NOTIFY_SOCKET");
  unsetenv("WATCHDOG_USEC");
  unsetenv("WATCHDOG_PID");
}

void service_ready(const Service *service) { notify(service, "READY=1"); }

weir_status service_poll(Service *service, weir *pipeline) { return weir_poll(pipeline, ping(service, -1)); }
