// A file of saved state: a header with the format's version and a checksum, and then an archive.
#ifndef WEIR_STATE_FILE_H
#define WEIR_STATE_FILE_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/archive.h"

enum { STATE_FORMAT = 2 };

// A file being written. It needs the alignment that the stack gives it, and the heap would not.
typedef struct StateFile {
  XXH3_state_t checksum;
  int descriptor;
  uint64_t body_bytes;
} StateFile;

// The file must be empty, or have held an earlier state.
void state_file_begin(StateFile *file, int descriptor);

// Both set errno if they fail. Nothing is synced.
bool state_file_append(StateFile *file, Bytes bytes);
bool state_file_end(StateFile *file);

// A file being read.
typedef struct MappedState {
  Bytes file;          // NULL data if nothing is mapped
  ArchiveIndex index;  // only its body is set
  uint64_t version, checksum;
} MappedState;

// Sets errno if it fails.
bool state_file_map(MappedState *state, int descriptor);

// NULL if the file is whole; else what is wrong with it, such as "is damaged: it is cut short".
const char *state_file_check(MappedState *state);

// Writes a copy of a file that has been checked. Sets errno if it fails.
bool state_file_copy(MappedState *state, int descriptor);

void state_file_unmap(MappedState *state);

#endif
