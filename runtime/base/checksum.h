#ifndef WEIR_BASE_CHECKSUM_H
#define WEIR_BASE_CHECKSUM_H

#include "base/bytes.h"

// XXH64, which is the same on every machine and so can be stored.
uint64_t checksum_of(Bytes bytes, uint64_t seed);

#endif
