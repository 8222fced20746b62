// Consecutive records of an input, and the position in each record of every path that is read.
#ifndef WEIR_CODEC_READ_BATCH_H
#define WEIR_CODEC_READ_BATCH_H

#include "codec/read/paths.h"

enum { BATCH_RECORDS = 64 };

typedef struct Batch {
  const Paths *paths;
  size_t record_limit, depth_limit;
  size_t count;
  const char **found;  // the slots of each record in turn; they are all NULL before the records are added
  const char *ends[BATCH_RECORDS];
  uint64_t lines[BATCH_RECORDS];  // in JSON
} Batch;

// The first slot is the record's start.
static inline const char **batch_slots(const Batch *batch, size_t index) {
  return batch->found + index * batch->paths->slot_count;
}

#endif
