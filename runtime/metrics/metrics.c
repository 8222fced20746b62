#include "metrics/metrics.h"

#include <stdlib.h>
#include <unistd.h>

#include "connector/support.h"
#include "metrics/server.h"
#include "metrics/sheet.h"

enum { HIGHEST_PORT = 65535 };

struct Metrics {
  MetricsServer *server;
  int64_t started_at;
  pthread_mutex_t lock;  // held to write the sheet as text, or to replace it; never while a client is waited for
  Sheet *sheet;          // NULL until the pipeline has started
};

struct addrinfo *metrics_resolve(const char *address, Fault *fault) {
  const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
  Bytes name = colon && colon > address ? (Bytes){address, (size_t)(colon - address)} : bytes_of("127.0.0.1");
  bool has_brackets = name.size > 2 && name.data[0] == '[' && name.data[name.size - 1] == ']';
  long number = port[strspn(port, "0123456789")] ? 0 : strtol(port, NULL, 10);
  if (number < 1 || number > HIGHEST_PORT || (!has_brackets && memchr(name.data, ':', name.size))) {
    fault_set(fault, REASON_ERROR, "`%s` is no address such as 9100, 0.0.0.0:9100 or [::1]:9100", address);
    return NULL;
  }
  if (has_brackets) name = (Bytes){name.data + 1, name.size - 2};
  char host[NI_MAXHOST];
  snprintf(host, sizeof host, "%.*s", (int)name.size, name.data);
  struct addrinfo *found = NULL;
  int status = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
  if (status == 0) return found;
  fault_set(fault, REASON_ERROR, "cannot find %s: %s", host, gai_strerror(status));
  return NULL;
}

// Negative on failure.
static int listen_at(const char *address, Fault *fault) {
  struct addrinfo *place = metrics_resolve(address, fault);
  if (!place) return -1;
  int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
      bind(listener, place->ai_addr, place->ai_addrlen) != 0 || listen(listener, SOMAXCONN) != 0) {
    fault_from_errno(fault, "listen on", address);
    if (listener >= 0) close(listener);
    listener = -1;
  }
  freeaddrinfo(place);
  return listener;
}

static bool write_page(void *context, FILE *page) {
  Metrics *metrics = context;
  pthread_mutex_lock(&metrics->lock);
  bool is_ready = metrics->sheet;
  if (is_ready) sheet_write(metrics->sheet, page);
  pthread_mutex_unlock(&metrics->lock);
  return is_ready;
}

Metrics *metrics_open(const char *address, Fault *fault) {
  Metrics *metrics = malloc(sizeof *metrics);
  if (!metrics) {
    fault_from_errno(fault, "serve", "metrics");
    return NULL;
  }
  *metrics = (Metrics){.started_at = clock_wall(), .lock = PTHREAD_MUTEX_INITIALIZER};
  int listener = listen_at(address, fault);
  if (listener >= 0) metrics->server = metrics_server_start(listener, write_page, metrics, fault);
  if (metrics->server) return metrics;
  fault_prefix(fault, "--metrics: ");
  if (listener >= 0) close(listener);
  free(metrics);
  return NULL;
}

void metrics_show(Metrics *metrics, const Engine *engine, uint64_t memory) {
  if (!metrics) return;
  Sheet *old = metrics->sheet, *fresh = sheet_create(engine, memory, metrics->started_at);
  if (!fresh) console_say(engine->context.host.console, "--metrics: there is no memory for the figures");
  pthread_mutex_lock(&metrics->lock);
  metrics->sheet = fresh;
  pthread_mutex_unlock(&metrics->lock);
  free(old);
}

void metrics_publish(Metrics *metrics, size_t lua_bytes, bool is_waiting) {
  if (metrics && metrics->sheet) sheet_update(metrics->sheet, lua_bytes, is_waiting);
}

void metrics_publish_storage(Metrics *metrics, StorageFigures storage) {
  if (metrics && metrics->sheet) sheet_update_storage(metrics->sheet, storage);
}

void metrics_close(Metrics *metrics) {
  if (!metrics) return;
  metrics_server_stop(metrics->server);
  free(metrics->sheet);
  free(metrics);
}
