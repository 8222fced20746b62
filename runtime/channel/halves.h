// Sends a batch that its peer refuses again in halves, so that only the records that are at fault are lost.
#ifndef WEIR_CHANNEL_HALVES_H
#define WEIR_CHANNEL_HALVES_H

#include "connector/connector.h"

// `batches` has their `format`, and any `compression`. `inner` has a backlog, and is opened and closed with the result.
Outlet *halves_wrap(Arena *arena, const Plan *batches, Outlet *inner);

#endif
