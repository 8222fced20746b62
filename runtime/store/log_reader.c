#include "store/log_reader.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/segment.h"

enum {
  READ_BYTES = 64 * 1024,
  SMALLEST_ENTRY_BYTES = LOG_SIZE_AT + 1,
  NUMBER_MASK = 0xffffff,
};

void log_reader_init(LogReader *reader, Arena *arena, const Log *log, uint64_t largest_entry) {
  *reader =
      (LogReader){.log = log, .buffer = arena_buffer(arena, max_u64(largest_entry + LOG_MAX_HEAD_BYTES, READ_BYTES))};
}

void log_reader_close(LogReader *reader) {
  free(reader->grown);
  reader->grown = NULL;
}

static void start_at(LogReader *reader, LogPlace place, uint64_t offset, uint64_t expected) {
  reader->place = place;
  reader->offset = offset;
  reader->expected = expected;
  reader->skipped = reader->buffer.size = reader->at = 0;
}

void log_seek(LogReader *reader, uint64_t number) {
  if (number == reader->next) return;
  reader->next = number;
  reader->place = LOG_NOWHERE;
}

// Moves on to a later entry. Those in between cannot be found.
static void jump_to(LogReader *reader, uint64_t number) {
  if (number <= reader->next) return;
  reader->lost += number - reader->next;
  reader->next = number;
}

static void enter_tail(LogReader *reader) {
  const Log *log = reader->log;
  jump_to(reader, log->tail_first);
  start_at(reader, LOG_IN_TAIL, log->tail_origin + log->first_at, log->tail_first);
}

static void enter_segment(LogReader *reader, size_t index) {
  const Log *log = reader->log;
  if (index == log->segment_count || reader->next >= log->tail_first) {
    enter_tail(reader);
    return;
  }
  reader->segment = log->segments[index].first;
  jump_to(reader, reader->segment);
  start_at(reader, LOG_IN_SEGMENT, 0, reader->segment);
}

