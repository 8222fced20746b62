#include "connector/file/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/cxx.h"
#include "connector/header.h"
#include "connector/support.h"
#include "connector/transports.h"

enum { PENDING_BYTES = 64 * 1024 };

// Opening ------------------------------------------------------------------------------------------------------------

// An extended attribute of the file: where its last header starts, in decimal.
static const char LAST_HEADER_AT[] = "user.weir.header_at";
enum { OFFSET_DIGITS = 20 };

// An empty input has nothing to lose, and a new file may have been given the inode of an input that is gone.
static bool require_unused(OutputFile *self, const char *name, const struct stat *file, Fault *fault) {
  FileUse use = S_ISREG(file->st_mode) ? transports_use_of(self->setup.transports, file) : FILE_UNUSED;
  if (use == FILE_READ && file->st_size > 0) {
    return fault_set(fault, REASON_ERROR, "cannot write %s: it is also an input of this run", name);
  }
  bool is_own = self->is_claimed && file_is_same(file, &self->file);
  return use != FILE_WRITTEN || is_own || !self->path ||
         fault_set(fault, REASON_ERROR, "cannot write %s: another output of this run goes there", name);
}

static void release_claim(OutputFile *self) {
  if (self->is_claimed) transports_set_use(self->setup.transports, &self->file, FILE_UNUSED);
  self->is_claimed = false;
}

static void replace_new_folder(OutputFile *self, int folder) {
  int old = atomic_exchange(&self->new_folder, folder);
  if (old >= 0) close(old);
}

// `dup3` exchanges the file in one step, so `sync` never meets a closed descriptor. Sets errno if it fails.
static bool take_over(OutputFile *self, int opened) {
  if (self->descriptor < 0) {
    self->descriptor = opened;
    return true;
  }
  self->has_left_a_file = true;
  return dup3(opened, self->descriptor, O_CLOEXEC) >= 0 && close(opened) == 0;
}

// If it fails, it closes a file that was opened by name.
static bool adopt(OutputFile *self, const char *name, int opened, Fault *fault) {
  if (opened < 0) return fault_from_errno(fault, "write", name);
  struct stat file;
  if (!(fstat(opened, &file) == 0 || fault_from_errno(fault, "write", name)) ||
      !require_unused(self, name, &file, fault) ||
      !(take_over(self, opened) || fault_from_errno(fault, "write", name))) {
    if (self->path) close(opened);
    return false;
  }
  release_claim(self);
  if (name != self->name) snprintf(self->name, sizeof self->name, "%s", name);
  self->file = file;
  self->is_regular = S_ISREG(file.st_mode);
  self->has_written = self->ends_cleanly = false;
  self->last_header = 0;
  return true;
}

