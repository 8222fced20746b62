// The state directory, and the thread that writes checkpoints into it.
//
// A checkpoint is one file: a header with a checksum, then a snapshot. It is written under another name, flushed and
// then renamed, so a crash at any instant leaves either the old one or the new one, whole.
#ifndef WEIR_STATE_CHECKPOINT_H
#define WEIR_STATE_CHECKPOINT_H

#include <pthread.h>

#include "channel/context.h"

// Runs on the writing thread before the file is written: makes the outputs as durable as the checkpoint will be.
typedef bool (*CheckpointBarrier)(void *context, Fault *fault);

typedef struct Checkpoints {
  const char *directory;
  int descriptor;  // of the directory, and locked; -1 while it is closed
  bool follows_crash;
  Bytes mapped;  // the checkpoint that was found at the start

  pthread_t thread;
  bool has_thread;
  pthread_mutex_t mutex;  // guards the rest
  pthread_cond_t changed;
  bool is_writing, is_quitting, has_failed;
  Fault failure;
  Bytes body;
  CheckpointBarrier barrier;
  void *barrier_context;
} Checkpoints;

// Creates the directory if need be. Fails if another run has it.
bool checkpoints_open(Checkpoints *checkpoints, const char *directory, Fault *fault);

// Gives the last checkpoint's body, which lasts until `checkpoints_begin`; NULL data if there is none. Fails on a
// file that is damaged or of a later format.
bool checkpoints_read(Checkpoints *checkpoints, Bytes *body, Fault *fault);

// Keeps a copy of a body under a name of its own, and says so.
bool checkpoints_set_aside(Checkpoints *checkpoints, Bytes body, const Console *console, Fault *fault);

// Marks the run as under way, and starts the thread.
bool checkpoints_begin(Checkpoints *checkpoints, Fault *fault);

bool checkpoints_is_writing(Checkpoints *checkpoints);

// Starts a write; none may be under way. `body` must stay as it is until that is over.
void checkpoints_write(Checkpoints *checkpoints, Bytes body, CheckpointBarrier barrier, void *context);

// Waits for any write. Fails, once, if the last one did.
bool checkpoints_wait(Checkpoints *checkpoints, Fault *fault);

// `is_clean` tells the next run that nothing came after the last checkpoint.
void checkpoints_close(Checkpoints *checkpoints, bool is_clean);

#endif
