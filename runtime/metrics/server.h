// An HTTP server with one page, /metrics, on a thread of its own.
#ifndef WEIR_METRICS_SERVER_H
#define WEIR_METRICS_SERVER_H

#include <stdio.h>

#include "base/fault.h"

typedef struct MetricsServer MetricsServer;

// Called on the server's thread. False if there is nothing to show yet.
typedef bool PageWriter(void *context, FILE *page);

// What `write_page` writes, for `free`. NULL if it has nothing to show, or if there is no memory.
char *page_text(PageWriter *write_page, void *context);

// Takes over the listening socket, unless it fails and gives NULL.
MetricsServer *metrics_server_start(int listener, PageWriter *write_page, void *context, Fault *fault);

// Waits for no client.
void metrics_server_stop(MetricsServer *server);

#endif
