#include "connector/transports.h"

#include <errno.h>
#include <zmq.h>

#include "connector/support.h"

// ZMQ_ZERO_COPY_RECV, which zmq.h names only in draft builds although every build obeys it. While it is on, each
// queued frame pins a whole read buffer: 1000 small messages can hold 18 MB.
enum { OPTION_ZERO_COPY_RECEIVE = 10 };

Transports *transports_create(Arena *arena, int wake_descriptor) {
  Transports *transports = ARENA_NEW(arena, Transports);
  transports->wake_descriptor = wake_descriptor;
  return transports;
}

void transports_close(Transports *transports) {
  if (!transports->zeromq) return;
  zmq_ctx_shutdown(transports->zeromq);
  gate_close(&transports->gate);
  while (zmq_ctx_term(transports->zeromq) != 0 && errno == EINTR) continue;
  transports->zeromq = NULL;
}

void *transports_zeromq(Transports *transports, Fault *fault) {
  if (transports->zeromq) return transports->zeromq;
  transports->zeromq = zmq_ctx_new();
  if (!transports->zeromq || zmq_ctx_set(transports->zeromq, OPTION_ZERO_COPY_RECEIVE, 0) != 0) {
    fault_from_errno(fault, "start", "ZeroMQ");
    transports_close(transports);
  }
  return transports->zeromq;
}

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
