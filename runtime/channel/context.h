// What every part of one running pipeline shares.
#ifndef WEIR_CHANNEL_CONTEXT_H
#define WEIR_CHANNEL_CONTEXT_H

#include <stdatomic.h>

#include "connector/connector.h"
#include "journal/journal.h"
#include "step/step.h"
#include "time/moment.h"

// The program around the engine. It outlives reloads.
typedef struct Surroundings {
  Console console;
  Transports *transports;
  ArrivalClock clock;
  const char *state_directory;  // NULL without one
  Journal *journal;             // NULL without a state directory
  uint64_t unkept_rejects;      // that a full disk has kept out of their file
  uint64_t messages_left;       // until the input counts as ended
  atomic_bool stop_asked;
  int64_t stop_seen_at;  // on the steady clock; 0 until then
  int wake_descriptor;   // written after `stop_asked` is set, and by connectors that have news
  void *owner;           // given to the callbacks; the first three may be NULL
  void (*on_output)(void *owner, const char *sink, Bytes topic, Bytes payload);
  void (*on_reject)(void *owner, const char *at, const Fault *fault, Bytes record);
  void (*on_wait)(void *owner, Watch *watch);      // sleeps in the place of `context_await_peer`
  void (*on_send)(void *owner, bool is_sending);   // around each send, any of which may take a moment
  void (*on_block)(void *owner, bool is_blocked);  // around a wait for a slow peer
  void (*on_hold)(void *owner, Watch *watch);  // before each sleep in such a wait, to read the inputs on; may be NULL
} Surroundings;

struct Channel;

typedef struct Context {
  StepHost host;  // first, so that a step's host is its context
  Surroundings *around;
  struct Rejects *rejects;
  // Counts a message that a peer had taken and then refused. `payload.data` is NULL if its bytes are gone.
  void (*on_refusal)(struct Context *context, struct Channel *channel, Bytes payload, const Fault *fault);
  size_t message_limit, depth_limit;
  Moment now;          // of the turn that is under way, or else of the last one
  bool was_cut_short;  // a stop has cost output
  bool is_abandoned;   // so nothing more is output or saved: the next run replays the journal, and makes it
  bool has_failed;
  Fault failure;  // the first
} Context;

static inline Context *context_of(const Step *step) { return (Context *)step->host; }

// Whether no row has been dropped on its way out, by a stop or a failure.
static inline bool context_has_all_output(const Context *context) {
  return !context->is_abandoned && !context->has_failed;
}

// Ends the run at the next turn. Always false.
bool context_fail(Context *context, const char *at, const Fault *fault);

// When the work that follows a stop has to be over, on the steady clock. TIME_MAX while no stop has been asked for.
int64_t context_stop_deadline(Context *context);

// Ask only when there is work left that a yes would cut short.
bool context_is_overdue(Context *context);

// The milliseconds that `poll` may sleep; -1 for no limit.
int watch_timeout(const Watch *watch);

// Sleeps until something that is watched happens, or a stop or reload is asked for. It may return early.
void context_sleep(Context *context, Watch *watch);

// The same in the midst of a turn, where the host program has no other chance to run.
void context_await_peer(Context *context, Watch *watch);

#endif