// How many segments start at or before `number`.
static size_t segments_up_to(const Log *log, uint64_t number) {
  size_t low = 0, high = log->segment_count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (log->segments[middle].first <= number) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

static void find_place(LogReader *reader) {
  size_t count = segments_up_to(reader->log, reader->next);
  enter_segment(reader, count ? count - 1 : 0);
}

static bool reserve(LogReader *reader, size_t bytes) {
  if (bytes <= reader->buffer.capacity) return true;
  char *grown = realloc(reader->grown, bytes);
  if (!grown) return false;
  reader->grown = grown;
  reader->buffer = (Buffer){.data = grown, .capacity = bytes};
  return true;
}

// Finds the entry at `at`. Returns how many bytes it takes there, which may be more than the buffer holds.
static inline uint64_t measure(const LogReader *reader, Bytes *entry) {
  const char *start = reader->buffer.data + reader->at;
  size_t held = reader->buffer.size - reader->at;
  if (held < SMALLEST_ENTRY_BYTES) return SMALLEST_ENTRY_BYTES;
  Bytes rest = {start + LOG_SIZE_AT, held - LOG_SIZE_AT};
  uint32_t size = (uint32_t)varint_take(&rest);
  *entry = (Bytes){rest.data, size};
  bool is_size_cut = rest.size == 0 && (rest.data[-1] & 0x80);
  return (uint64_t)(rest.data - start) + size + is_size_cut;
}

// The tail ------------------------------------------------------------------------------------------------------------

// Copies the next entries from the tail into the buffer, because an append may move the tail's bytes. False if the
// entry that the reader is at has left the tail.
static bool refill_from_tail(LogReader *reader) {
  const Log *log = reader->log;
  if (reader->expected < log->tail_first) return false;
  reader->offset += reader->at;
  size_t from = (size_t)(reader->offset - log->tail_origin);
  const char *start = log->tail.data + from;
  Bytes entry = log_entry_at(start);
  size_t bytes = max_size((size_t)(entry.data + entry.size - start), min_size(log->tail.size - from, READ_BYTES));
  bool has_room = reserve(reader, bytes);
  assert(has_room);
  memcpy(reader->buffer.data, start, bytes);
  reader->buffer.size = bytes;
  reader->at = 0;
  return true;
}

// The segments --------------------------------------------------------------------------------------------------------

static bool means_damage(int error) { return error == EIO || error == ENOENT || error == EBADMSG || error == EUCLEAN; }

// Reads on until `bytes` lie at `at`. False if the segment has not that many. What the disk cannot give is left as
// zeros, which are then passed over like any damage.
static bool refill_from_segment(LogReader *reader, const Segment *segment, uint64_t bytes) {
  uint64_t offset = reader->offset + reader->at;
  if (bytes > segment->bytes - offset || !reserve(reader, (size_t)bytes)) return false;
  size_t size = (size_t)min_u64(segment->bytes - offset, max_u64(bytes, READ_BYTES));
  int file = segment_open(reader->log, segment->first, O_RDONLY);
  ssize_t got = file < 0 ? -1 : pread(file, reader->buffer.data, size, (off_t)offset);
  if (got < 0 && !means_damage(errno)) reader->error = errno;
  if (file >= 0) close(file);
  if (reader->error) size = 0;
  size_t good = got > 0 ? (size_t)got : 0;
  memset(reader->buffer.data + good, 0, size - good);
  reader->offset = offset;
  reader->buffer.size = size;
  reader->at = 0;
  return !reader->error;
}

static bool hold(LogReader *reader, uint64_t bytes) {
  if (bytes <= reader->buffer.size - reader->at) return true;
  size_t count = segments_up_to(reader->log, reader->segment);
  const Segment *segment = count ? &reader->log->segments[count - 1] : NULL;
  return segment && segment->first == reader->segment && refill_from_segment(reader, segment, bytes);
}

// Whether a good entry starts at `at`. If so, it lies whole in the buffer, and `expected` is its number.
static bool is_at_good_entry(LogReader *reader) {
  uint32_t low = 0, checksum = 0;
  memcpy(&low, reader->buffer.data + reader->at, LOG_CHECKSUM_AT);
  uint64_t missed = (low - reader->expected) & NUMBER_MASK;
  if (missed > reader->skipped / SMALLEST_ENTRY_BYTES) return false;
  Bytes entry = {0};
  for (uint64_t bytes = 0; (bytes = measure(reader, &entry)) > reader->buffer.size - reader->at;) {
    if (!hold(reader, bytes)) return false;
  }
  const char *start = reader->buffer.data + reader->at, *sized = start + LOG_SIZE_AT;
  memcpy(&checksum, start + LOG_CHECKSUM_AT, sizeof checksum);
  Bytes covered = {sized, (size_t)(entry.data + entry.size - sized)};
  if (checksum != segment_checksum(reader->expected + missed, covered)) return false;
  reader->expected += missed;
  reader->skipped = 0;
  jump_to(reader, reader->expected);
  return true;
}

// False at the end of the segment.
static bool find_good_entry(LogReader *reader) {
  for (; hold(reader, SMALLEST_ENTRY_BYTES); reader->at++, reader->skipped++) {
    if (is_at_good_entry(reader)) return true;
    if (reader->error) break;
  }
  return false;
}

// Brings the entry `expected` whole into the buffer. After false the reader has moved elsewhere, and must try again.
static bool bring_entry(LogReader *reader) {
  if (reader->place == LOG_IN_SEGMENT) {
    if (find_good_entry(reader)) return true;
    if (!reader->error) enter_segment(reader, segments_up_to(reader->log, reader->segment));
    return false;
  }
  if (reader->place == LOG_IN_TAIL && refill_from_tail(reader)) return true;
  find_place(reader);
  return false;
}

bool log_read(LogReader *reader, uint64_t before, Bytes *entry) {
  if (reader->next < reader->log->first) log_seek(reader, reader->log->first);
  if (before > reader->log->end) before = reader->log->end;
  reader->error = 0;
  while (reader->next < before && !reader->error) {
    bool is_held = reader->place == LOG_IN_TAIL && measure(reader, entry) <= reader->buffer.size - reader->at;
    if (!is_held) {
      if (!bring_entry(reader) || reader->next >= before) continue;
      measure(reader, entry);
    }
    reader->at = (size_t)(entry->data + entry->size - reader->buffer.data);
    if (reader->expected++ < reader->next) continue;
    reader->next++;
    return true;
  }
  return false;
}

bool log_check_read(const LogReader *reader, Fault *fault) {
  errno = reader->error;
  return !reader->error || fault_from_errno(fault, "read", reader->log->folder);
}
