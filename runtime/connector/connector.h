// Moving bytes in and out. A connector knows nothing of what they mean.
//
// Legal order: create, open, use, close. Creating does no I/O and takes all memory; `close` is safe without `open`,
// after a failed one, and twice. Open every inlet before any outlet, which then refuses to overwrite an input.
// No call blocks, except a write to a file, `sync`, `drain`, and a first send while a peer may still be connecting.
// A connector copies what it keeps of its plan: one whose plan is unchanged stays open through a reload.
#ifndef WEIR_CONNECTOR_CONNECTOR_H
#define WEIR_CONNECTOR_CONNECTOR_H

#include <poll.h>

#include "base/archive.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/console.h"
#include "base/fault.h"
#include "base/plan.h"

// What all connectors of a run share, such as the ZeroMQ context. Nothing in it starts before its first use.
typedef struct Transports Transports;
Transports *transports_create(Arena *arena, int wake_descriptor);  // an eventfd that the loop sleeps on
void transports_close(Transports *transports);                     // after all its connectors

// Keeps outlets from overwriting a file that is read by other means, such as the script.
void transports_protect(Transports *transports, const char *path);

typedef struct ConnectorSetup {
  Arena *arena;
  const Plan *plan;  // see lua/weir/connector/init.lua
  Transports *transports;
  const Console *console;  // outlives the connector
  size_t message_limit;
  const char *state_directory;  // NULL without one; it outlives the connector
} ConnectorSetup;

// What the loop sleeps on.
enum { WATCH_MAX_DESCRIPTORS = 1024 };

typedef struct Watch {
  struct pollfd descriptors[WATCH_MAX_DESCRIPTORS];
  size_t count;
  int64_t deadline;  // on the steady clock; TIME_MAX for none
} Watch;

static inline void watch_until(Watch *watch, int64_t deadline) { watch->deadline = min_i64(watch->deadline, deadline); }

// A descriptor that does not fit is still served: the loop then wakes every 10 ms and asks all connectors.
static inline void watch_descriptor(Watch *watch, int descriptor, short events) {
  if (watch->count < WATCH_MAX_DESCRIPTORS) {
    watch->descriptors[watch->count++] = (struct pollfd){descriptor, events, 0};
  } else {
    watch_until(watch, clock_steady() + 10 * MILLISECOND);
  }
}

// The state of a connector's connection to its peer.
typedef struct Contact {
  bool is_up;
  bool is_cut_off;       // it is down, and the peer keeps its messages meanwhile: a broker with a session
  uint64_t connections;  // made so far in this run; a backlog may follow each
  uint64_t lost;         // messages that the kernel has dropped so far in this run
} Contact;

// In ---------------------------------------------------------------------------------------------------------------

enum { MESSAGE_MAX_FRAMES = 64, MARK_MAX_BYTES = 64 };

// Valid until the inlet's next `receive`. Each source picks its topic and payload from the frames.
typedef struct Message {
  const Bytes *frames;  // at least one; from a broker, the topic and the payload
  size_t frame_count;
  int64_t arrival;   // set by a recording only
  bool is_retained;  // an MQTT broker had stored it before weir subscribed
} Message;

typedef enum Receipt {
  RECEIPT_DATA,
  RECEIPT_NOTHING,  // the input is empty for now
  RECEIPT_LATER,    // nothing more in this turn, but the input is not empty: do not count silence, and do not sleep
  // From `receive`: one message was dropped, such as one past the size limit; `fault` says why. From `read`: as
  // RECEIPT_BREAK, but any bytes that are not decoded yet are a torn record, and one reject with `fault`.
  RECEIPT_REFUSED,
  RECEIPT_BREAK,  // from `read`: this run of bytes has ended, and a new one follows, as after a log is rotated
  RECEIPT_END,
  RECEIPT_FAILED,  // the run cannot go on
} Receipt;

typedef struct Inlet Inlet;

// It has either `receive`, for messages, or `read`, for one long run of bytes. Only `open` and `close` must be set
// besides.
struct Inlet {
  bool (*open)(Inlet *self, Fault *fault);
  // A lane is a part of the input with an order of its own: a Kafka partition. Most inlets have only lane 0.
  Receipt (*receive)(Inlet *self, size_t lane, Message *message, Fault *fault);
  // Appends as much as is there and fits.
  Receipt (*read)(Inlet *self, Buffer *into, Fault *fault);
  // Whether a lane that gave nothing is known to hold no more. NULL if there is only one.
  bool (*is_caught_up)(Inlet *self, size_t lane);
  // Called after RECEIPT_NOTHING and before sleeping.
  void (*watch)(Inlet *self, Watch *watch);
  // NULL if it has no peer.
  Contact (*contact)(Inlet *self);
  // Saves the place after the last message, less `unread` bytes that `read` gave. Loading, which follows `open`,
  // goes back there, and fails the archive if the input is no longer the same. NULL if there is no going back.
  void (*persist)(Inlet *self, Archive *archive, size_t unread);
  // Saves what tells its file from all others, under whatever name. Loading returns whether that is the open file. NULL
  // unless it reads one file.
  bool (*persist_identity)(Inlet *self, Archive *archive);
  // Called for each message or chunk that the journal holds from after the checkpoint, with the `mark` that the inlet
  // set for it. The inlet moves its position past that input. Follows `persist`, and comes before the first `receive`
  // or `read`. `message` is NULL for bytes and for a refusal.
  void (*replayed)(Inlet *self, size_t lane, const Message *message, Bytes mark);
  // Whether the inlet has paused until `confirm` lets it acknowledge the messages that it has given. Called only with
  // `defers_acks`.
  bool (*awaits_confirmation)(Inlet *self);
  void (*confirm)(Inlet *self);
  // A table below starts afresh, so the broker's retained messages are wanted again.
  void (*ask_for_retained)(Inlet *self);
  // The run is stopping: take no new connections, and have peers end the ones there are. Returns whether some are
  // still open, and may be called again. What they had sent is still received.
  bool (*hang_up)(Inlet *self);
  void (*close)(Inlet *self);
  Bytes mark;                    // for `replayed`: set by each `receive` or `read`, in at most MARK_MAX_BYTES
  bool defers_acks;              // set by the journal before `open`
  bool is_pipe;                  // set by `open`: a stream that has an end, but that each run finds anew
  size_t lane_count, max_lanes;  // `lane_count` is set by `open` and may rise later; `max_lanes` is set at creation
  uint64_t position, size;       // in bytes, for a progress bar; `size` is 0 if unknown
};

