// The loop. A turn takes what has already arrived, at most a batch from each feed, through to the sinks. Between
// turns no step is at work, so that is when state is saved and scripts are reloaded.
#ifndef WEIR_ENGINE_LOOP_H
#define WEIR_ENGINE_LOOP_H

#include "engine/engine.h"

typedef enum Turn {
  TURN_BUSY,
  TURN_IDLE,       // sleep on `loop_watch`
  TURN_EXHAUSTED,  // once: all input has been read, and the next turn will close what is still open
  TURN_DONE,
  TURN_FAILED,
} Turn;

// Takes the loop's own memory. It is the last part of `engine_create`.
void loop_init(Engine *engine);

// The `newest` of a StepHost.
int64_t loop_newest(StepHost *host, const Step *step);

Turn loop_turn(Engine *engine, Moment now);

// Whether the last `loop_turn` took input or moved a row, also within a source, where no counter shows it.
bool loop_has_moved(const Engine *engine);

// Before sleeping: writes what is buffered, and says what to sleep on.
void loop_flush_files(Engine *engine);
void loop_watch(Engine *engine, Watch *watch);

// Which feeds take no new input. They still finish what they have taken.
typedef enum Halt { HALT_NONE, HALT_FINITE, HALT_ALL } Halt;
void loop_halt(Engine *engine, Halt halt);

// The first half of a turn: takes in what has arrived, and moves it on. Returns whether there was any.
bool loop_take_in(Engine *engine, Moment now);

// Treats every input as ended.
void loop_end_input(Engine *engine);

// Call after a replay. If that has come to the end of an earlier run's pipe, and so of all input, this makes the loop
// go on with this run's pipe. Returns whether it does.
bool loop_reopen_pipes(Engine *engine);

// Sends a source's held rows on early, before a reload replaces it.
void loop_empty_source(Engine *engine, Source *source);

#endif
