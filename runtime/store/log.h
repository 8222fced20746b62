// A log: entries of any bytes, numbered one by one, appended at one end and forgotten at the other. The journal, the
// spools and the kept rejects are each a log.
//
// The newest entries lie in memory, in the tail. `log_store` writes them to the log's folder, where they survive a
// kill, and `log_sync` makes them survive a power cut. A log without a folder is a queue in memory.
//
//   first <= end        tail_first <= stored <= end
//
// On disk a log is a row of segments: files that are named by the number of their first entry, in hexadecimal. An entry
// is the low 24 bits of its number, the low 32 bits of an XXH64, its size as a varint, and its bytes. The hash covers
// the size and the bytes, with the whole number as its seed. So after damage a reader can find the next good entry, and
// knows how many it has missed. The file `head` holds `first`.
//
// One thread owns a log. Only `log_sync` may be called from others.
#ifndef WEIR_STORE_LOG_H
#define WEIR_STORE_LOG_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/fault.h"
#include "base/varint.h"

enum { LOG_CHECKSUM_AT = 3, LOG_SIZE_AT = 7, LOG_MAX_HEAD_BYTES = LOG_SIZE_AT + VARINT_MAX_BYTES };

typedef struct Segment {
  uint64_t first;
  uint64_t bytes, synced_bytes;
} Segment;

typedef struct Log {
  uint64_t first, end;  // the oldest entry that is still wanted, and the number that the next one gets

  Buffer tail;
  uint64_t tail_first, stored;
  size_t first_at, stored_at;  // where those two entries start in the tail
  uint64_t tail_origin;        // how many bytes have ever left the front of the tail

  char *folder;  // NULL while it has none
  int folder_descriptor, segment_descriptor, head_descriptor;
  uint64_t segment_limit, disk_bytes;
  uint64_t saved_first;  // the value of `first` in the file `head`

  pthread_mutex_t lock;  // guards the fields from `segments` to `changed`
  Segment *segments;
  size_t segment_count, segment_capacity;
  uint64_t written;  // the segments hold no entry from this one on
  bool has_new_names, has_new_head;
  bool is_sync_wanted, is_closing;
  pthread_cond_t changed;
  pthread_t thread;
  bool has_thread;
  int wake_descriptor;

  pthread_mutex_t sync_lock;  // one sync at a time
  bool must_rewrite;          // the last sync failed, so the next must write the unsynced bytes again
  _Atomic uint64_t synced;    // the stored entries before this one survive a power cut
  atomic_int sync_error;      // the errno of a failed sync, until `log_check_sync` takes it
} Log;

// Takes the memory. No entry can be larger than the tail.
void log_init(Log *log, Arena *arena, uint64_t tail_bytes);

// Gives an empty log its folder, which is created if need be, and finds the entries there. Fails if another log has it.
// Segments are about a sixteenth of `size`. `wake_descriptor` is written when a sync in the background is over.
bool log_open(Log *log, const char *folder, uint64_t size, int wake_descriptor, Fault *fault);

// Opens a log only for reading. It takes no lock, so a run may have the log open meanwhile.
bool log_open_to_read(Log *log, const char *folder, Fault *fault);

// Waits for a sync that is under way, and stores nothing. Safe on a log that has no folder, or is all zeros.
void log_close(Log *log);

// Whether the tail can take an entry of that size now. It makes room by dropping entries that are stored.
bool log_make_room(Log *log, size_t size);

// Appends one entry, made of the parts. False if the tail has no room.
bool log_append(Log *log, const Bytes *parts, size_t part_count);

static inline size_t log_unstored_bytes(const Log *log) { return log->tail.size - log->stored_at; }
static inline uint64_t log_bytes(const Log *log) { return log->disk_bytes + log_unstored_bytes(log); }

// Writes the entries that are only in the tail. After a failure they are still there, and it may be tried again.
bool log_store(Log *log, Fault *fault);

// Frees the tail's entries before `number`. Any that were not stored are gone, and leave a gap in the numbers.
void log_release(Log *log, uint64_t number);

// Gives up the entries before `number`, and deletes the segments that hold no others. If `end` is below `number`, it is
// raised to it.
void log_forget(Log *log, uint64_t number);

// Writes `head`, so that the next run starts at `first`.
bool log_save_head(Log *log, Fault *fault);

// How many more bytes its disk can take, less a margin for the files that share it.
uint64_t log_disk_room(const Log *log);

// Makes all that is stored, and `head`, survive a power cut.
bool log_sync(Log *log, Fault *fault);

// The same on a thread of the log's own. `synced` shows when it is done, and `log_check_sync` whether it failed.
void log_sync_soon(Log *log);
bool log_check_sync(Log *log, Fault *fault);

// The bytes of the entry that starts at `at` and lies whole in the tail.
static inline Bytes log_entry_at(const char *at) {
  Bytes rest = {at + LOG_SIZE_AT, VARINT_MAX_BYTES};
  size_t size = (size_t)varint_take(&rest);
  return (Bytes){rest.data, size};
}

#endif
