// The inside of Transports, for connectors.
#ifndef WEIR_CONNECTOR_TRANSPORTS_H
#define WEIR_CONNECTOR_TRANSPORTS_H

#include <sys/stat.h>

#include "connector/connector.h"
#include "connector/zeromq/gate.h"

typedef enum FileUse { FILE_UNUSED, FILE_READ, FILE_WRITTEN } FileUse;

typedef struct UsedFile {
  dev_t device;
  ino_t inode;
  FileUse use;
} UsedFile;

// More than a run opens. Reloads that read ever new files push the oldest out.
enum { TRANSPORTS_MAX_FILES = 256 };

struct Transports {
  int wake_descriptor;
  UsedFile files[TRANSPORTS_MAX_FILES];
  size_t next_file;
  void *zeromq;  // its context, or NULL
  uint64_t sockets_made;
  Gate gate;
};

// What this run does with a regular file.
FileUse transports_use_of(Transports *transports, const struct stat *file);
void transports_set_use(Transports *transports, const struct stat *file, FileUse use);

// The ZeroMQ context, started on first use. NULL with a fault if it cannot be.
void *transports_zeromq(Transports *transports, Fault *fault);

#endif
