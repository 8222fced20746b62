#include "store/segment.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/checksum.h"

SegmentName segment_name(uint64_t first) {
  SegmentName name;
  snprintf(name.text, sizeof name.text, "%016" PRIx64 SEGMENT_SUFFIX, first);
  return name;
}

int segment_open(const Log *log, uint64_t first, int flags) {
  return openat(log->folder_descriptor, segment_name(first).text, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

uint32_t segment_checksum(uint64_t number, Bytes sized) { return (uint32_t)checksum_of(sized, number); }
