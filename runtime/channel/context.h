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
  uint64_t unkept_rejects;      // rejects that could not be written to their file, as on a full disk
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
  void (*on_hold)(void *owner, Watch *watch);  // before each sleep in such a wait, to keep reading input; may be NULL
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
  bool was_cut_short;  // a stop ended the run before all output had been sent
  bool is_abandoned;   // nothing more is output or saved; the next run replays the journal to make that output
  bool has_failed;
  Fault failure;  // the run's first failure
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

// Whether the stop's deadline has passed. A true answer also sets `was_cut_short`, and `is_abandoned` if a replay can
// make the output again. So call it only when there is work left that would then be given up.
bool context_is_overdue(Context *context);

// The milliseconds that `poll` may sleep; -1 for no limit.
int watch_timeout(const Watch *watch);

// Sleeps until something that is watched happens, or a stop or reload is asked for. It may return early.
void context_sleep(Context *context, Watch *watch);

// The same for a sink that waits in the middle of a turn. If the host program has an `on_wait`, that does the sleeping,
// as the host has no other chance to run until the turn ends.
void context_await_peer(Context *context, Watch *watch);

#endif
