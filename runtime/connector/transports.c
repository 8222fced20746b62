#include "connector/transports.h"

#include "connector/support.h"

Transports *transports_create(Arena *arena, int wake_descriptor) {
  Transports *transports = ARENA_NEW(arena, Transports);
  transports->wake_descriptor = wake_descriptor;
  return transports;
}

void transports_close(Transports *transports) { zeromq_end(&transports->zeromq); }

static UsedFile *find_file(Transports *transports, const struct stat *file) {
  for (UsedFile *used = transports->files; used < transports->files + TRANSPORTS_MAX_FILES; used++) {
    if (used->device == file->st_dev && used->inode == file->st_ino) return used;
  }
  return NULL;
}

FileUse transports_use_of(Transports *transports, const struct stat *file) {
  const UsedFile *used = find_file(transports, file);
  return used ? used->use : FILE_UNUSED;
}

void transports_set_use(Transports *transports, const struct stat *file, FileUse use) {
  UsedFile *used = find_file(transports, file);
  if (!used) used = &transports->files[transports->next_file++ % TRANSPORTS_MAX_FILES];
  *used = (UsedFile){file->st_dev, file->st_ino, use};
}

void transports_protect(Transports *transports, const char *path) {
  struct stat file;
  if (stat(path, &file) == 0) transports_set_use(transports, &file, FILE_READ);
}
