// Reads a log's entries in order, from its tail or its segments. Any number of readers may follow one log, on the
// thread that owns it.
//
// Damaged entries are passed over, so the numbers that are missing tell how many there were.
#ifndef WEIR_STORE_LOG_READER_H
#define WEIR_STORE_LOG_READER_H

#include "store/log.h"

typedef enum LogPlace { LOG_NOWHERE, LOG_IN_TAIL, LOG_IN_SEGMENT } LogPlace;

typedef struct LogReader {
  const Log *log;
  uint64_t next;  // the lowest number that it may still give
  uint64_t lost;  // entries that were damaged or could not be read; its user may reset this

  int error;  // the errno at which the last `log_read` stopped, such as for want of a descriptor; a later one may go on

  LogPlace place;
  uint64_t segment;   // the segment that it is in, as the number of that segment's first entry
  uint64_t offset;    // of the buffer's first byte: in that segment, or among all bytes that the tail has held
  uint64_t expected;  // the number of the entry at `at`; it is below `next` while the reader catches up
  uint64_t skipped;   // bytes of damage since the last good entry
  Buffer buffer;
  size_t at;
  char *grown;  // a larger buffer from the heap, for an entry stored by a run with a larger `message` limit
} LogReader;

void log_reader_init(LogReader *reader, Arena *arena, const Log *log, uint64_t largest_entry);
void log_reader_close(LogReader *reader);

void log_seek(LogReader *reader, uint64_t number);

// Gives the next entry if its number is below `before`. That number is then `next - 1`. The bytes last until the
// reader's next call.
bool log_read(LogReader *reader, uint64_t before, Bytes *entry);

// False if the last `log_read` stopped at an error, and not at the end.
bool log_check_read(const LogReader *reader, Fault *fault);

#endif
