// What the writer and the readers of a log agree on: the names of its files, and the checksums of its entries.
#ifndef WEIR_STORE_SEGMENT_H
#define WEIR_STORE_SEGMENT_H

#include "store/log.h"

#define SEGMENT_SUFFIX ".log"

typedef struct SegmentName {
  char text[24];
} SegmentName;

SegmentName segment_name(uint64_t first);

// Sets errno if it fails.
int segment_open(const Log *log, uint64_t first, int flags);

// `sized` is an entry's size and bytes.
uint32_t segment_checksum(uint64_t number, Bytes sized);

#endif
