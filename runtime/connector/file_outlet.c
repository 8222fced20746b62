// Writes a file, a named pipe or stdout.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "connector/catalog.h"
#include "connector/file.h"
#include "connector/support.h"
#include "connector/transports.h"

typedef struct FileOutlet {
  Outlet outlet;
  ConnectorSetup setup;
  const char *path;  // NULL for stdout
  int descriptor;
  size_t taken;      // of the bytes for which a pipe had no room
  struct stat file;  // as it was opened
  bool is_claimed;   // it is a regular file that no other outlet may take
  bool has_sent;
  bool is_name_synced;  // only the checkpoint thread uses this
} FileOutlet;

static const char *name_of(const FileOutlet *self) { return self->path ? self->path : "stdout"; }

// A regular file is also read, for its fingerprint. A pipe must not be, or its reader's end would go unnoticed.
static int open_path(const char *path) {
  struct stat file;
  bool is_special = stat(path, &file) == 0 && !S_ISREG(file.st_mode);
  return open(path, (is_special ? O_WRONLY : O_RDWR) | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
}

// An empty file has nothing to lose, and a new one may have been given the inode of an input that is gone.
static bool refuse_if_used(const FileOutlet *self, Fault *fault) {
  FileUse use = transports_use_of(self->setup.transports, &self->file);
  if (use == FILE_READ && self->file.st_size > 0) {
    return fault_set(fault, REASON_ERROR, "cannot write %s: it is also an input of this run", name_of(self));
  }
  if (use == FILE_WRITTEN && self->path) {
    return fault_set(fault, REASON_ERROR, "cannot write %s: another output of this run goes there", self->path);
  }
  return true;
}

// Such as /dev/stdout. Whoever redirected it has chosen whether it is emptied.
static bool is_standard_stream(const struct stat *file) {
  for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
    struct stat stream;
    if (fstat(descriptor, &stream) == 0 && stream.st_dev == file->st_dev && stream.st_ino == file->st_ino) return true;
  }
  return false;
}

static bool open_file(Outlet *outlet, bool is_resuming, Fault *fault) {
  FileOutlet *self = (FileOutlet *)outlet;
  self->descriptor = self->path ? open_path(self->path) : STDOUT_FILENO;
  if (self->descriptor < 0 || fstat(self->descriptor, &self->file) != 0) {
    return fault_from_errno(fault, "write", name_of(self));
  }
  if (!S_ISREG(self->file.st_mode)) return true;
  if (!refuse_if_used(self, fault)) return false;
  if (is_standard_stream(&self->file)) return true;
  self->is_claimed = true;
  transports_set_use(self->setup.transports, &self->file, FILE_WRITTEN);
  return is_resuming || ftruncate(self->descriptor, 0) == 0 || fault_from_errno(fault, "write", self->path);
}

// How much can be written without blocking. Asking leaves stdout's flags alone, which other processes share.
static size_t room_in_pipe(int descriptor) {
  if (poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, 0) <= 0) return 0;
  int unread = 0, capacity = ioctl(descriptor, FIONREAD, &unread) == 0 && !unread ? fcntl(descriptor, F_GETPIPE_SZ) : 0;
  return capacity > PIPE_BUF ? (size_t)capacity : PIPE_BUF;
}

static Delivery fill_pipe(FileOutlet *self, Bytes bytes) {
  while (self->taken < bytes.size) {
    Bytes part = {bytes.data + self->taken, min_size(bytes.size - self->taken, room_in_pipe(self->descriptor))};
    if (part.size == 0) return DELIVERY_FULL;
    if (!file_write_all(self->descriptor, part)) return DELIVERY_FAILED;
    self->taken += part.size;
  }
  self->taken = 0;
  return DELIVERY_SENT;
}

// A closed pipe must be an error to report, whatever the host program does with SIGPIPE.
static Delivery send_to_pipe(FileOutlet *self, Bytes bytes, Fault *fault) {
  sigset_t broken_pipe, before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  Delivery delivery = fill_pipe(self, bytes);
  if (delivery == DELIVERY_FAILED) {
    fault_from_errno(fault, "write", name_of(self));
    sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return delivery;
}

static Delivery send_bytes(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  FileOutlet *self = (FileOutlet *)outlet;
  self->has_sent = true;
  if (S_ISFIFO(self->file.st_mode) || S_ISSOCK(self->file.st_mode)) return send_to_pipe(self, payload, fault);
  if (file_write_all(self->descriptor, payload)) return DELIVERY_SENT;
  fault_from_errno(fault, "write", name_of(self));
  return DELIVERY_FAILED;
}

static bool is_blank(Outlet *outlet) {
  const FileOutlet *self = (const FileOutlet *)outlet;
  struct stat file;
  return S_ISREG(self->file.st_mode) && fstat(self->descriptor, &file) == 0 ? file.st_size == 0 : !self->has_sent;
}

static void watch_file(Outlet *outlet, Watch *watch, bool is_blocked) {
  if (is_blocked) watch_descriptor(watch, ((FileOutlet *)outlet)->descriptor, POLLOUT);
}

// A file that was rotated or replaced meanwhile is not ours to cut, and no reason to stay down.
static void persist_file(Outlet *outlet, Archive *archive) {
  FileOutlet *self = (FileOutlet *)outlet;
  struct stat file;
  uint64_t length = self->is_claimed && fstat(self->descriptor, &file) == 0 ? (uint64_t)file.st_size : 0;
  bool is_same = file_persist_place(archive, self->descriptor, &length);
  if (!archive->loading || archive->failed || !self->is_claimed) return;
  if (is_same) {
    archive_require(archive, ftruncate(self->descriptor, (off_t)length) == 0);
  } else {
    console_say(self->setup.console, "%s no longer holds what was written before the restart; new rows are added to it",
                self->path);
  }
}

static bool sync_file(Outlet *outlet, Fault *fault) {
  FileOutlet *self = (FileOutlet *)outlet;
  if (!S_ISREG(self->file.st_mode)) return true;
  if (fdatasync(self->descriptor) != 0) return fault_from_errno(fault, "write", name_of(self));
  int folder = self->is_claimed && !self->is_name_synced ? file_open_folder_of(self->path) : -1;
  if (folder >= 0) {
    self->is_name_synced = fsync(folder) == 0;
    close(folder);
  }
  return true;
}

static void close_file(Outlet *outlet) {
  FileOutlet *self = (FileOutlet *)outlet;
  if (self->is_claimed) transports_set_use(self->setup.transports, &self->file, FILE_UNUSED);
  if (self->path && self->descriptor >= 0) close(self->descriptor);
  self->is_claimed = false;
  self->descriptor = -1;
}

Outlet *file_outlet_create(const ConnectorSetup *setup) {
  FileOutlet *self = ARENA_NEW(setup->arena, FileOutlet);
  self->outlet = (Outlet){.open = open_file,
                          .send = send_bytes,
                          .watch = watch_file,
                          .is_blank = is_blank,
                          .sync = sync_file,
                          .close = close_file};
  self->setup = setup_keep(setup);
  self->path = plan_text(self->setup.plan, "path");
  self->descriptor = -1;
  if (self->path) self->outlet.persist = persist_file;
  return &self->outlet;
}
