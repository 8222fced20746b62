// Recordings: messages with their arrival times, as `weir record` saves them. All numbers are little-endian.
//
//   file    "\x89weirrec", u32 version, then any number of entries
//   entry   u32 size of the body, u32 that size with every bit flipped, the low u32 of the body's XXH64, the body
//   body    i64 arrival in nanoseconds since 1970, then for each frame a u32 size and its bytes
//
// The size is given twice so that an entry whose body is damaged can be stepped over.
#ifndef WEIR_CONNECTOR_RECORDING_H
#define WEIR_CONNECTOR_RECORDING_H

#include "connector/connector.h"

// The most that one entry takes beyond the bytes of its frames.
enum { RECORDING_ENTRY_OVERHEAD = 20 + 4 * MESSAGE_MAX_FRAMES };

// Writing: a header once, then an entry for each message, whose `arrival` the caller sets. Send the bytes to a file
// outlet. Each returns false, and appends nothing, if it does not fit.
bool recording_append_header(Buffer *out);
bool recording_append(Buffer *out, const Message *message);

// Whether these are the first bytes of a recording, of any version.
bool recording_starts(Bytes bytes);

// Whether `path` is a regular file that holds one. It never opens a pipe, whose bytes could not be put back.
bool recording_is_at(const char *path);

#endif
