// How much memory this process may still take.
#ifndef WEIR_BASE_MEMORY_LIMIT_H
#define WEIR_BASE_MEMORY_LIMIT_H

#include "base/bytes.h"

typedef struct MemoryRoom {
  uint64_t bytes;   // UINT64_MAX if the kernel does not say
  bool is_cgroups;  // the limit comes from a control group, not from the machine's memory
} MemoryRoom;

// What the machine can give without swapping, or what the tightest control group above the process allows.
MemoryRoom memory_room(void);

#endif
