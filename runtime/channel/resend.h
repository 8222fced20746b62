// What makes a replay's sends on one channel come out as they did before the crash, without reaching the peer twice.
//
// Whether a peer takes a message is not up to the script, so the journal notes each change in the outcome of a
// channel's sends. A replay gives the sink those outcomes, and skips the messages that the outlet says it had taken.
#ifndef WEIR_CHANNEL_RESEND_H
#define WEIR_CHANNEL_RESEND_H

#include "journal/journal.h"

typedef struct OutcomeChange {
  struct OutcomeChange *next;
  uint64_t send;
  Delivery delivery;
  char detail[];
} OutcomeChange;

// All zeros is a channel whose sends are taken, and that is not being replayed.
typedef struct Resend {
  uint64_t sends;  // since the journal's last ENTRY_BEGIN
  Delivery noted;  // the outcome that the journal has for them

  // During a replay.
  bool is_muted;           // all that is output now was complete and safe before the crash
  uint64_t repeats;        // the next so many messages were taken before it
  OutcomeChange *current;  // NULL while sends are taken
  OutcomeChange *coming, *last;
} Resend;

// Counts a send. Returns whether a replay knows its outcome, so that it must not be made.
bool resend_is_settled(Resend *resend, Delivery *delivery, Fault *fault);

// Notes the outcome of a send that was made, if that is news. `channel` is its number in the plan.
void resend_note(Resend *resend, Journal *journal, size_t channel, Delivery delivery, const Fault *fault);

// Takes an ENTRY_DELIVERY, after its channel.
void resend_expect(Resend *resend, Bytes entry);

// At an ENTRY_BEGIN.
void resend_begin(Resend *resend);

// At the end of a replay.
void resend_end(Resend *resend);

#endif
