#include "cli/tap.h"

#include <inttypes.h>
#include <stdio.h>

enum { NAMED_REFUSALS = 10 };

Tap tap_on(Station *station, Channel *channel, const EndpointCall *call) {
  return (Tap){.station = station,
               .channel = channel,
               .limit = call->count ? call->count : UINT64_MAX,
               .deadline = call->duration ? time_add(clock_steady(), call->duration) : TIME_MAX};
}

void tap_refuse(Tap *tap, const Fault *fault) {
  const Console *console = &tap->station->around.console;
  if (++tap->refused <= NAMED_REFUSALS) console_say(console, "left out: %s", fault->detail);
  if (tap->refused == NAMED_REFUSALS) console_say(console, "any more that are left out are only counted");
}

void tap_report(const Tap *tap, const char *verb, uint64_t count) {
  char others[64] = "";
  if (tap->refused) snprintf(others, sizeof others, ", and left out %" PRIu64, tap->refused);
  console_say(&tap->station->around.console, "%s %" PRIu64 " message%s%s", verb, count, count == 1 ? "" : "s", others);
}

bool tap_goes_on(const Tap *tap) {
  return station_goes_on(tap->station) && tap->taken < tap->limit &&
         (tap->deadline == TIME_MAX || clock_steady() < tap->deadline);
}

static void wait_for_input(const Tap *tap) {
  if (tap->output) channel_flush(tap->output);
  Watch watch;
  watch.count = 0;
  watch.deadline = tap->deadline;
  Inlet *inlet = tap->channel->inlet;
  if (inlet->watch) inlet->watch(inlet, &watch);
  if (station_goes_on(tap->station)) context_sleep(&tap->station->context, &watch);
}

// Returns whether there is data.
static bool settle(Tap *tap, Receipt receipt, const Fault *fault) {
  if (receipt == RECEIPT_NOTHING) wait_for_input(tap);
  if (receipt == RECEIPT_REFUSED) tap_refuse(tap, fault);
  if (receipt == RECEIPT_FAILED) station_fail(tap->station, fault);
  tap->has_ended = receipt == RECEIPT_END;
  return receipt == RECEIPT_DATA;
}

// The lanes take turns, so that a backlog in one does not hide the others.
static Receipt receive_from_any_lane(Tap *tap, Message *message, Fault *fault) {
  Inlet *inlet = tap->channel->inlet;
  Receipt receipt = RECEIPT_NOTHING;
  for (size_t tried = 0; receipt == RECEIPT_NOTHING && tried < max_size(inlet->lane_count, 1); tried++) {
    tap->lane = tap->lane + 1 < inlet->lane_count ? tap->lane + 1 : 0;
    receipt = inlet->receive(inlet, tap->lane, message, fault);
  }
  return receipt;
}

bool tap_next(Tap *tap, Message *message) {
  Fault fault;
  while (!tap->has_ended && tap_goes_on(tap)) {
    message->arrival = 0;
    if (!settle(tap, receive_from_any_lane(tap, message, &fault), &fault)) continue;
    if (!message->arrival) message->arrival = moment_read(&tap->station->context.around->clock).arrival;
    tap->taken++;
    return true;
  }
  return false;
}

bool tap_read(Tap *tap, Buffer *into) {
  Inlet *inlet = tap->channel->inlet;
  Fault fault;
  while (into->size < into->capacity && !tap->has_ended && tap_goes_on(tap)) {
    if (settle(tap, inlet->read(inlet, into, &fault), &fault)) return true;
  }
  return false;
}