// Whether a later run can go on from where this one stops reading.
static inline bool inlet_has_place(const Inlet *inlet) { return inlet->persist && !inlet->is_pipe; }

Inlet *inlet_create(const ConnectorSetup *setup);

// Out --------------------------------------------------------------------------------------------------------------

typedef enum Delivery {
  DELIVERY_SENT,
  DELIVERY_UNHEARD,  // sent, with nobody subscribed
  DELIVERY_OVERRUN,  // sent, but not to the subscribers that are full
  DELIVERY_FULL,     // not taken; try again after sleeping on `watch`
  DELIVERY_REFUSED,  // this one message can never be taken, such as one with an illegal topic; `fault` says why
  DELIVERY_FAILED,   // the run cannot go on
} Delivery;

static inline bool delivery_is_taken(Delivery delivery) { return delivery < DELIVERY_FULL; }

// A callback for a message that `send` had taken and that the peer then refused for good. It must copy what it keeps.
typedef struct Refusals {
  void (*hear)(void *context, Bytes topic, Bytes payload, const Fault *fault);
  void *context;
} Refusals;

typedef struct Outlet Outlet;

// Only `open`, `send` and `close` must be set.
struct Outlet {
  // Without `keeps_contents` a file is emptied.
  bool (*open)(Outlet *self, bool keeps_contents, Fault *fault);
  // One message, or the next bytes of a file. `topic.data` is NULL if there is none. A pipe that is full may have
  // taken some of the bytes: give it the same ones again, and it goes on from there.
  Delivery (*send)(Outlet *self, Bytes topic, Bytes payload, Fault *fault);
  // Like `send`, for a message of any number of frames, the last being the payload. Only ZeroMQ has it.
  Delivery (*send_frames)(Outlet *self, const Bytes *frames, size_t frame_count, Fault *fault);
  // Takes the place of `send` for files that are chosen record by record. It may buffer until `flush`.
  Delivery (*send_record)(Outlet *self, int64_t row_time, Bytes record, Fault *fault);
  bool (*flush)(Outlet *self, Fault *fault);
  // Gives the bytes that start each blank file, new child or reopened port. With `is_new`, they differ from those that
  // an earlier script wrote there, so they are also written now. `header` is valid only in the call.
  bool (*set_header)(Outlet *self, Bytes header, bool is_new, Fault *fault);
  // Does pending work, such as draining a spool. Called on every turn of the loop, and while a send waits.
  bool (*service)(Outlet *self, Fault *fault);
  // Called before sleeping. `is_blocked` if a send waits for room.
  void (*watch)(Outlet *self, Watch *watch, bool is_blocked);
  // NULL if it has no peer.
  Contact (*contact)(Outlet *self);
  // Saves the outlet's position, in at most 4 KiB. Loading, which may come at any time after `open`, undoes all output
  // after that position, as it will be sent again: a file is truncated. NULL if output cannot be undone.
  void (*persist)(Outlet *self, Archive *archive);
  // How many messages it has taken in all runs together. After a crash, those that it had sent or stored. NULL if it
  // cannot tell.
  uint64_t (*count_taken)(Outlet *self);
  // Opens a file again by its name, and appends. No `sync` runs meanwhile.
  bool (*reopen)(Outlet *self, Fault *fault);
  // Makes all that was sent survive a power cut. The checkpoint thread calls it, while `send` goes on. NULL where a
  // spool does that for it. After a failure it must keep failing, as Linux reports a lost write only once.
  bool (*sync)(Outlet *self, Fault *fault);
  // Waits, at most until `deadline` on the steady clock, for what it has taken to leave. Returns how many messages are
  // known to be still unsent, and would be lost by `close`. May be called again.
  uint64_t (*drain)(Outlet *self, int64_t deadline);
  void (*close)(Outlet *self);
  bool is_pipe;             // so `persist` cannot undo its output
  bool is_durable;          // `close` keeps what `drain` reports for the next run, so it is not lost
  struct Backlog *backlog;  // the messages that are still on their way; NULL for a file
  Refusals refusals;        // set by its user
};

// Reports a message that was taken and then refused for good. Call it from `service`, and settle the message in the
// backlog only afterwards.
static inline void outlet_refuse(const Outlet *outlet, Bytes topic, Bytes payload, const Fault *fault) {
  if (outlet->refusals.hear) outlet->refusals.hear(outlet->refusals.context, topic, payload, fault);
}

Outlet *outlet_create(const ConnectorSetup *setup);

#endif
