#include "store/log.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/thread.h"
#include "store/folder.h"
#include "store/log_reader.h"
#include "store/segment.h"

enum {
  FORMAT_VERSION = 2,
  SEGMENTS_PER_SIZE = 16,
  // To seek to an entry, a reader scans its segment from the start, so segments are kept small.
  LARGEST_SEGMENT_BYTES = 4 << 20,
  DISK_MARGIN_BYTES = 128 * 1024,
};

static const char HEAD[] = "head";

// The file `head`. It is written in place, and is far smaller than a sector, so a power cut leaves it old or new.
typedef struct Head {
  uint64_t version, first, written, checksum;
} Head;

static uint64_t head_checksum(const Head *head) {
  return checksum_of((Bytes){(const char *)head, offsetof(Head, checksum)}, 0);
}

static void close_descriptor(int *descriptor) {
  if (*descriptor >= 0) close(*descriptor);
  *descriptor = -1;
}

void log_init(Log *log, Arena *arena, uint64_t tail_bytes) {
  *log = (Log){.tail = arena_buffer(arena, tail_bytes + LOG_MAX_HEAD_BYTES),
               .folder_descriptor = -1,
               .segment_descriptor = -1,
               .head_descriptor = -1,
               .lock = PTHREAD_MUTEX_INITIALIZER,
               .changed = PTHREAD_COND_INITIALIZER,
               .sync_lock = PTHREAD_MUTEX_INITIALIZER};
}

// The tail ------------------------------------------------------------------------------------------------------------

static void drop_tail_front(Log *log) {
  memmove(log->tail.data, log->tail.data + log->first_at, log->tail.size - log->first_at);
  log->tail_origin += log->first_at;
  log->tail.size -= log->first_at;
  log->stored_at -= log->first_at;
  log->first_at = 0;
}

bool log_make_room(Log *log, size_t size) {
  size += LOG_MAX_HEAD_BYTES;
  if (size <= log->tail.capacity - log->tail.size) return true;
  if (size > log->tail.capacity - log_unstored_bytes(log)) return false;
  log->tail_first = log->stored;
  log->first_at = log->stored_at;
  drop_tail_front(log);
  return true;
}

// An entry gets its number and checksum only when it is stored, which most entries of a spool never are.
bool log_append(Log *log, const Bytes *parts, size_t part_count) {
  size_t size = 0;
  for (size_t i = 0; i < part_count; i++) size += parts[i].size;
  if (!log_make_room(log, size)) return false;
  char *to = varint_put(log->tail.data + log->tail.size + LOG_SIZE_AT, size);
  for (size_t i = 0; i < part_count; i++) {
    if (parts[i].size) memcpy(to, parts[i].data, parts[i].size);
    to += parts[i].size;
  }
  log->tail.size = (size_t)(to - log->tail.data);
  log->end++;
  return true;
}

void log_release(Log *log, uint64_t number) {
  assert(number <= log->end);
  if (number == log->end) {
    log->tail_first = number;
    log->first_at = log->tail.size;
  }
  for (; log->tail_first < number; log->tail_first++) {
    Bytes entry = log_entry_at(log->tail.data + log->first_at);
    log->first_at = (size_t)(entry.data + entry.size - log->tail.data);
  }
  if (log->stored < log->tail_first) {
    log->stored = log->tail_first;
    log->stored_at = log->first_at;
  }
  // Once half of the tail's bytes are released, the rest moves to the front, so that the same memory stays in the
  // cache.
  if (log->first_at >= log->tail.size - log->first_at) drop_tail_front(log);
}

// Storing -------------------------------------------------------------------------------------------------------------

static void seal_unstored(Log *log) {
  char *at = log->tail.data + log->stored_at;
  for (uint64_t number = log->stored; number < log->end; number++) {
    Bytes entry = log_entry_at(at);
    size_t bytes = (size_t)(entry.data + entry.size - at);
    uint32_t checksum = segment_checksum(number, (Bytes){at + LOG_SIZE_AT, bytes - LOG_SIZE_AT});
    memcpy(at, &number, LOG_CHECKSUM_AT);
    memcpy(at + LOG_CHECKSUM_AT, &checksum, sizeof checksum);
    at += bytes;
  }
}