// A regular file is also read, for its fingerprint. A pipe must not be, or its reader's end would go unnoticed.
bool output_open(OutputFile *self, const char *path, Fault *fault) {
  if (!output_flush(&self->outlet, fault)) return false;
  struct stat file;
  bool is_special = stat(path, &file) == 0 && !S_ISREG(file.st_mode), is_first = self->descriptor < 0;
  int opened = open(path, (is_special ? O_WRONLY : O_RDWR) | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
  if (!adopt(self, path, opened, fault)) return false;
  if (is_first && !is_special) replace_new_folder(self, file_open_folder_of(path));
  return true;
}

bool output_open_stdout(OutputFile *self, Fault *fault) { return adopt(self, "stdout", STDOUT_FILENO, fault); }

// Whether the file is stdout or stderr, even by a name such as /dev/stdout. weir never truncates those: whoever
// redirected the stream has chosen whether it is emptied.
static bool is_standard_stream(const struct stat *file) {
  struct stat stream;
  return (fstat(STDOUT_FILENO, &stream) == 0 && file_is_same(&stream, file)) ||
         (fstat(STDERR_FILENO, &stream) == 0 && file_is_same(&stream, file));
}

bool output_claim(OutputFile *self) {
  self->is_claimed = self->is_regular && !is_standard_stream(&self->file);
  if (self->is_claimed) transports_set_use(self->setup.transports, &self->file, FILE_WRITTEN);
  return self->is_claimed;
}

bool output_reopen(Outlet *outlet, Fault *fault) {
  OutputFile *self = (OutputFile *)outlet;
  struct stat named;
  if (!self->is_regular || is_standard_stream(&self->file)) return true;
  if (stat(self->name, &named) == 0 && file_is_same(&named, &self->file)) return true;
  if (!output_open(self, self->name, fault)) return false;
  output_claim(self);
  return true;
}

void output_close(Outlet *outlet) {
  OutputFile *self = (OutputFile *)outlet;
  release_claim(self);
  replace_new_folder(self, -1);
  header_free(&self->header);
  if (self->path && self->descriptor >= 0) close(self->descriptor);
  self->descriptor = -1;
}

// Writing ------------------------------------------------------------------------------------------------------------

uint64_t output_length(const OutputFile *self) {
  struct stat file;
  return self->is_regular && fstat(self->descriptor, &file) == 0 ? (uint64_t)file.st_size : 0;
}

bool output_cut(OutputFile *self, uint64_t length, Fault *fault) {
  buffer_truncate(&self->pending, 0);
  self->ends_cleanly = false;
  return length >= output_length(self) || ftruncate(self->descriptor, (off_t)length) == 0 ||
         fault_from_errno(fault, "write", self->name);
}

OutputEnd output_persist_end(const OutputFile *self, Archive *archive) {
  OutputEnd end = {file_place_at(self->descriptor, output_length(self)), self->last_header};
  file_place_persist(&end.place, archive);
  if (!archive->is_format_1) archive_u64(archive, &end.last_header);
  return end;
}

// A file that was rotated or replaced meanwhile is not truncated, and does not keep the run from starting.
bool output_go_back(OutputFile *self, OutputEnd end, Fault *fault) {
  if (file_has_place(self->descriptor, end.place)) {
    self->last_header = end.last_header;
    return output_cut(self, end.place.position, fault);
  }
  console_say(self->setup.console, "%s no longer holds what was written before the restart; new rows are added to it",
              self->name);
  return true;
}

// Whether `next` is lines of text, and the file ends within a line. A line end would spoil a binary format.
static bool ends_within_line(const OutputFile *self, uint64_t length, Bytes next) {
  char last = '\n';
  return length && pread(self->descriptor, &last, 1, (off_t)length - 1) == 1 && last != '\n' &&
         next.data[next.size - 1] == '\n' && cxx_is_utf8(next.data, next.size);
}

// A write that a full disk cuts short is taken back, so that the file still ends with a whole record.
static bool write_bytes(OutputFile *self, Bytes bytes, Fault *fault) {
  if (bytes.size == 0) return true;
  uint64_t length = output_length(self);
  bool needs_line_end = !self->ends_cleanly && ends_within_line(self, length, bytes);
  self->has_written = self->ends_cleanly = true;
  if ((!needs_line_end || file_write_all(self->descriptor, bytes_of("\n"))) &&
      file_write_all(self->descriptor, bytes)) {
    return true;
  }
  fault_from_errno(fault, "write", self->name);
  if (self->is_regular && !is_standard_stream(&self->file)) output_cut(self, length, &(Fault){0});
  return false;
}

// The length is asked for each time, as logrotate's `copytruncate` empties a file that stays open.
static bool is_blank(const OutputFile *self) {
  return self->is_regular ? output_length(self) == 0 : !self->has_written;
}

// Looks at the file's last header: the one that its attribute points to, or else its first line.
static bool is_under_header(const OutputFile *self) {
  char part[512], digits[OFFSET_DIGITS + 1] = "";
  fgetxattr(self->descriptor, LAST_HEADER_AT, digits, OFFSET_DIGITS);
  uint64_t start = strtoull(digits, NULL, 10);
  for (size_t at = 0; at < self->header.size; at += sizeof part) {
    Bytes wanted = {self->header.data + at, min_size(sizeof part, self->header.size - at)};
    ssize_t got = pread(self->descriptor, part, wanted.size, (off_t)(start + at));
    if (got < 0 || !bytes_equal(wanted, (Bytes){part, (size_t)got})) return false;
  }
  return true;
}

static bool write_header(OutputFile *self, Fault *fault) {
  if (!write_bytes(self, self->header, fault)) return false;
  if (!self->is_regular) return true;
  char digits[OFFSET_DIGITS + 1];
  int size = snprintf(digits, sizeof digits, "%" PRIu64, output_length(self) - self->header.size);
  fsetxattr(self->descriptor, LAST_HEADER_AT, digits, (size_t)size, 0);
  return true;
}

// Writes the header to a blank file, and also after another script's rows: under their header, the values of the
// next ones would be in the wrong columns.
static bool ensure_header(OutputFile *self, Fault *fault) {
  if (self->header.size == 0) return true;
  uint64_t hash = checksum_of(self->header, 0);
  bool is_in_force = !is_blank(self) && (self->last_header ? self->last_header == hash : is_under_header(self));
  self->last_header = hash;
  return is_in_force || write_header(self, fault);
}

bool output_write(OutputFile *self, Bytes records, Fault *fault) {
  return ensure_header(self, fault) && write_bytes(self, records, fault);
}

bool output_flush(Outlet *outlet, Fault *fault) {
  OutputFile *self = (OutputFile *)outlet;
  Bytes records = buffer_bytes(&self->pending);
  buffer_truncate(&self->pending, 0);
  return records.size == 0 || output_write(self, records, fault);
}

bool output_append(OutputFile *self, Bytes record, Fault *fault) {
  if (record.size > self->pending.capacity - self->pending.size && !output_flush(&self->outlet, fault)) return false;
  if (record.size > self->pending.capacity) return output_write(self, record, fault);
  buffer_append(&self->pending, record);
  return true;
}

// The header is written at once, so that a run with no rows leaves it too.
bool output_set_header(Outlet *outlet, Bytes header, bool is_new, Fault *fault) {
  OutputFile *self = (OutputFile *)outlet;
  if (!output_flush(outlet, fault) || !header_replace(&self->header, header, fault)) return false;
  // stdout cannot be read to see its header.
  if (!self->path && !is_new && !self->last_header) self->last_header = checksum_of(header, 0);
  return self->descriptor < 0 || ensure_header(self, fault);
}

// Syncing ------------------------------------------------------------------------------------------------------------

// Files that the outlet wrote earlier, and their directory entries, are covered by a sync of the whole file system.
// That keeps the loop from waiting for the disk each time that it moves to another file.
static bool sync_once(OutputFile *self) {
  if (fdatasync(self->descriptor) != 0) return false;
  if (atomic_exchange(&self->has_left_a_file, false) && syncfs(self->descriptor) != 0) return false;
  int folder = atomic_exchange(&self->new_folder, -1);
  if (folder < 0) return true;
  int error = fsync(folder) == 0 ? 0 : errno;
  close(folder);
  errno = error;
  return !error || error == EINVAL;  // some file systems cannot sync a folder
}

// Linux reports a lost write to one sync only. The next would succeed, and a checkpoint would count those rows as safe.
static bool sync_output(Outlet *outlet, Fault *fault) {
  OutputFile *self = (OutputFile *)outlet;
  if (self->is_regular && !self->sync_error && !sync_once(self)) self->sync_error = errno;
  errno = self->sync_error;
  return !self->sync_error || fault_from_errno(fault, "write", self->path ? self->path : "stdout");
}

void *output_create(const ConnectorSetup *setup, size_t size, bool is_buffered) {
  OutputFile *self = arena_take(setup->arena, 1, size);
  self->outlet = (Outlet){.set_header = output_set_header, .sync = sync_output, .close = output_close};
  self->setup = setup_keep(setup);
  self->path = plan_text(self->setup.plan, "path");
  self->descriptor = self->new_folder = -1;
  if (!is_buffered) return self;
  self->outlet.flush = output_flush;
  self->pending = arena_buffer(setup->arena, PENDING_BYTES);
  return self;
}
