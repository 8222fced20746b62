#include "state/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/key_table.h"

enum { FORMAT_VERSION = 1 };

static const char CURRENT[] = "checkpoint", UNFINISHED[] = "checkpoint.new", RUNNING[] = "running";
static const char MAGIC[8] = {'w', 'e', 'i', 'r', 's', 't', 'a', 't'};

typedef struct Header {
  char magic[sizeof MAGIC];
  uint64_t version, body_bytes, checksum;
} Header;

static bool fail_on(const Checkpoints *checkpoints, const char *verb, const char *name, Fault *fault) {
  return fault_set(fault, REASON_ERROR, "cannot %s %s/%s: %s", verb, checkpoints->directory, name, strerror(errno));
}

bool checkpoints_open(Checkpoints *checkpoints, const char *directory, Fault *fault) {
  *checkpoints = (Checkpoints){.directory = directory,
                               .descriptor = -1,
                               .mutex = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
  if (mkdir(directory, S_IRWXU) != 0 && errno != EEXIST) return fail_on(checkpoints, "create", "", fault);
  checkpoints->descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (checkpoints->descriptor < 0) return fail_on(checkpoints, "open", "", fault);
  if (flock(checkpoints->descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fail_on(checkpoints, "lock", "", fault);
    return fault_set(fault, REASON_ERROR, "the state directory %s is in use by another run", directory);
  }
  checkpoints->follows_crash = faccessat(checkpoints->descriptor, RUNNING, F_OK, 0) == 0;
  return true;
}

// NULL if the file is good.
static const char *flaw_in(Bytes file, Bytes *body) {
  Header header;
  if (file.size < sizeof header) return "is damaged: it is cut short";
  memcpy(&header, file.data, sizeof header);
  *body = (Bytes){file.data + sizeof header, file.size - sizeof header};
  if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0) return "is damaged, or is no checkpoint";
  if (header.version != FORMAT_VERSION) return "is damaged, or was written by a later weir";
  if (header.body_bytes != body->size) return "is damaged: its length is wrong";
  return header.checksum == XXH3_64bits(body->data, body->size) ? NULL : "is damaged: its checksum is wrong";
}

static bool map_current(Checkpoints *checkpoints, int file, Fault *fault) {
  struct stat status;
  if (fstat(file, &status) != 0) return fail_on(checkpoints, "read", CURRENT, fault);
  if (status.st_size == 0) return true;
  void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) return fail_on(checkpoints, "read", CURRENT, fault);
  checkpoints->mapped = (Bytes){data, (size_t)status.st_size};
  return true;
}

