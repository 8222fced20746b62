#include "channel/resend.h"

#include <stdlib.h>

static void take_change(Resend *resend) {
  free(resend->current);
  resend->current = resend->coming;
  resend->coming = resend->current->next;
}

bool resend_is_settled(Resend *resend, Delivery *delivery, Fault *fault) {
  resend->sends++;
  while (resend->coming && resend->coming->send <= resend->sends) take_change(resend);
  *delivery = resend->current ? resend->current->delivery : DELIVERY_SENT;
  if (resend->current && !delivery_is_taken(*delivery))
    return !fault_set(fault, REASON_UNDELIVERED, "%s", resend->current->detail);
  if (resend->is_muted) return true;
  if (resend->repeats == 0) return false;
  resend->repeats--;
  return true;
}

void resend_note(Resend *resend, Journal *journal, size_t channel, Delivery delivery, const Fault *fault) {
  // Every refusal is noted, as each has its own detail. A failure never is: it ends the run, and the next run must try
  // that send again.
  if ((delivery == resend->noted && delivery != DELIVERY_REFUSED) || delivery == DELIVERY_FAILED) return;
  resend->noted = delivery;
  EntryHead head;
  head_begin(&head, ENTRY_DELIVERY);
  head_put(&head, channel);
  head_put(&head, resend->sends);
  head_put(&head, delivery);
  journal_note(journal, &head, bytes_of(delivery_is_taken(delivery) ? "" : fault->detail), (Bytes){0});
}

void resend_expect(Resend *resend, Bytes entry) {
  uint64_t send = varint_take(&entry), delivery = varint_take(&entry);
  OutcomeChange *change = calloc(1, sizeof *change + entry.size + 1);
  if (!change) return;
  *change = (OutcomeChange){.send = send, .delivery = (Delivery)min_u64(delivery, DELIVERY_REFUSED)};
  memcpy(change->detail, entry.data, entry.size);
  *(resend->coming ? &resend->last->next : &resend->coming) = change;
  resend->last = change;
}

void resend_begin(Resend *resend) {
  while (resend->coming) take_change(resend);
  free(resend->current);
  *resend = (Resend){.is_muted = resend->is_muted, .repeats = resend->repeats};
}

void resend_end(Resend *resend) {
  resend_begin(resend);
  *resend = (Resend){0};
}
