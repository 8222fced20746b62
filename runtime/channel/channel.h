// One connector, and the bytes on their way through it. It has an arena of its own, so that a reload can hand it
// from one pipeline to the next without closing it.
#ifndef WEIR_CHANNEL_CHANNEL_H
#define WEIR_CHANNEL_CHANNEL_H

#include "channel/context.h"
#include "channel/resend.h"
#include "channel/sent_rows.h"
#include "journal/gatherer.h"

typedef struct Channel {
  const Plan *plan;  // see lua/weir/channels.lua
  Context *context;
  size_t number;  // in the plan, from 1
  Arena arena;
  Inlet *inlet;  // both are NULL where the host program stands in for the connector
  Outlet *outlet;
  Gatherer *gatherer;  // the same object as `inlet`, if that is a gatherer; else NULL
  bool has_spool;      // `outlet` is a spool, which wraps the connector's own
  bool is_optional;    // it keeps rejects, so the run goes on if it fails
  Resend resend;
  SentRows sent_rows;  // kept only where batches can be lost: without a spool
  Buffer bytes;        // of a file: those read ahead, or those not yet written
  size_t consumed;     // how many of the bytes read ahead have been used
  bool is_stream;      // it carries one run of bytes rather than messages
  bool is_file;        // a stream that is written in long runs and always waited for: a file, or stdout
  bool is_open;
  bool is_inherited;     // from the pipeline before a reload
  uint64_t written_off;  // unsent messages that `channel_drain` has already reported as lost
  int64_t quiet_until;   // no further notice of a wait or a failure is printed before this time
} Channel;

static inline const char *channel_text(const Channel *channel) { return plan_text(channel->plan, "text"); }

// The connector's own inlet, behind the gatherer if there is one. NULL if the channel has no inlet.
static inline Inlet *channel_real_inlet(const Channel *channel) {
  return channel->gatherer ? channel->gatherer->inner : channel->inlet;
}

// Does no I/O. Call within `arena_try` on `parent`.
void channel_create(Channel *channel, Context *context, const Plan *plan, const Arena *parent);

// Without `is_resuming` an output file is emptied, unless the run has a live source.
bool channel_open(Channel *channel, bool is_resuming, Fault *fault);

// Closes and frees. Safe on a channel that was only partly created.
void channel_close(Channel *channel);

// Closes, and creates anew from the same plan.
bool channel_renew(Channel *channel, Fault *fault);

// Exchanges the connectors of two channels that have the same plan.
void channel_swap(Channel *a, Channel *b);

// Sends a message. With `may_wait`, DELIVERY_FULL means that a stop cut the wait short. `fault` says why one was not
// sent.
Delivery channel_send(Channel *channel, const char *sender, Bytes topic, Bytes payload, bool may_wait, Fault *fault);

// For a file whose outlet has `send_record`. False with a fault if the record is refused.
bool channel_write_record(Channel *channel, int64_t row_time, Bytes record, Fault *fault);

// Says what starts the stream, such as a CSV header. With `is_new`, an earlier script wrote something else there.
void channel_set_header(Channel *channel, Bytes header, bool is_new);

// Appends to a file.
void channel_write(Channel *channel, Bytes bytes);

// The same for a line in several parts. It first flushes if the line would not fit in the buffer, so that a failed
// write loses the whole line and not a part of it.
void channel_write_whole(Channel *channel, const Bytes *parts, size_t count);

void channel_flush(Channel *channel);

// Does the pending work of an outlet. A failure ends the run.
bool channel_service(Channel *channel);

// Writes the messages that a spool holds only in memory, so that `channel_sync` covers all that has been sent. Call it
// after `channel_flush`.
bool channel_store(Channel *channel, Fault *fault);

// Whether a replay can tell how much of its output was made before the crash.
bool channel_has_place(const Channel *channel);

// Makes the output so far survive a power cut. It may run on another thread, while sending goes on.
bool channel_sync(Channel *channel, Fault *fault);

// Opens a file again by its name. If that fails, it says so and the old one stays open.
void channel_reopen(Channel *channel);

// Waits for what was sent to leave, and returns how many rows did not. None is reported twice.
uint64_t channel_drain(Channel *channel, bool may_wait);

#endif
