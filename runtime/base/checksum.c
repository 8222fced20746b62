#include "base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t checksum_of(Bytes bytes, uint64_t seed) { return XXH64(bytes.data, bytes.data ? bytes.size : 0, seed); }
