#include "base/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
  GROWTH_BYTES = 1 << 20,    // the file grows by multiples of this
  RESIDENT_BYTES = 1 << 19,  // how much may be touched before the pages are handed back
};

// Not every file system has O_TMPFILE, so the file has a name for a moment.
int spill_open_file(const char *directory) {
  if (!directory) directory = getenv("TMPDIR");
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/weir-spill-XXXXXX", directory && *directory ? directory : "/tmp");
  int descriptor = mkostemp(path, O_CLOEXEC);
  if (descriptor >= 0) unlink(path);
  return descriptor;
}

static bool map_file(Spill *spill) {
  spill->descriptor = spill_open_file(spill->directory);
  void *data = MAP_FAILED;
  if (spill->descriptor >= 0) {
    data = mmap(NULL, SPILL_MAX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, spill->descriptor, 0);
  }
  if (data != MAP_FAILED) {
    spill->data = data;
    return true;
  }
  spill->error = errno;
  if (spill->descriptor >= 0) close(spill->descriptor);
  return false;
}

bool spill_reserve(Spill *spill, uint64_t bytes) {
  if (bytes <= spill->size) return true;
  spill->error = EFBIG;
  if (bytes > SPILL_MAX_BYTES || (!spill->data && !map_file(spill))) return false;
  size_t size = ((size_t)bytes + GROWTH_BYTES - 1) / GROWTH_BYTES * GROWTH_BYTES;
  do {
    spill->error = posix_fallocate(spill->descriptor, (off_t)spill->size, (off_t)(size - spill->size));
  } while (spill->error == EINTR);
  if (!spill->error) spill->size = size;
  return !spill->error;
}

void spill_rest(Spill *spill, size_t bytes) {
  spill->touched += bytes;
  if (spill->touched < RESIDENT_BYTES) return;
  spill->touched = 0;
  if (spill->data) madvise(spill->data, spill->size, MADV_DONTNEED);
}

void spill_close(Spill *spill) {
  if (spill->data) {
    munmap(spill->data, SPILL_MAX_BYTES);
    close(spill->descriptor);
  }
  *spill = (Spill){.directory = spill->directory};
}
