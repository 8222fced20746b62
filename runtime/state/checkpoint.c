#include "state/checkpoint.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "store/folder.h"

#define COPYING_SLICE MILLISECOND

// The copying between turns leaves this many buffers free. A turn needs them when it must save a key before changing
// it, and would otherwise wait for the disk.
enum { SPARE_BUFFERS = CHECKPOINT_BUFFERS / 2 };

static const char CURRENT[] = "checkpoint", UNFINISHED[] = "checkpoint.new", RUNNING[] = "running";

static bool fail_on(const Checkpoints *checkpoints, const char *verb, const char *name, Fault *fault) {
  return fault_from_errno(fault, verb, path_in(checkpoints->directory, name).text);
}

// The directory -------------------------------------------------------------------------------------------------------

bool checkpoints_open(Checkpoints *checkpoints, const char *directory, Fault *fault) {
  *checkpoints = (Checkpoints){.directory = directory,
                               .descriptor = folder_open_private(directory, fault),
                               .mutex = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
  if (checkpoints->descriptor < 0) return false;
  if (flock(checkpoints->descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fail_on(checkpoints, "lock", "", fault);
    return fault_set(fault, REASON_ERROR, "the state directory %s is in use by another run", directory);
  }
  checkpoints->follows_crash = faccessat(checkpoints->descriptor, RUNNING, F_OK, 0) == 0;
  return true;
}

bool checkpoints_peek(const char *directory, Snapshot *snapshot, Fault *fault) {
  Path path = path_in(directory, CURRENT);
  *snapshot = (Snapshot){0};
  int file = open(path.text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT || fault_from_errno(fault, "read", path.text);
  bool is_mapped = state_file_map(&snapshot->mapped, file) || fault_from_errno(fault, "read", path.text);
  close(file);
  if (!is_mapped) return false;
  const char *flaw = state_file_check(&snapshot->mapped);
  if (!flaw && !snapshot_read(snapshot)) flaw = "is damaged";
  return !flaw || fault_set(fault, REASON_ERROR, "%s %s; move it away to start afresh", path.text, flaw);
}

bool checkpoints_load(Checkpoints *checkpoints, Snapshot *snapshot, Fault *fault) {
  bool is_read = checkpoints_peek(checkpoints->directory, snapshot, fault);
  checkpoints->last_bytes = snapshot->mapped.file.size;
  return is_read;
}

static int open_unfinished(const Checkpoints *checkpoints) {
  return openat(checkpoints->descriptor, UNFINISHED, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static bool rename_unfinished(const Checkpoints *checkpoints, const char *name) {
  int directory = checkpoints->descriptor;
  return renameat(directory, UNFINISHED, directory, name) == 0 && fsync(directory) == 0;
}

static void close_unfinished(const Checkpoints *checkpoints, int file, bool is_renamed) {
  if (!is_renamed) unlinkat(checkpoints->descriptor, UNFINISHED, 0);
  if (file >= 0) close(file);
}

bool checkpoints_keep_copy(Checkpoints *checkpoints, Snapshot *snapshot, const Console *console, Fault *fault) {
  assert(!checkpoints->is_under_way);
  // Named by its contents, so that a run that keeps failing at the start does not fill the disk with copies.
  char name[64];
  snprintf(name, sizeof name, "set-aside-%016" PRIx64, snapshot->mapped.checksum);
  int file = open_unfinished(checkpoints);
  bool is_kept = (file >= 0 && state_file_copy(&snapshot->mapped, file) && fsync(file) == 0 &&
                  rename_unfinished(checkpoints, name)) ||
                 fail_on(checkpoints, "write", name, fault);
  close_unfinished(checkpoints, file, is_kept);
  if (is_kept)
    console_say(console, "the saved state that no step took is set aside in %s/%s", checkpoints->directory, name);
  return is_kept;
}

// The writing thread --------------------------------------------------------------------------------------------------

static char *buffer_at(const Checkpoints *checkpoints, uint64_t count) {
  return checkpoints->buffers + count % CHECKPOINT_BUFFERS * CHECKPOINT_BUFFER_BYTES;
}

// The mutex must be held.
static void announce_change(Checkpoints *checkpoints) {
  pthread_cond_broadcast(&checkpoints->changed);
  if (checkpoints->wants_wake) eventfd_write(checkpoints->wake_descriptor, 1);
  checkpoints->wants_wake = false;
}

// Frees the buffer that was last given, and waits for the next. Gives NULL data after the last, or on giving up.
static Bytes next_filled(Checkpoints *checkpoints, bool frees_last) {
  pthread_mutex_lock(&checkpoints->mutex);
  checkpoints->written += frees_last;
  if (!checkpoints->has_all) announce_change(checkpoints);
  while (checkpoints->written == checkpoints->filled && !checkpoints->has_all && !checkpoints->is_abandoned) {
    pthread_cond_wait(&checkpoints->changed, &checkpoints->mutex);
  }
  uint64_t next = checkpoints->written;
  bool is_over = next == checkpoints->filled || checkpoints->is_abandoned;
  Bytes bytes = {is_over ? NULL : buffer_at(checkpoints, next), checkpoints->sizes[next % CHECKPOINT_BUFFERS]};
  pthread_mutex_unlock(&checkpoints->mutex);
  return bytes;
}

static bool write_body(Checkpoints *checkpoints, int descriptor) {
  StateFile file;
  state_file_begin(&file, descriptor);
  for (Bytes bytes = next_filled(checkpoints, false); bytes.data; bytes = next_filled(checkpoints, true)) {
    if (!state_file_append(&file, bytes)) return false;
  }
  errno = ECANCELED;
  return !checkpoints->is_abandoned && state_file_end(&file) && fsync(descriptor) == 0;
}

static bool write_checkpoint(Checkpoints *checkpoints, Fault *fault) {
  const CheckpointHooks *hooks = &checkpoints->hooks;
  int file = open_unfinished(checkpoints);
  bool is_written = ((file >= 0 && write_body(checkpoints, file)) || fail_on(checkpoints, "write", CURRENT, fault)) &&
                    (!hooks->barrier || hooks->barrier(hooks->context, fault)) &&
                    (rename_unfinished(checkpoints, CURRENT) || fail_on(checkpoints, "write", CURRENT, fault));
  close_unfinished(checkpoints, file, is_written);
  return is_written;
}

static void *write_when_asked(void *argument) {
  Checkpoints *checkpoints = argument;
  pthread_mutex_lock(&checkpoints->mutex);
  while (checkpoints->is_writing || !checkpoints->is_quitting) {
    if (!checkpoints->is_writing) {
      pthread_cond_wait(&checkpoints->changed, &checkpoints->mutex);
      continue;
    }
    pthread_mutex_unlock(&checkpoints->mutex);
    bool is_written = write_checkpoint(checkpoints, &checkpoints->failure);
    pthread_mutex_lock(&checkpoints->mutex);
    checkpoints->has_failed = !is_written;
    checkpoints->is_writing = false;
    announce_change(checkpoints);
  }
  pthread_mutex_unlock(&checkpoints->mutex);
  return NULL;
}

bool checkpoints_begin(Checkpoints *checkpoints, Fault *fault) {
  // The marker only serves a message after a crash, so a full disk that refuses it need not stop the run.
  int marker = openat(checkpoints->descriptor, RUNNING, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (marker < 0 && errno != ENOSPC && errno != EDQUOT) return fail_on(checkpoints, "write", RUNNING, fault);
  if (marker >= 0) close(marker);
  checkpoints->has_thread = thread_start(&checkpoints->thread, write_when_asked, checkpoints);
  return checkpoints->has_thread || fail_on(checkpoints, "start a thread to write", CURRENT, fault);
}

// Copying, on the pipeline's thread -----------------------------------------------------------------------------------

// The mutex must be held.
static void hand_over(Checkpoints *checkpoints, size_t size) {
  checkpoints->sizes[checkpoints->filled++ % CHECKPOINT_BUFFERS] = size;
  pthread_cond_broadcast(&checkpoints->changed);
}

// Waits for the disk if all buffers are full.
static bool exchange(ArchiveSink *sink, Buffer *buffer) {
  Checkpoints *checkpoints = (Checkpoints *)sink;
  pthread_mutex_lock(&checkpoints->mutex);
  hand_over(checkpoints, buffer->size);
  while (checkpoints->is_writing && checkpoints->filled - checkpoints->written == CHECKPOINT_BUFFERS) {
    pthread_cond_wait(&checkpoints->changed, &checkpoints->mutex);
  }
  bool is_writing = checkpoints->is_writing;
  *buffer = (Buffer){.data = buffer_at(checkpoints, checkpoints->filled), .capacity = CHECKPOINT_BUFFER_BYTES};
  pthread_mutex_unlock(&checkpoints->mutex);
  return is_writing;
}

void checkpoints_take(Checkpoints *checkpoints, Engine *engine, Bytes tables, char *buffers, CheckpointHooks hooks) {
  assert(checkpoints->has_thread && !checkpoints->is_under_way);
  checkpoints->is_under_way = checkpoints->is_copying = true;
  checkpoints->sink.exchange = exchange;
  checkpoints->hooks = hooks;
  checkpoints->buffers = buffers;
  checkpoints->wake_descriptor = engine->context.around->wake_descriptor;
  pthread_mutex_lock(&checkpoints->mutex);
  checkpoints->filled = checkpoints->written = 0;
  checkpoints->has_all = checkpoints->is_abandoned = false;
  checkpoints->is_writing = true;
  pthread_cond_broadcast(&checkpoints->changed);
  pthread_mutex_unlock(&checkpoints->mutex);
  archive_begin_saving(&checkpoints->archive, (Buffer){.data = buffers, .capacity = CHECKPOINT_BUFFER_BYTES},
                       &checkpoints->sink);
  snapshot_save(engine, tables, hooks.persist, hooks.context, &checkpoints->archive);
}

static void end_copying(Checkpoints *checkpoints) {
  bool is_whole = !checkpoints->archive.failed && !checkpoints->archive.owed;
  Buffer last = archive_end_saving(&checkpoints->archive);
  checkpoints->is_copying = false;
  pthread_mutex_lock(&checkpoints->mutex);
  checkpoints->has_all = true;
  checkpoints->is_abandoned = !is_whole;
  hand_over(checkpoints, last.size);
  pthread_mutex_unlock(&checkpoints->mutex);
}

// Whether nothing can be done until the writing thread has made progress. If so, that thread will write to the wake
// descriptor when it has.
static bool must_wait(Checkpoints *checkpoints) {
  pthread_mutex_lock(&checkpoints->mutex);
  bool has_room =
      checkpoints->is_copying && checkpoints->filled - checkpoints->written < CHECKPOINT_BUFFERS - SPARE_BUFFERS;
  bool waits = checkpoints->wants_wake = checkpoints->is_writing && !has_room;
  pthread_mutex_unlock(&checkpoints->mutex);
  return waits;
}

// The thread must be done.
static bool conclude(Checkpoints *checkpoints, Fault *fault) {
  checkpoints->is_under_way = false;
  if (checkpoints->has_failed) {
    *fault = checkpoints->failure;
  } else {
    checkpoints->last_bytes = archive_saved_bytes(&checkpoints->archive);
  }
  return !checkpoints->has_failed;
}

CheckpointProgress checkpoints_go_on(Checkpoints *checkpoints, Fault *fault) {
  if (!checkpoints->is_under_way) return CHECKPOINT_NONE;
  for (int64_t until = clock_steady() + COPYING_SLICE; !must_wait(checkpoints);) {
    if (!checkpoints->is_copying) return conclude(checkpoints, fault) ? CHECKPOINT_DONE : CHECKPOINT_FAILED;
    if (clock_steady() >= until) return CHECKPOINT_COPYING;
    if (!archive_save_pieces(&checkpoints->archive)) end_copying(checkpoints);
  }
  return CHECKPOINT_WAITING;
}

bool checkpoints_finish(Checkpoints *checkpoints, Fault *fault) {
  if (!checkpoints->is_under_way) return true;
  while (checkpoints->is_copying) {
    if (!archive_save_pieces(&checkpoints->archive)) end_copying(checkpoints);
  }
  pthread_mutex_lock(&checkpoints->mutex);
  while (checkpoints->is_writing) pthread_cond_wait(&checkpoints->changed, &checkpoints->mutex);
  pthread_mutex_unlock(&checkpoints->mutex);
  return conclude(checkpoints, fault);
}

void checkpoints_close(Checkpoints *checkpoints, bool is_clean) {
  if (checkpoints->descriptor < 0) return;
  if (checkpoints->is_copying) end_copying(checkpoints);
  if (checkpoints->has_thread) {
    pthread_mutex_lock(&checkpoints->mutex);
    checkpoints->is_quitting = true;
    pthread_cond_broadcast(&checkpoints->changed);
    pthread_mutex_unlock(&checkpoints->mutex);
    pthread_join(checkpoints->thread, NULL);
    checkpoints->has_thread = checkpoints->is_under_way = false;
  }
  if (is_clean) unlinkat(checkpoints->descriptor, RUNNING, 0);
  close(checkpoints->descriptor);
  checkpoints->descriptor = -1;
}