// Call with the lock held, once other threads may use the log.
static bool add_segment(Log *log, Segment segment) {
  if (log->segment_count == log->segment_capacity) {
    size_t capacity = 2 * log->segment_capacity + SEGMENTS_PER_SIZE;
    Segment *segments = realloc(log->segments, capacity * sizeof(Segment));
    if (!segments) return false;
    log->segments = segments;
    log->segment_capacity = capacity;
  }
  log->segments[log->segment_count++] = segment;
  log->disk_bytes += segment.bytes;
  return true;
}

static Segment *last_segment(const Log *log) { return &log->segments[log->segment_count - 1]; }

static bool sync_all(Log *log);

// Makes sure that a segment is open for the next write. It starts a new one if the last is full, if entries were
// released unstored (a segment's numbers have no gaps), or if the last is from an earlier run (its end may be torn).
// The old segment is synced first, so a power cut can shorten the log, but leaves no hole in it.
static bool open_segment_for_store(Log *log) {
  if (log->segment_descriptor >= 0 && log->written == log->stored && last_segment(log)->bytes < log->segment_limit) {
    return true;
  }
  if (log->segment_count && atomic_load(&log->synced) < log->written && !sync_all(log)) return false;
  close_descriptor(&log->segment_descriptor);
  int file = segment_open(log, log->stored, O_WRONLY | O_CREAT | O_TRUNC);
  if (file < 0) return false;
  pthread_mutex_lock(&log->lock);
  if (log->segment_count && last_segment(log)->first == log->stored) {  // it held no whole entry
    log->disk_bytes -= last_segment(log)->bytes;
    log->segment_count--;
  }
  bool is_added = add_segment(log, (Segment){.first = log->stored});
  log->written = log->stored;
  log->has_new_names = true;
  pthread_mutex_unlock(&log->lock);
  log->segment_descriptor = file;
  if (!is_added) close_descriptor(&log->segment_descriptor);
  return is_added;
}

bool log_store(Log *log, Fault *fault) {
  if (log->stored == log->end) return true;
  assert(log->folder);
  seal_unstored(log);
  Bytes bytes = {log->tail.data + log->stored_at, log_unstored_bytes(log)};
  if (!open_segment_for_store(log) || !file_write_at(log->segment_descriptor, bytes, last_segment(log)->bytes)) {
    return fault_from_errno(fault, "write to", log->folder);
  }
  pthread_mutex_lock(&log->lock);
  last_segment(log)->bytes += bytes.size;
  log->written = log->end;
  pthread_mutex_unlock(&log->lock);
  log->disk_bytes += bytes.size;
  log->stored = log->end;
  log->stored_at = log->tail.size;
  return true;
}

static void delete_forgotten_segments(Log *log) {
  size_t count = 0;
  for (; count < log->segment_count; count++) {
    uint64_t end = count + 1 < log->segment_count ? log->segments[count + 1].first : log->written;
    if (end > log->first) break;
    unlinkat(log->folder_descriptor, segment_name(log->segments[count].first).text, 0);
    log->disk_bytes -= log->segments[count].bytes;
  }
  if (count == 0) return;
  pthread_mutex_lock(&log->lock);
  log->segment_count -= count;
  memmove(log->segments, log->segments + count, log->segment_count * sizeof(Segment));
  pthread_mutex_unlock(&log->lock);
  if (log->segment_count == 0) close_descriptor(&log->segment_descriptor);
}

void log_forget(Log *log, uint64_t number) {
  if (number <= log->first) return;
  log->first = number;
  if (log->end < number) log->end = number;
  log_release(log, number);
  delete_forgotten_segments(log);
}

