#include "connector/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "connector/support.h"

// From each end of what has been passed: enough for a header and many records, and cheap at every checkpoint.
enum { SAMPLE_BYTES = 4096 };

static uint64_t fingerprint(int descriptor, uint64_t length) {
  char sample[SAMPLE_BYTES];
  size_t size = length < sizeof sample ? (size_t)length : sizeof sample;
  const uint64_t starts[] = {0, length - size};
  uint64_t hash = 0;
  for (size_t i = 0; i < COUNT_OF(starts); i++) {
    ssize_t got = pread(descriptor, sample, size, (off_t)starts[i]);
    hash = checksum_of((Bytes){sample, got > 0 ? (size_t)got : 0}, hash);
  }
  return hash;
}

bool file_persist_place(Archive *archive, int descriptor, uint64_t *position) {
  archive_u64(archive, position);
  uint64_t found = fingerprint(descriptor, *position), saved = found;
  archive_u64(archive, &saved);
  return !archive->failed && saved == found;
}

bool file_write_all(int descriptor, Bytes bytes) {
  for (size_t done = 0; done < bytes.size;) {
    ssize_t wrote = write(descriptor, bytes.data + done, bytes.size - done);
    if (wrote >= 0) {
      done += (size_t)wrote;
    } else if (errno == EAGAIN) {
      poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

int file_open_folder_of(const char *path) {
  char copy[PATH_MAX];
  snprintf(copy, sizeof copy, "%s", path);
  return open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}
