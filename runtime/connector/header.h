// An outlet's copy of the bytes that start each of its files or streams, such as the names of CSV's columns.
#ifndef WEIR_CONNECTOR_HEADER_H
#define WEIR_CONNECTOR_HEADER_H

#include <stdlib.h>

#include "base/fault.h"

// It is on the heap, as an outlet outlives the script that made it, and the next script's header may be longer.
static inline bool header_replace(Bytes *kept, Bytes header, Fault *fault) {
  char *copy = header.size ? malloc(header.size) : NULL;
  if (header.size && !copy) return fault_set(fault, REASON_ERROR, "not enough memory");
  if (copy) memcpy(copy, header.data, header.size);
  free((void *)kept->data);
  *kept = (Bytes){copy, header.size};
  return true;
}

static inline void header_free(Bytes *kept) { header_replace(kept, (Bytes){0}, NULL); }

#endif
