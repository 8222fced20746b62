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
  Delivery noted;  // the outcome that was last noted in the journal

  // During a replay.
  bool is_muted;           // all that is output now was complete and safe before the crash
  uint64_t repeats;        // how many of the next messages to skip, as the outlet took them before the crash
  OutcomeChange *current;  // NULL while sends are taken
  OutcomeChange *coming, *last;
} Resend;

// Counts a send. Returns true if a replay already knows its outcome, which is then in `delivery`; the message must not
// be sent again.
bool resend_is_settled(Resend *resend, Delivery *delivery, Fault *fault);

// Notes a real send's outcome in the journal, if it differs from the last one. `channel` is its number in the plan.
void resend_note(Resend *resend, Journal *journal, size_t channel, Delivery delivery, const Fault *fault);

// Queues the change of outcome that an ENTRY_DELIVERY records. `entry` is what follows the channel's number.
void resend_expect(Resend *resend, Bytes entry);

// Counts the sends from 0 again, and forgets the noted outcomes. Call it at each ENTRY_BEGIN.
void resend_begin(Resend *resend);

// Also ends the muting and the skipping of messages. Call it at the end of a replay.
void resend_end(Resend *resend);

#endif
