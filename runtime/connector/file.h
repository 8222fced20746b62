// What reading and writing files share.
#ifndef WEIR_CONNECTOR_FILE_H
#define WEIR_CONNECTOR_FILE_H

#include <sys/stat.h>
#include <sys/types.h>

#include "connector/connector.h"

static inline bool file_is_same(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// A place in a file, with a hash of the file's first 4 KiB and of the 4 KiB before that place. Names and inode numbers
// play no part, so a file may grow, move or be copied to another machine.
typedef struct FilePlace {
  uint64_t position, fingerprint;
} FilePlace;

FilePlace file_place_at(int descriptor, uint64_t position);

// Whether the file is that long, and has the same bytes there. Every file has the place at position 0.
bool file_has_place(int descriptor, FilePlace place);

void file_place_persist(FilePlace *place, Archive *archive);

// Writes all of `bytes`, waiting for room if it must. Sets errno if it fails.
bool file_write_all(int descriptor, Bytes bytes);

// One `write`, in which a closed pipe gives EPIPE and no signal, whatever the host program does with SIGPIPE.
ssize_t file_write_to_pipe(int descriptor, Bytes bytes);

// Keeps every descriptor above stderr from the children that are started next. Some libraries open their sockets
// without close-on-exec, and a child that had one would hold its connection open.
void file_hide_descriptors(void);

// Opens the folder that holds `path`. Returns its descriptor, or -1.
int file_open_folder_of(const char *path);

// A regular file whose name is another's with a suffix, such as app.log.1 for app.log.
typedef struct Sibling {
  const char *suffix;  // empty for that other file itself
  int descriptor;      // open for reading
  struct stat file;
} Sibling;

// Calls `visit` for the file at `path` and for each of its siblings, in no order.
void file_visit_siblings(const char *path, void (*visit)(void *context, const Sibling *sibling), void *context);

// The N of a suffix ".N", as rotation makes it; 0 for any other suffix.
uint32_t file_rotation_number(const char *suffix);

#endif
