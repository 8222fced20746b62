#include "metrics/server.h"

#include <stdlib.h>

char *page_text(PageWriter *write_page, void *context) {
  char *text = NULL;
  size_t size = 0;
  FILE *page = open_memstream(&text, &size);
  if (!page) return NULL;
  bool is_ready = write_page(context, page) && !ferror(page);
  if (fclose(page) == 0 && is_ready) return text;
  free(text);
  return NULL;
}

#ifdef WEIR_METRICS

#include <microhttpd.h>
#include <signal.h>

#include "connector/loader.h"

// These bound the memory that clients can take, and how long a stuck client keeps its connection.
enum { MOST_CLIENTS = 64, CLIENT_BYTES = 16 * 1024, CLIENT_PATIENCE_SECONDS = 10 };

// clang-format off
#define HTTP_FUNCTIONS(F) \
  F(start_daemon) F(stop_daemon) F(create_response_from_buffer) F(add_response_header) F(queue_response) \
  F(destroy_response)
// clang-format on
#define HTTP_POINTER(function) __typeof__(MHD_##function) *function;  // NOLINT(bugprone-macro-parentheses)

static const char *const FUNCTIONS[] = {HTTP_FUNCTIONS(LIBRARY_NAME_OF)};
static const Library LIBRARY = {"libmicrohttpd.so.12", "libmicrohttpd12", "MHD_", FUNCTIONS, COUNT_OF(FUNCTIONS)};

struct MetricsServer {
  struct {
    HTTP_FUNCTIONS(HTTP_POINTER)
  } http;
  struct MHD_Daemon *daemon;
  PageWriter *write_page;
  void *context;
};

static enum MHD_Result respond(const MetricsServer *server, struct MHD_Connection *client, unsigned status,
                               Bytes text) {
  struct MHD_Response *response =
      server->http.create_response_from_buffer(text.size, (void *)text.data, MHD_RESPMEM_MUST_COPY);
  if (!response) return MHD_NO;
  server->http.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
  enum MHD_Result result = server->http.queue_response(client, status, response);
  server->http.destroy_response(response);
  return result;
}

static enum MHD_Result respond_with_page(const MetricsServer *server, struct MHD_Connection *client) {
  char *text = page_text(server->write_page, server->context);
  enum MHD_Result result = text ? respond(server, client, MHD_HTTP_OK, bytes_of(text))
                                : respond(server, client, MHD_HTTP_SERVICE_UNAVAILABLE, bytes_of("not ready\n"));
  free(text);
  return result;
}

static enum MHD_Result answer(void *server, struct MHD_Connection *client, const char *path, const char *method,
                              const char *version, const char *upload,
                              size_t *upload_size,  // NOLINT(readability-non-const-parameter)
                              void **request) {
  if (strcmp(path, "/metrics") != 0) return respond(server, client, MHD_HTTP_NOT_FOUND, bytes_of("see /metrics\n"));
  if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
    return respond(server, client, MHD_HTTP_NOT_IMPLEMENTED, bytes_of("use GET\n"));
  }
  return respond_with_page(server, client);
}

// The thread takes no signals, so that they reach the pipeline's thread.
static bool start_daemon(MetricsServer *server, int listener, Fault *fault) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  server->daemon = server->http.start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, server, MHD_OPTION_LISTEN_SOCKET, listener,
      MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CLIENTS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CLIENT_BYTES,
      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)CLIENT_PATIENCE_SECONDS, MHD_OPTION_END);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return server->daemon || fault_set(fault, REASON_ERROR, "libmicrohttpd cannot start its thread");
}

MetricsServer *metrics_server_start(int listener, PageWriter *write_page, void *context, Fault *fault) {
  MetricsServer *server = malloc(sizeof *server);
  if (!server) {
    fault_set(fault, REASON_ERROR, "not enough memory");
    return NULL;
  }
  *server = (MetricsServer){.write_page = write_page, .context = context};
  if (library_load(&LIBRARY, &server->http, fault) && start_daemon(server, listener, fault)) return server;
  free(server);
  return NULL;
}

void metrics_server_stop(MetricsServer *server) {
  server->http.stop_daemon(server->daemon);
  free(server);
}

#else

MetricsServer *metrics_server_start(int listener, PageWriter *write_page, void *context, Fault *fault) {
  fault_set(fault, REASON_ERROR, "this weir was built without libmicrohttpd");
  return NULL;
}

void metrics_server_stop(MetricsServer *server) {}

#endif
