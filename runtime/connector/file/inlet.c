// Reads a file, a named pipe or stdin as one run of bytes.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "connector/catalog.h"
#include "connector/file.h"
#include "connector/recording.h"
#include "connector/support.h"
#include "connector/transports.h"

typedef struct FileInlet {
  Inlet inlet;
  ConnectorSetup setup;
  const char *path;  // NULL for stdin
  int descriptor;
  bool is_regular;
  uint64_t inode;
} FileInlet;

static const char *name_of(const FileInlet *self) { return self->path ? self->path : "stdin"; }

static bool open_file(Inlet *inlet, Fault *fault) {
  FileInlet *self = (FileInlet *)inlet;
  // Without O_NONBLOCK, opening a named pipe would wait for its writer.
  self->descriptor = self->path ? open(self->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : STDIN_FILENO;
  struct stat file;
  if (self->descriptor < 0 || fstat(self->descriptor, &file) != 0) {
    return fault_from_errno(fault, "read", name_of(self));
  }
  if (S_ISDIR(file.st_mode)) return fault_set(fault, REASON_ERROR, "cannot read %s: it is a directory", name_of(self));
  self->is_regular = S_ISREG(file.st_mode);
  self->inode = file.st_ino;
  inlet->is_pipe = !self->path || !self->is_regular;
  inlet->position = 0;
  if (self->is_regular) {
    inlet->size = (uint64_t)file.st_size;
    transports_set_use(self->setup.transports, &file, FILE_READ);
    posix_fadvise(self->descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
  }
  return true;
}

static Receipt read_file(Inlet *inlet, Buffer *into, Fault *fault) {
  FileInlet *self = (FileInlet *)inlet;
  if (into->size == into->capacity) return RECEIPT_DATA;
  // Setting O_NONBLOCK on stdin would change it for other processes too, so this polls before it reads.
  if (!self->is_regular && poll(&(struct pollfd){self->descriptor, POLLIN, 0}, 1, 0) <= 0) return RECEIPT_NOTHING;
  ssize_t got = read(self->descriptor, into->data + into->size, into->capacity - into->size);
  if (got < 0) {
    if (errno == EAGAIN || errno == EINTR) return RECEIPT_NOTHING;
    fault_from_errno(fault, "read", name_of(self));
    return RECEIPT_FAILED;
  }
  if (inlet->position == 0 && plan_text_is(self->setup.plan, "kind", "file") &&
      recording_starts((Bytes){into->data + into->size, (size_t)got})) {
    fault_set(fault, REASON_ERROR, "%s holds a recording, which is read only from a file given by name", name_of(self));
    return RECEIPT_FAILED;
  }
  into->size += (size_t)got;
  inlet->position += (uint64_t)got;
  return got > 0 ? RECEIPT_DATA : RECEIPT_END;
}

static void watch_file(Inlet *inlet, Watch *watch) {
  watch_descriptor(watch, ((FileInlet *)inlet)->descriptor, POLLIN);
}

static void persist_file(Inlet *inlet, Archive *archive, size_t unread) {
  FileInlet *self = (FileInlet *)inlet;
  FilePlace place = file_place_at(self->descriptor, self->is_regular ? inlet->position - unread : 0);
  file_place_persist(&place, archive);
  if (!archive->loading || archive->failed) return;
  bool is_same = file_has_place(self->descriptor, place);
  if (!is_same) console_say(self->setup.console, "%s is not the file that the saved state had read", self->path);
  if (archive_require(archive, is_same) && self->is_regular) {
    archive_require(archive, lseek(self->descriptor, (off_t)place.position, SEEK_SET) >= 0);
    inlet->position = place.position;
  }
}

// The inode number tells a file that has moved from a copy, and the contents tell it from a new file that has been
// given the same number.
static bool persist_identity(Inlet *inlet, Archive *archive) {
  FileInlet *self = (FileInlet *)inlet;
  FilePlace place = file_place_at(self->descriptor, self->is_regular ? inlet->position : 0);
  uint64_t inode = self->inode;
  archive_u64(archive, &inode);
  file_place_persist(&place, archive);
  return archive->loading && place.position && inode == self->inode && file_has_place(self->descriptor, place);
}

static void close_file(Inlet *inlet) {
  FileInlet *self = (FileInlet *)inlet;
  if (self->path && self->descriptor >= 0) close(self->descriptor);
  self->descriptor = -1;
}

Inlet *file_inlet_create(const ConnectorSetup *setup) {
  FileInlet *self = ARENA_NEW(setup->arena, FileInlet);
  self->inlet = (Inlet){.open = open_file, .read = read_file, .watch = watch_file, .close = close_file};
  self->setup = setup_keep(setup);
  self->path = plan_text(self->setup.plan, "path");
  self->descriptor = -1;
  if (!self->path) return &self->inlet;
  self->inlet.persist = persist_file;
  self->inlet.persist_identity = persist_identity;
  return &self->inlet;
}
