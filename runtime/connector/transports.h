// The inside of Transports, for connectors.
#ifndef WEIR_CONNECTOR_TRANSPORTS_H
#define WEIR_CONNECTOR_TRANSPORTS_H

#include <sys/stat.h>

#include "connector/connector.h"
#include "connector/zeromq/context.h"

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
  ZeromqContext zeromq;
};

// What this run does with a regular file.
FileUse transports_use_of(Transports *transports, const struct stat *file);
void transports_set_use(Transports *transports, const struct stat *file, FileUse use);

#endif
