// How long each dated file was before it was first written after a checkpoint, so that a restart can cut it back.
// The checkpoint cannot hold this: rows may go to any file, also to one from long ago.
//
// It is a file in the state directory, a ring of numbered entries. A checkpoint saves the number of the next entry, and
// a restart reads on from there for as long as the numbers follow each other. Each entry is synced as it is added.
#ifndef WEIR_CONNECTOR_FILE_UNDO_LOG_H
#define WEIR_CONNECTOR_FILE_UNDO_LOG_H

#include "connector/file.h"

typedef struct UndoLog {
  int descriptor;  // -1 while it is closed
  uint64_t next;   // the number of the entry that is read or added next
} UndoLog;

typedef struct Undo {
  int64_t minute;  // which names the file
  FilePlace place;
} Undo;

// Opens the log of the outlet with that path. It starts at a number that no earlier run has used.
bool undo_log_open(UndoLog *log, const char *state_directory, const char *path, Fault *fault);

bool undo_log_add(UndoLog *log, Undo undo, Fault *fault);

// Reads the next entry. Returns false if there is none.
bool undo_log_read(UndoLog *log, Undo *undo);

void undo_log_close(UndoLog *log);

#endif