bool log_save_head(Log *log, Fault *fault) {
  // `written` counts only synced entries. Otherwise those that a power cut took would be reported as damaged.
  Head head = {.version = FORMAT_VERSION, .first = log->first, .written = atomic_load(&log->synced)};
  head.checksum = head_checksum(&head);
  bool is_new = log->head_descriptor < 0;
  if (is_new) {
    log->head_descriptor = openat(log->folder_descriptor, HEAD, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  }
  if (log->head_descriptor < 0 || !file_write_at(log->head_descriptor, (Bytes){(char *)&head, sizeof head}, 0)) {
    return fault_from_errno(fault, "write to", log->folder);
  }
  log->saved_first = log->first;
  pthread_mutex_lock(&log->lock);
  log->has_new_head = true;
  log->has_new_names |= is_new;
  pthread_mutex_unlock(&log->lock);
  return true;
}

uint64_t log_disk_room(const Log *log) {
  struct statvfs disk;
  if (fstatvfs(log->folder_descriptor, &disk) != 0 || disk.f_blocks == 0) return UINT64_MAX;
  uint64_t bytes = (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
  return bytes > DISK_MARGIN_BYTES ? bytes - DISK_MARGIN_BYTES : 0;
}

// Syncing -------------------------------------------------------------------------------------------------------------

// After a failed sync, Linux marks the pages that it could not write as clean, so the next sync would skip them.
// Writing them again makes them dirty.
static bool rewrite(int file, uint64_t from, uint64_t to) {
  char bytes[16 * 1024];
  while (from < to) {
    ssize_t got = pread(file, bytes, (size_t)min_u64(sizeof bytes, to - from), (off_t)from);
    if (got <= 0 || !file_write_at(file, (Bytes){bytes, (size_t)got}, from)) return false;
    from += (uint64_t)got;
  }
  return true;
}

// A segment that has been deleted meanwhile needs no sync.
static bool sync_segment(const Log *log, const Segment *segment) {
  int file = segment_open(log, segment->first, O_RDWR);
  if (file < 0) return errno == ENOENT;
  bool is_synced = (!log->must_rewrite || rewrite(file, segment->synced_bytes, segment->bytes)) && fdatasync(file) == 0;
  int error = errno;
  close(file);
  errno = error;
  return is_synced;
}

// Marks `done` as synced, and replaces it by the next segment before `end` that needs a sync. False if none does.
static bool next_unsynced(Log *log, Segment *done, uint64_t end) {
  pthread_mutex_lock(&log->lock);
  bool is_found = false;
  for (size_t i = 0; i < log->segment_count && !is_found && log->segments[i].first < end; i++) {
    Segment *segment = &log->segments[i];
    if (done->bytes && segment->first == done->first) segment->synced_bytes = done->bytes;
    is_found = segment->synced_bytes < segment->bytes && (!done->bytes || segment->first > done->first);
    if (is_found) *done = *segment;
  }
  pthread_mutex_unlock(&log->lock);
  return is_found;
}

// Sets errno if it fails.
static bool sync_all(Log *log) {
  pthread_mutex_lock(&log->sync_lock);
  pthread_mutex_lock(&log->lock);
  uint64_t written = log->written;
  bool has_new_names = log->has_new_names || log->must_rewrite, has_new_head = log->has_new_head;
  log->has_new_names = log->has_new_head = false;
  pthread_mutex_unlock(&log->lock);
  bool is_synced = true;
  for (Segment segment = {0}; is_synced && next_unsynced(log, &segment, written);) {
    is_synced = sync_segment(log, &segment);
  }
  is_synced = is_synced && (!has_new_head || fdatasync(log->head_descriptor) == 0) &&
              (!has_new_names || fsync(log->folder_descriptor) == 0);
  log->must_rewrite = !is_synced;
  if (is_synced) atomic_store(&log->synced, written);
  if (!is_synced) atomic_store(&log->sync_error, errno ? errno : EIO);
  pthread_mutex_unlock(&log->sync_lock);
  return is_synced;
}

bool log_sync(Log *log, Fault *fault) { return sync_all(log) || fault_from_errno(fault, "sync", log->folder); }

static void *sync_when_asked(void *context) {
  Log *log = context;
  pthread_mutex_lock(&log->lock);
  while (!log->is_closing) {
    if (!log->is_sync_wanted) {
      pthread_cond_wait(&log->changed, &log->lock);
      continue;
    }
    log->is_sync_wanted = false;
    pthread_mutex_unlock(&log->lock);
    sync_all(log);
    eventfd_write(log->wake_descriptor, 1);
    pthread_mutex_lock(&log->lock);
  }
  pthread_mutex_unlock(&log->lock);
  return NULL;
}

void log_sync_soon(Log *log) {
  if (!log->has_thread) log->has_thread = thread_start(&log->thread, sync_when_asked, log);
  if (!log->has_thread) atomic_store(&log->sync_error, errno);
  pthread_mutex_lock(&log->lock);
  log->is_sync_wanted = true;
  pthread_cond_signal(&log->changed);
  pthread_mutex_unlock(&log->lock);
}

bool log_check_sync(Log *log, Fault *fault) {
  if (!atomic_load_explicit(&log->sync_error, memory_order_relaxed)) return true;
  errno = atomic_exchange(&log->sync_error, 0);
  return fault_from_errno(fault, "sync", log->folder);
}

// Opening -------------------------------------------------------------------------------------------------------------

static int is_segment(const struct dirent *entry) {
  size_t digits = strspn(entry->d_name, "0123456789abcdef");
  return digits == 16 && strcmp(entry->d_name + digits, SEGMENT_SUFFIX) == 0;
}

static int by_name(const struct dirent **a, const struct dirent **b) { return strcmp((*a)->d_name, (*b)->d_name); }

static bool list_segments(Log *log) {
  struct dirent **entries = NULL;
  int count = scandir(log->folder, &entries, is_segment, by_name);
  bool is_listed = count >= 0;
  for (int i = 0; i < count; i++) {
    struct stat file;
    if (fstatat(log->folder_descriptor, entries[i]->d_name, &file, 0) == 0) {
      is_listed &= add_segment(log, (Segment){strtoull(entries[i]->d_name, NULL, 16), (uint64_t)file.st_size, 0});
    } else {
      is_listed &= errno == ENOENT;
    }
    free(entries[i]);
  }
  free((void *)entries);
  return is_listed;
}

// Sets `written` to the number after the last good entry. The tail is empty, and serves as the reader's buffer.
static bool find_end(Log *log, Fault *fault) {
  uint64_t end = last_segment(log)->first;
  log->end = log->tail_first = UINT64_MAX;
  LogReader reader = {.log = log, .next = end, .buffer = log->tail};
  for (Bytes entry; log_read(&reader, UINT64_MAX, &entry);) end = reader.next;
  log_reader_close(&reader);
  log->written = end;
  return log_check_read(&reader, fault);
}

// If `head` is missing or damaged, reading starts at the oldest segment. Entries may then repeat, but none is lost.
static Head read_head(const Log *log) {
  Head head = {0};
  int file = openat(log->folder_descriptor, HEAD, O_RDONLY | O_CLOEXEC);
  bool is_good = file >= 0 && read(file, &head, sizeof head) == sizeof head && head.checksum == head_checksum(&head);
  close_descriptor(&file);
  return is_good ? head : (Head){.version = FORMAT_VERSION};
}

bool log_open_to_read(Log *log, const char *folder, Fault *fault) {
  assert(!log->folder && log->end == 0);
  log->folder = strdup(folder);
  if (log->folder_descriptor < 0) log->folder_descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (!log->folder || log->folder_descriptor < 0 || !list_segments(log)) return fault_from_errno(fault, "read", folder);
  Head head = read_head(log);
  if (head.version > FORMAT_VERSION) return fault_set(fault, REASON_ERROR, "%s was written by a later weir", folder);
  if (log->segment_count && !find_end(log, fault)) return false;
  // Segments are deleted before `head` is updated, so the oldest segment may start after `head.first`.
  log->first = log->saved_first = max_u64(head.first, log->segment_count ? log->segments->first : head.written);
  log->end = log->tail_first = log->stored = max_u64(max_u64(log->written, head.written), log->first);
  return true;
}

bool log_open(Log *log, const char *folder, uint64_t size, int wake_descriptor, Fault *fault) {
  log->wake_descriptor = wake_descriptor;
  log->segment_limit = min_u64(size / SEGMENTS_PER_SIZE, LARGEST_SEGMENT_BYTES);
  log->folder_descriptor = folder_open_private(folder, fault);
  if (log->folder_descriptor < 0) return false;
  if (flock(log->folder_descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fault_from_errno(fault, "lock", folder);
    return fault_set(fault, REASON_ERROR, "cannot use %s: another sink or run has it open", folder);
  }
  if (!log_open_to_read(log, folder, fault)) return false;
  log->has_new_names = log->segment_count > 0;  // the run that wrote them may not have lived to sync them
  delete_forgotten_segments(log);
  return true;
}

void log_close(Log *log) {
  if (!log->tail.data) return;
  if (log->has_thread) {
    pthread_mutex_lock(&log->lock);
    log->is_closing = true;
    pthread_cond_signal(&log->changed);
    pthread_mutex_unlock(&log->lock);
    pthread_join(log->thread, NULL);
    log->has_thread = false;
  }
  close_descriptor(&log->segment_descriptor);
  close_descriptor(&log->head_descriptor);
  close_descriptor(&log->folder_descriptor);
  free(log->segments);
  free(log->folder);
  log->segments = NULL;
  log->segment_count = log->segment_capacity = 0;
  log->folder = NULL;
}