bool checkpoints_read(Checkpoints *checkpoints, Bytes *body, Fault *fault) {
  *body = (Bytes){0};
  int file = openat(checkpoints->descriptor, CURRENT, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT || fail_on(checkpoints, "read", CURRENT, fault);
  bool is_mapped = map_current(checkpoints, file, fault);
  close(file);
  if (!is_mapped) return false;
  const char *flaw = flaw_in(checkpoints->mapped, body);
  return !flaw || fault_set(fault, REASON_ERROR, "%s/%s %s; move it away to start afresh", checkpoints->directory,
                            CURRENT, flaw);
}

static bool write_all(int file, Bytes bytes) {
  while (bytes.size) {
    ssize_t written = write(file, bytes.data, bytes.size);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = (Bytes){bytes.data + written, bytes.size - (size_t)written};
  }
  return true;
}

static bool write_file(const Checkpoints *checkpoints, const char *name, Bytes body, Fault *fault) {
  Header header = {.version = FORMAT_VERSION, .body_bytes = body.size, .checksum = XXH3_64bits(body.data, body.size)};
  memcpy(header.magic, MAGIC, sizeof MAGIC);
  int directory = checkpoints->descriptor;
  int file = openat(directory, UNFINISHED, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
  bool is_written = file >= 0 && write_all(file, (Bytes){(const char *)&header, sizeof header}) &&
                    write_all(file, body) && fsync(file) == 0 &&
                    renameat(directory, UNFINISHED, directory, name) == 0 && fsync(directory) == 0;
  if (!is_written) {
    fail_on(checkpoints, "write", name, fault);
    unlinkat(directory, UNFINISHED, 0);
  }
  if (file >= 0) close(file);
  return is_written;
}

bool checkpoints_set_aside(Checkpoints *checkpoints, Bytes body, const Console *console, Fault *fault) {
  // Named by its contents, so that a run that keeps failing at the start does not fill the disk with copies.
  char name[64];
  snprintf(name, sizeof name, "set-aside-%016llx", (unsigned long long)XXH3_64bits(body.data, body.size));
  if (!write_file(checkpoints, name, body, fault)) return false;
  console_say(console, "the saved state that no step took is set aside in %s/%s", checkpoints->directory, name);
  return true;
}

static void *write_when_asked(void *argument) {
  Checkpoints *checkpoints = argument;
  pthread_mutex_lock(&checkpoints->mutex);
  while (!checkpoints->is_quitting) {
    if (!checkpoints->is_writing) {
      pthread_cond_wait(&checkpoints->changed, &checkpoints->mutex);
      continue;
    }
    pthread_mutex_unlock(&checkpoints->mutex);
    Fault *fault = &checkpoints->failure;
    bool is_written = checkpoints->barrier(checkpoints->barrier_context, fault) &&
                      write_file(checkpoints, CURRENT, checkpoints->body, fault);
    pthread_mutex_lock(&checkpoints->mutex);
    checkpoints->has_failed = !is_written;
    checkpoints->is_writing = false;
    pthread_cond_broadcast(&checkpoints->changed);
  }
  pthread_mutex_unlock(&checkpoints->mutex);
  return NULL;
}

static void unmap(Checkpoints *checkpoints) {
  if (checkpoints->mapped.data) munmap((void *)checkpoints->mapped.data, checkpoints->mapped.size);
  checkpoints->mapped = (Bytes){0};
}

bool checkpoints_begin(Checkpoints *checkpoints, Fault *fault) {
  unmap(checkpoints);
  int marker = openat(checkpoints->descriptor, RUNNING, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (marker < 0) return fail_on(checkpoints, "write", RUNNING, fault);
  close(marker);
  // Signals belong to the thread that runs the pipeline.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  errno = pthread_create(&checkpoints->thread, NULL, write_when_asked, checkpoints);
  checkpoints->has_thread = errno == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return checkpoints->has_thread || fail_on(checkpoints, "start a thread to write", CURRENT, fault);
}

bool checkpoints_is_writing(Checkpoints *checkpoints) {
  pthread_mutex_lock(&checkpoints->mutex);
  bool is_writing = checkpoints->is_writing;
  pthread_mutex_unlock(&checkpoints->mutex);
  return is_writing;
}

void checkpoints_write(Checkpoints *checkpoints, Bytes body, CheckpointBarrier barrier, void *context) {
  pthread_mutex_lock(&checkpoints->mutex);
  checkpoints->body = body;
  checkpoints->barrier = barrier;
  checkpoints->barrier_context = context;
  checkpoints->is_writing = true;
  pthread_cond_broadcast(&checkpoints->changed);
  pthread_mutex_unlock(&checkpoints->mutex);
}

bool checkpoints_wait(Checkpoints *checkpoints, Fault *fault) {
  pthread_mutex_lock(&checkpoints->mutex);
  while (checkpoints->is_writing) pthread_cond_wait(&checkpoints->changed, &checkpoints->mutex);
  bool has_failed = checkpoints->has_failed;
  if (has_failed) *fault = checkpoints->failure;
  checkpoints->has_failed = false;
  pthread_mutex_unlock(&checkpoints->mutex);
  return !has_failed;
}

void checkpoints_close(Checkpoints *checkpoints, bool is_clean) {
  if (checkpoints->descriptor < 0) return;
  if (checkpoints->has_thread) {
    pthread_mutex_lock(&checkpoints->mutex);
    checkpoints->is_quitting = true;
    pthread_cond_broadcast(&checkpoints->changed);
    pthread_mutex_unlock(&checkpoints->mutex);
    pthread_join(checkpoints->thread, NULL);
    checkpoints->has_thread = false;
  }
  if (is_clean) unlinkat(checkpoints->descriptor, RUNNING, 0);
  unmap(checkpoints);
  close(checkpoints->descriptor);
  checkpoints->descriptor = -1;
}
