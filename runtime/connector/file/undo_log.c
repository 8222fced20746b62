#include "connector/file/undo_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "connector/support.h"

// Far more files than a run begins between two checkpoints. The log then takes 1.25 MiB at most.
enum { RING_ENTRIES = 32768 };

typedef struct Entry {
  uint64_t number;
  Undo undo;
  uint64_t checksum;
} Entry;

static uint64_t checksum_of_entry(const Entry *entry) {
  return checksum_of((Bytes){(const char *)entry, offsetof(Entry, checksum)}, 0);
}

static off_t offset_of(uint64_t number) { return (off_t)(number % RING_ENTRIES * sizeof(Entry)); }

bool undo_log_open(UndoLog *log, const char *state_directory, const char *path, Fault *fault) {
  char name[PATH_MAX];
  snprintf(name, sizeof name, "%s/dated-%016" PRIx64, state_directory, checksum_of(bytes_of(path), 0));
  log->next = checksum_of((Bytes){(const char *)(int64_t[]){clock_wall(), clock_steady()}, 2 * sizeof(int64_t)}, 0);
  log->next -= log->next % RING_ENTRIES;  // so that the file grows from its start
  log->descriptor = open(name, O_RDWR | O_CREAT | O_DSYNC | O_CLOEXEC, 0600);
  int folder = log->descriptor < 0 ? -1 : file_open_folder_of(name);
  if (folder < 0) return fault_from_errno(fault, "write", name);
  bool is_synced = fsync(folder) == 0 || errno == EINVAL || fault_from_errno(fault, "write", name);
  close(folder);
  return is_synced;
}

bool undo_log_add(UndoLog *log, Undo undo, Fault *fault) {
  Entry entry = {.number = log->next, .undo = undo};
  entry.checksum = checksum_of_entry(&entry);
  errno = ENOSPC;  // what a short write means
  if (pwrite(log->descriptor, &entry, sizeof entry, offset_of(log->next)) != sizeof entry) {
    return fault_from_errno(fault, "write", "in the state directory");
  }
  log->next++;
  return true;
}

bool undo_log_read(UndoLog *log, Undo *undo) {
  Entry entry;
  if (pread(log->descriptor, &entry, sizeof entry, offset_of(log->next)) != sizeof entry) return false;
  if (entry.number != log->next || entry.checksum != checksum_of_entry(&entry)) return false;
  *undo = entry.undo;
  log->next++;
  return true;
}

void undo_log_close(UndoLog *log) {
  if (log->descriptor >= 0) close(log->descriptor);
  log->descriptor = -1;
}
