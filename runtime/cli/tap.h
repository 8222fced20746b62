// Takes what an open input gives: message by message, or as the bytes of a file.
#ifndef WEIR_CLI_TAP_H
#define WEIR_CLI_TAP_H

#include "cli/endpoint.h"

typedef struct Tap {
  Station *station;
  Channel *channel;
  uint64_t limit;    // of messages
  int64_t deadline;  // on the steady clock; the caller may move it between calls
  Channel *output;   // flushed whenever the tap waits; may be NULL
  uint64_t taken, refused;
  size_t lane;
  bool has_ended;  // the input itself has ended, rather than a limit being reached
} Tap;

// Its limits are the call's --count and --for.
Tap tap_on(Station *station, Channel *channel, const EndpointCall *call);

// Waits for the next message, and gives it its arrival time. False at the end of the input, or once the tap does
// not go on. A message that the connector refuses is counted and named.
bool tap_next(Tap *tap, Message *message);

// Counts and names a message or record that cannot be used.
void tap_refuse(Tap *tap, const Fault *fault);

// Says how many messages were, for example, "sent", and how many left out.
void tap_report(const Tap *tap, const char *verb, uint64_t count);

// False at a limit, after a stop signal and on failure.
bool tap_goes_on(const Tap *tap);

// Waits for more of a file, and appends it. False as for `tap_next`, and if there is no room.
bool tap_read(Tap *tap, Buffer *into);

#endif
