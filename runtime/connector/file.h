// What reading and writing files share.
#ifndef WEIR_CONNECTOR_FILE_H
#define WEIR_CONNECTOR_FILE_H

#include <sys/stat.h>

#include "connector/connector.h"

static inline bool file_is_same(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// Saves `position` with a fingerprint of what lies before it, or loads one. Returns whether the file still has those
// bytes there. Names and inode numbers play no part, so a file may grow, move or be copied to another machine.
bool file_persist_place(Archive *archive, int descriptor, uint64_t *position);

// Writes all of `bytes`, waiting for room if it must. Sets errno if it fails.
bool file_write_all(int descriptor, Bytes bytes);

// Opens the folder that holds `path`. Returns its descriptor, or -1.
int file_open_folder_of(const char *path);

#endif
