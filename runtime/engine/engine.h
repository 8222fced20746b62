// One pipeline: its steps, feeds and channels, built from a plan (see lua/weir/plan.lua).
// Legal order: create, open, turns (engine/loop.h), close. `engine_close` is safe after any failure.
#ifndef WEIR_ENGINE_ENGINE_H
#define WEIR_ENGINE_ENGINE_H

#include "engine/timer.h"
#include "input/feed.h"
#include "output/rejects.h"
#include "output/sink.h"

typedef struct Engine {
  Context context;  // first, so that a step's host is its engine
  const Plan *plan;
  Arena *arena;
  Rejects rejects;
  struct Loop *loop;

  Step **steps;          // in the order of declaration, so every step follows its inputs
  uint64_t *step_bytes;  // by step
  Channel *channels;     // inputs first
  Feed *feeds;
  Source **sources;
  Sink **sinks;
  Timer **timers;
  size_t step_count, channel_count, feed_count, source_count, sink_count, timer_count;

  bool is_lockstep;  // rows move one at a time
  bool is_timeline;  // files are merged strictly by time
  bool is_ending;    // each feed ends once it is done with its message
  bool has_told_exhaustion;
  int64_t flushed_at;  // on the steady clock
} Engine;

// Takes the memory and does no I/O. Call within `arena_try`, on an Engine that is all zeros.
bool engine_create(Engine *engine, Arena *arena, const Plan *plan, const Functions *functions, Surroundings *around,
                   Fault *fault);

// A step's own bytes, with those of a channel that it is the first to use and of its decoder's library.
uint64_t engine_step_bytes(const Engine *engine, size_t index);

// Its arena, its channels, and what the decoders' libraries take at the start.
uint64_t engine_bytes(const Engine *engine);

// Opens the decoders, and reads the static tables.
bool engine_prepare(Engine *engine, Fault *fault);

// The two halves of `engine_prepare`, for a reload.
bool engine_open_decoders(Engine *engine, Fault *fault);
bool engine_read_tables(Engine *engine, Fault *fault);

// Opens the channels that are not open yet. `resumes` says of each whether saved state will follow; it may be NULL.
bool engine_open(Engine *engine, bool (*resumes)(const void *context, const Channel *channel), const void *context,
                 Fault *fault);

// Writes the headers of new files. Follows any loading of state.
void engine_begin(Engine *engine);

// Sends open batches, and writes what files have buffered.
void engine_flush(Engine *engine);

// Waits for a channel's messages to leave, and counts the rows that do not as undelivered. Returns their number.
uint64_t engine_drain(Engine *engine, Channel *channel, bool may_wait);

void engine_close(Engine *engine);

// The step that a plan names by its number.
static inline Step *engine_step(const Engine *engine, const Plan *number) { return engine->steps[number->integer - 1]; }

// NULL if there is none of that kind and name.
Step *engine_find(const Engine *engine, const StepKind *kind, const char *name);

// The channel that a plan names under `key`, or NULL.
Channel *engine_channel(const Engine *engine, const Plan *plan, const char *key);

static inline Feed *engine_feed_of(const Engine *engine, const Source *source) {
  return &engine->feeds[source->channel_index];
}

#endif
