// Saved state: a sequence of little-endian 64-bit words.
//
// One `persist` function per structure both saves and loads, so the two cannot drift apart. It writes what the state
// means (keys, rows and aggregate words, oldest first), never indices, hashes or capacities: the loader may have
// larger bounds, another word size and another hash seed. It loads into a structure that is still empty, and trusts
// nothing that it reads. After a failure every read gives zero.
#ifndef WEIR_BASE_ARCHIVE_H
#define WEIR_BASE_ARCHIVE_H

#include "base/bytes.h"

typedef struct Archive {
  char *data;
  size_t at, end;
  bool loading;
  bool failed;  // out of room, out of data, or something loaded does not fit
} Archive;

void archive_words(Archive *archive, Word *words, size_t count);
void archive_i64(Archive *archive, int64_t *value);
void archive_u64(Archive *archive, uint64_t *value);
void archive_bool(Archive *archive, bool *value);

// Saves `count`, or loads one. Returns it either way; a loaded count above `limit` fails the archive and gives 0.
size_t archive_count(Archive *archive, size_t count, size_t limit);

// The buffer's contents. Loading fails if they exceed its capacity.
void archive_buffer(Archive *archive, Buffer *buffer);

// Loaded bytes point into the archive.
void archive_bytes(Archive *archive, Bytes *bytes);

// Saves in place what `archive_bytes` loads: whatever is written between the two calls. `start` is the first's result.
size_t archive_begin_bytes(Archive *archive);
void archive_end_bytes(Archive *archive, size_t start);

// Fails the archive unless `holds`. Returns whether the archive is still good.
bool archive_require(Archive *archive, bool holds);

#endif
