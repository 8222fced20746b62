// Fetches a run's metrics. It speaks just the HTTP/1.0 that weir's own server answers.
#ifndef WEIR_CLI_TOP_SCRAPE_H
#define WEIR_CLI_TOP_SCRAPE_H

#include <netdb.h>

#include "base/fault.h"

// Gives up after about a second. `page` points into `room`.
bool scrape(const struct addrinfo *address, Buffer *room, Bytes *page, Fault *fault);

#endif
