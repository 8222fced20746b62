// The state directory, and the checkpoints in it.
//
// A checkpoint is one file. It is written under another name, flushed and then renamed, so a crash at any instant
// leaves either the old one or the new one, whole. It holds the state of one instant between two turns, but is copied
// out over the turns that follow, through a few buffers that a thread writes to the file.
#ifndef WEIR_STATE_CHECKPOINT_H
#define WEIR_STATE_CHECKPOINT_H

#include <pthread.h>

#include "state/snapshot.h"

enum { CHECKPOINT_BUFFERS = 8, CHECKPOINT_BUFFER_BYTES = 256 * 1024 };

typedef struct CheckpointHooks {
  void *context;
  // Saves the session's own part, at the checkpoint's instant. May be NULL.
  void (*persist)(void *context, Archive *archive);
  // Runs on the writing thread before the rename, to make the outputs as durable as the checkpoint. May be NULL.
  bool (*barrier)(void *context, Fault *fault);
} CheckpointHooks;

typedef enum CheckpointProgress {
  CHECKPOINT_NONE,     // none is under way
  CHECKPOINT_COPYING,  // there is more to do at once
  CHECKPOINT_WAITING,  // for the disk; the wake descriptor is written when that is over
  CHECKPOINT_DONE,     // this and the next are returned only once for each checkpoint
  CHECKPOINT_FAILED,
} CheckpointProgress;

typedef struct Checkpoints {
  ArchiveSink sink;  // first, so that the sink is its Checkpoints
  const char *directory;
  int descriptor;  // of the directory, and locked; -1 while it is closed
  bool follows_crash;
  uint64_t last_bytes;  // of the last checkpoint that was loaded or written

  // Of the checkpoint under way. The thread reads the last three only while `is_writing`.
  Archive archive;
  bool is_under_way, is_copying;
  CheckpointHooks hooks;
  char *buffers;
  int wake_descriptor;

  pthread_t thread;
  bool has_thread;
  pthread_mutex_t mutex;  // guards the rest
  pthread_cond_t changed;
  size_t sizes[CHECKPOINT_BUFFERS];
  uint64_t filled, written;  // counts of buffers; the next of each is at that count modulo CHECKPOINT_BUFFERS
  bool is_writing;
  bool has_all;  // the last buffer has been filled
  bool is_abandoned, is_quitting, wants_wake;
  bool has_failed;
  Fault failure;
} Checkpoints;

// Creates the directory if need be. Fails if another run has it.
bool checkpoints_open(Checkpoints *checkpoints, const char *directory, Fault *fault);

// Reads the last checkpoint, if there is one. Fails on a file that is damaged or of a later format. `snapshot_free`
// must follow either way.
bool checkpoints_load(Checkpoints *checkpoints, Snapshot *snapshot, Fault *fault);

// The same for a directory that another run may have, or that may not exist.
bool checkpoints_peek(const char *directory, Snapshot *snapshot, Fault *fault);

// Keeps a copy of a snapshot under a name of its own, and says so.
bool checkpoints_keep_copy(Checkpoints *checkpoints, Snapshot *snapshot, const Console *console, Fault *fault);

// Marks the run as under way, and starts the thread.
bool checkpoints_begin(Checkpoints *checkpoints, Fault *fault);

// Begins a checkpoint of this instant; none may be under way. `buffers` has room for CHECKPOINT_BUFFERS buffers. It and
// the engine must last until the checkpoint is over.
void checkpoints_take(Checkpoints *checkpoints, Engine *engine, Bytes tables, char *buffers, CheckpointHooks hooks);

static inline bool checkpoints_is_writing(const Checkpoints *checkpoints) { return checkpoints->is_under_way; }

// Copies state for about a millisecond, and never waits. Call between turns.
CheckpointProgress checkpoints_go_on(Checkpoints *checkpoints, Fault *fault);

// Completes the checkpoint under way, if there is one. False if it failed.
bool checkpoints_finish(Checkpoints *checkpoints, Fault *fault);

// Gives up a checkpoint that is still being copied, and closes the directory. `is_clean` tells the next run that this
// one did not crash, and did nothing after its last checkpoint.
void checkpoints_close(Checkpoints *checkpoints, bool is_clean);

#endif
