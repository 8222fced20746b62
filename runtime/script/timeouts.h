// Makes calls that timed out repeatable. Whether a call runs past the `call` limit depends on the machine, so the
// journal records the calls that did, and a replay fails the same ones without running them.
//
// A call is known by its function and by how many calls of that function came before it in the turn. Rows that were
// computed natively count too, so the number depends neither on batching nor on where the function runs.
#ifndef WEIR_SCRIPT_TIMEOUTS_H
#define WEIR_SCRIPT_TIMEOUTS_H

#include "base/arena.h"
#include "base/fault.h"

typedef struct TimedOutCall {
  uint32_t function;  // its position among the script's functions, from 0
  uint64_t number;    // among that function's calls in the turn, from 0
  Bytes detail;       // of the reject
} TimedOutCall;

// Runs in mid-turn, before the row is rejected. `call` is valid during the hook only.
typedef void (*TimeoutHook)(void *context, const TimedOutCall *call);

typedef struct Timeouts {
  uint64_t *call_counts;  // in this turn, by function
  size_t function_count;
  const TimedOutCall *recorded;  // the calls that must fail in this turn
  size_t recorded_count;
  TimeoutHook hook;
  void *hook_context;
} Timeouts;

void timeouts_init(Timeouts *timeouts, Arena *arena, size_t function_count);

// Starts every function's count again. `recorded` must last until the next turn begins.
void timeouts_begin_turn(Timeouts *timeouts, const TimedOutCall *recorded, size_t recorded_count);

// True, with `fault` set, if the call is one that must fail in this turn.
bool timeouts_replay(const Timeouts *timeouts, uint32_t function, uint64_t number, Fault *fault);

// Tells the hook of a call that has just timed out.
void timeouts_report(const Timeouts *timeouts, uint32_t function, uint64_t number, const Fault *fault);

#endif
