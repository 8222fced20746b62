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
  Sheet *sheet;          // NULL until the pipeline has started, and while frozen
  char *frozen_page;     // or NULL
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
  bool is_ready = metrics->sheet || metrics->frozen_page;
  if (metrics->sheet) sheet_write(metrics->sheet, page);
  if (metrics->frozen_page) fputs(metrics->frozen_page, page);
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

// Takes both. At most one is not NULL.
static void replace_figures(Metrics *metrics, Sheet *sheet, char *frozen_page) {
  pthread_mutex_lock(&metrics->lock);
  free(metrics->sheet);
  free(metrics->frozen_page);
  metrics->sheet = sheet;
  metrics->frozen_page = frozen_page;
  pthread_mutex_unlock(&metrics->lock);
}

void metrics_show(Metrics *metrics, const Engine *engine, uint64_t memory, RunFigures run) {
  if (!metrics) return;
  Sheet *sheet = sheet_create(engine, memory, metrics->started_at);
  if (sheet) {
    sheet_update(sheet, run);
  } else {
    console_say(engine->context.host.console, "--metrics: there is no memory for the figures");
  }
  replace_figures(metrics, sheet, NULL);
}

void metrics_publish(Metrics *metrics, RunFigures run) {
  if (metrics && metrics->sheet) sheet_update(metrics->sheet, run);
}

void metrics_freeze(Metrics *metrics) {
  if (metrics) replace_figures(metrics, NULL, page_text(write_page, metrics));
}

void metrics_close(Metrics *metrics) {
  if (!metrics) return;
  metrics_server_stop(metrics->server);
  replace_figures(metrics, NULL, NULL);
  free(metrics);
}
