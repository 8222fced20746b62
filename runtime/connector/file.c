#include "connector/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "connector/support.h"

// Enough for a header and many records, and cheap to read at every checkpoint.
enum { SAMPLE_BYTES = 4096 };

// A longer number is a date, such as .20240301.
enum { ROTATION_NUMBER_DIGITS = 7 };

// Returns whether the file reaches `position`.
static bool take_fingerprint(int descriptor, uint64_t position, uint64_t *hash) {
  char sample[SAMPLE_BYTES];
  size_t size = position < sizeof sample ? (size_t)position : sizeof sample;
  const uint64_t starts[] = {0, position - size};
  *hash = 0;
  for (size_t i = 0; i < COUNT_OF(starts); i++) {
    if (size && pread(descriptor, sample, size, (off_t)starts[i]) != (ssize_t)size) return false;
    *hash = checksum_of((Bytes){sample, size}, *hash);
  }
  return true;
}

FilePlace file_place_at(int descriptor, uint64_t position) {
  FilePlace place = {.position = position};
  take_fingerprint(descriptor, position, &place.fingerprint);
  return place;
}

bool file_has_place(int descriptor, FilePlace place) {
  uint64_t found = 0;
  return place.position == 0 || (take_fingerprint(descriptor, place.position, &found) && found == place.fingerprint);
}

void file_place_persist(FilePlace *place, Archive *archive) {
  archive_u64(archive, &place->position);
  archive_u64(archive, &place->fingerprint);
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

ssize_t file_write_to_pipe(int descriptor, Bytes bytes) {
  sigset_t broken_pipe, before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  ssize_t wrote = write(descriptor, bytes.data, bytes.size);
  int error = errno;
  // A reader that closes during the write causes a short count, and also raises SIGPIPE.
  if (wrote != (ssize_t)bytes.size) sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  errno = error;
  return wrote;
}

void file_hide_descriptors(void) {
  DIR *descriptors = opendir("/proc/self/fd");
  if (!descriptors) return;
  for (const struct dirent *entry = NULL; (entry = readdir(descriptors));) {
    int descriptor = (int)strtol(entry->d_name, NULL, 10);
    if (descriptor > STDERR_FILENO) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  closedir(descriptors);
}

int file_open_folder_of(const char *path) {
  char copy[PATH_MAX];
  snprintf(copy, sizeof copy, "%s", path);
  return open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void file_visit_siblings(const char *path, void (*visit)(void *context, const Sibling *sibling), void *context) {
  int folder = file_open_folder_of(path);
  if (folder < 0) return;
  DIR *entries = fdopendir(folder);
  if (!entries) {
    close(folder);
    return;
  }
  const char *slash = strrchr(path, '/');
  Bytes name = bytes_of(slash ? slash + 1 : path);
  for (const struct dirent *entry = NULL; (entry = readdir(entries));) {
    if (!bytes_start_with(bytes_of(entry->d_name), name)) continue;
    Sibling sibling = {.suffix = entry->d_name + name.size};
    if (fstatat(folder, entry->d_name, &sibling.file, 0) != 0 || !S_ISREG(sibling.file.st_mode)) continue;
    sibling.descriptor = openat(folder, entry->d_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (sibling.descriptor < 0) continue;
    if (fstat(sibling.descriptor, &sibling.file) == 0) visit(context, &sibling);
    close(sibling.descriptor);
  }
  closedir(entries);
}

uint32_t file_rotation_number(const char *suffix) {
  if (suffix[0] != '.' || suffix[1] == '0') return 0;
  size_t digits = strspn(suffix + 1, "0123456789");
  return digits <= ROTATION_NUMBER_DIGITS && !suffix[1 + digits] ? (uint32_t)strtoul(suffix + 1, NULL, 10) : 0;
}
