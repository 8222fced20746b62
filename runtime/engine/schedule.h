// The loop. A turn takes what has already arrived, at most a batch from each feed, through to the sinks. Between
// turns no step is at work, so that is when state is saved and scripts are reloaded.
#ifndef WEIR_ENGINE_SCHEDULE_H
#define WEIR_ENGINE_SCHEDULE_H

#include "engine/engine.h"

typedef enum Turn {
  TURN_BUSY,
  TURN_IDLE,       // sleep on `schedule_watch`
  TURN_EXHAUSTED,  // once: all input has been read, and the next turn will close what is still open
  TURN_DONE,
  TURN_FAILED,
} Turn;

Turn schedule_turn(Engine *engine);

// Before sleeping: writes what is buffered, and says what to sleep on.
void schedule_flush_files(Engine *engine);
void schedule_watch(Engine *engine, Watch *watch);

// Takes in what has already reached the sockets, for a short while at most, and then stops reading until
// `schedule_resume`.
void schedule_settle(Engine *engine);
void schedule_resume(Engine *engine);

// Treats every input as ended.
void schedule_end_input(Engine *engine);

// Sends a source's held rows on early, before a reload replaces it.
void schedule_empty_source(Engine *engine, Source *source);

#endif
