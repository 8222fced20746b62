// Preloaded into weir by the specs, to fail its calls and to move its clock.
//   FAIL_ALLOCATION=N  the Nth allocation fails, and with FAIL_LASTS all after it
//   FAIL_WRITE=N       likewise for writing, flushing and renaming files
//   CALL_COUNTS=FILE   gets "ALLOCATIONS WRITES" at exit, and then a line with the caller of each allocation
//   SYNC_LOG=FILE      gets "LENGTH PATH" whenever that much of a file is sure to survive a power cut
//   KEEP_SEGMENTS=1    the segments of a log are never deleted
//   CLOCK_SHIFT=FILE   holds the seconds to add to the wall clock
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

// dlsym allocates, so glibc's own names stand in for the next allocator.
void *next_malloc(size_t size) __asm__("__libc_malloc");
void *next_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *next_realloc(void *data, size_t size) __asm__("__libc_realloc");

enum { MAX_CALLERS = 1 << 17 };

static atomic_long allocations, writes;
static const void *callers[MAX_CALLERS];

static bool fails(atomic_long *calls, const char *variable, int error) {
  const char *text = getenv(variable);
  long number = ++*calls, chosen = text ? strtol(text, NULL, 10) : 0;
  if (!chosen || number < chosen || (number > chosen && !getenv("FAIL_LASTS"))) return false;
  errno = error;
  return true;
}

static bool allocation_fails_for(const void *caller) {
  long number = allocations;
  if (number < MAX_CALLERS) callers[number] = caller;
  return fails(&allocations, "FAIL_ALLOCATION", ENOMEM);
}

#define allocation_fails() allocation_fails_for(__builtin_return_address(0))

static bool write_fails(int file) {
  struct stat status;
  bool is_stored =
      file > STDERR_FILENO && fstat(file, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
  return is_stored && fails(&writes, "FAIL_WRITE", ENOSPC);
}

static void log_length(int file, long long length) {
  char link[32], path[512] = "", line[600];
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  const char *name = getenv("SYNC_LOG");
  int log = name && readlink(link, path, sizeof path - 1) > 0 ? open(name, O_WRONLY | O_APPEND | O_CREAT, 0600) : -1;
  if (log < 0) return;
  NEXT(write)(log, line, (size_t)snprintf(line, sizeof line, "%lld %s\n", length, path));
  close(log);
}

static int sync_with(int (*sync)(int), int file) {
  struct stat before;
  if (write_fails(file) || fstat(file, &before) != 0 || sync(file) != 0) return -1;
  log_length(file, before.st_size);
  return 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's parameter names are reserved ones
void *malloc(size_t size) { return allocation_fails() ? NULL : next_malloc(size); }
void *calloc(size_t count, size_t size) { return allocation_fails() ? NULL : next_calloc(count, size); }
void *realloc(void *data, size_t size) { return allocation_fails() ? NULL : next_realloc(data, size); }

void *mmap64(void *address, size_t size, int protection, int flags, int file, off64_t offset) {
  return allocation_fails() ? MAP_FAILED : NEXT(mmap64)(address, size, protection, flags, file, offset);
}

// A disk that fills takes the first part of a write.
ssize_t write(int file, const void *data, size_t size) {
  if (!write_fails(file)) return NEXT(write)(file, data, size);
  NEXT(write)(file, data, size / 2);
  errno = ENOSPC;
  return -1;
}

ssize_t pwrite64(int file, const void *data, size_t size, off64_t offset) {
  if (!write_fails(file)) return NEXT(pwrite64)(file, data, size, offset);
  NEXT(pwrite64)(file, data, size / 2, offset);
  errno = ENOSPC;
  return -1;
}

int fsync(int file) { return sync_with(NEXT(fsync), file); }
int fdatasync(int file) { return sync_with(NEXT(fdatasync), file); }

int ftruncate64(int file, off64_t length) {
  log_length(file, length);
  return NEXT(ftruncate64)(file, length);
}

int unlinkat(int directory, const char *name, int flags) {
  return getenv("KEEP_SEGMENTS") && strstr(name, ".log") ? 0 : NEXT(unlinkat)(directory, name, flags);
}

int renameat(int from_directory, const char *from, int to_directory, const char *to) {
  return write_fails(to_directory) ? -1 : NEXT(renameat)(from_directory, from, to_directory, to);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
  int result = NEXT(clock_gettime)(clock, now);
  const char *path = clock == CLOCK_REALTIME ? getenv("CLOCK_SHIFT") : NULL;
  int file = path ? open(path, O_RDONLY) : -1;
  if (file < 0) return result;
  char text[32] = "";
  if (read(file, text, sizeof text - 1) > 0) now->tv_sec += strtol(text, NULL, 10);
  close(file);
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

__attribute__((destructor)) static void report(void) {
  long allocated = allocations, written = writes;
  const char *path = getenv("CALL_COUNTS");
  FILE *file = path ? fopen(path, "w") : NULL;
  if (!file) return;
  fprintf(file, "%ld %ld\n", allocated, written);
  for (long i = 0; i < allocated && i < MAX_CALLERS; i++) fprintf(file, "%p\n", callers[i]);
  fclose(file);
}
