// Private folders, and files in them that must survive a power cut.
#ifndef WEIR_STORE_FOLDER_H
#define WEIR_STORE_FOLDER_H

#include <limits.h>

#include "base/fault.h"

typedef struct Path {
  char text[PATH_MAX];
} Path;

// One that is too long comes out empty, and so cannot be opened.
Path path_in(const char *folder, const char *name);

// Opens a folder, after creating it and the folders above it for their owner alone. Returns its descriptor, or -1.
int folder_open_private(const char *path, Fault *fault);

// Writes all of `bytes` at `offset`. Sets errno if it fails.
bool file_write_at(int descriptor, Bytes bytes, uint64_t offset);

// Replaces a small file in a folder, so that a power cut leaves the old one or the new one.
bool folder_put(const char *folder, const char *name, Bytes contents, Fault *fault);

// Replaces the contents of `into` by such a file. False if there is none, or if it does not fit.
bool folder_get(const char *folder, const char *name, Buffer *into);

#endif
