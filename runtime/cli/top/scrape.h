// Fetches a run's metrics. It speaks just the HTTP/1.0 that weir's own server answers.
#ifndef WEIR_CLI_TOP_SCRAPE_H
#define WEIR_CLI_TOP_SCRAPE_H

#include <netdb.h>

#include "base/fault.h"

// Gives up after a second without an answer, or if the page is not complete after two. `page` points into `room`.
bool scrape(const struct addrinfo *address, Buffer *room, Bytes *page, Fault *fault);

#endif
