// Tells systemd that a run is ready, and that its loop still turns. Outside a service with Type=notify it does nothing.
// Legal order: begin, `weir_open` with the same options, ready, poll until the run ends.
#ifndef WEIR_CLI_SERVICE_H
#define WEIR_CLI_SERVICE_H

#include <sys/socket.h>
#include <sys/un.h>

#include "weir.h"

typedef struct Service {
  struct sockaddr_un manager;
  socklen_t manager_size;  // 0 if no manager listens
  int64_t ping_period;     // 0 if the manager has no watchdog
  int64_t ping_at;         // on the steady clock
} Service;

// Reads systemd's variables, and removes them from the environment so that no child process notifies systemd in weir's
// name. With a watchdog it sets `on_wait` and `context` in the options: a run that waits for a slow peer is not stuck.
void service_begin(Service *service, weir_options *options);

void service_ready(const Service *service);

// `weir_poll` with no time limit, except that it wakes to ping the watchdog.
weir_status service_poll(Service *service, weir *pipeline);

#endif
