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
} ConnectorSetup;

// What the loop sleeps on.
enum { WATCH_MAX_DESCRIPTORS = 256 };

typedef struct Watch {
  struct pollfd descriptors[WATCH_MAX_DESCRIPTORS];
  size_t count;
  int64_t deadline;  // on the steady clock; TIME_MAX for none
} Watch;

static inline void watch_descriptor(Watch *watch, int descriptor, short events) {
  if (watch->count < WATCH_MAX_DESCRIPTORS) watch->descriptors[watch->count++] = (struct pollfd){descriptor, events, 0};
}

static inline void watch_until(Watch *watch, int64_t deadline) { watch->deadline = min_i64(watch->deadline, deadline); }

// In ---------------------------------------------------------------------------------------------------------------

enum { MESSAGE_MAX_FRAMES = 64 };

// Valid until the inlet's next `receive`. Each source picks its topic and payload from the frames.
typedef struct Message {
  const Bytes *frames;  // at least one; from a broker, the topic and the payload
  size_t frame_count;
  int64_t arrival;  // set by a recording only
} Message;

typedef enum Receipt {
  RECEIPT_DATA,
  RECEIPT_NOTHING,  // for now
  RECEIPT_REFUSED,  // one message was dropped, such as one past the size limit; `fault` says why
  RECEIPT_END,
  RECEIPT_FAILED,  // the run cannot go on
} Receipt;

typedef struct Inlet Inlet;

// It has either `receive`, for messages, or `read`, for one long run of bytes.
struct Inlet {
  bool (*open)(Inlet *self, Fault *fault);
  // A lane is a part of the input with an order of its own: a Kafka partition. Most inlets have only lane 0.
  Receipt (*receive)(Inlet *self, size_t lane, Message *message, Fault *fault);
  // Appends as much as is there and fits.
  Receipt (*read)(Inlet *self, Buffer *into, Fault *fault);
  // Whether a lane that gave nothing is known to hold no more. NULL if there is only one.
  bool (*is_caught_up)(Inlet *self, size_t lane);
  // Called after RECEIPT_NOTHING and before sleeping. May be NULL.
  void (*watch)(Inlet *self, Watch *watch);
  // Saves the place after the last message, less `unread` bytes that `read` gave. Loading, which follows `open`,
  // goes back there, and fails the archive if the input is no longer the same. NULL if there is no going back.
  void (*persist)(Inlet *self, Archive *archive, size_t unread);
  void (*close)(Inlet *self);
  size_t lane_count, max_lanes;  // the first is set by `open`, and may rise later; the second is set at creation
  uint64_t position, size;       // in bytes, for a progress bar; `size` is 0 if unknown
};

Inlet *inlet_create(const ConnectorSetup *setup);

// Out --------------------------------------------------------------------------------------------------------------

typedef enum Delivery {
  DELIVERY_SENT,
  DELIVERY_UNHEARD,  // sent, with nobody subscribed
  DELIVERY_FULL,     // not taken; try again after sleeping on `watch`
  DELIVERY_REFUSED,  // this one message can never be taken, such as one with an illegal topic; `fault` says why
  DELIVERY_FAILED,   // the run cannot go on
} Delivery;

typedef struct Outlet Outlet;

struct Outlet {
  // With `is_resuming` a file keeps its contents, and `persist` follows.
  bool (*open)(Outlet *self, bool is_resuming, Fault *fault);
  // One message, or the next bytes of a file. `topic.data` is NULL if there is none. A pipe that is full may have
  // taken some of the bytes: give it the same ones again, and it goes on from there.
  Delivery (*send)(Outlet *self, Bytes topic, Bytes payload, Fault *fault);
  // The same for a message of any number of frames, the last being the payload. Only ZeroMQ has it.
  Delivery (*send_frames)(Outlet *self, const Bytes *frames, size_t frame_count, Fault *fault);
  // Does pending work, such as draining a spool. Called on every turn of the loop. May be NULL.
  bool (*service)(Outlet *self, Fault *fault);
  // Called before sleeping. `is_blocked` if a send waits for room. May be NULL.
  void (*watch)(Outlet *self, Watch *watch, bool is_blocked);
  // Whether a file has nothing in it yet, or a pipe has been given nothing. NULL for messages.
  bool (*is_blank)(Outlet *self);
  // Saves the length written. Loading cuts the file back to it. NULL if what is sent cannot be taken back.
  void (*persist)(Outlet *self, Archive *archive);
  // Makes all that was sent survive a power cut. The checkpoint thread calls it, while `send` goes on. May be NULL.
  // It fails with REASON_UNDELIVERED if a peer is too slow: that checkpoint must be left out, but the run can go on.
  bool (*sync)(Outlet *self, Fault *fault);
  // Waits, at most until `deadline` on the steady clock, for what it has taken to leave. Returns how many messages
  // it knows have not and would be lost by `close`. May be called again. May be NULL.
  uint64_t (*drain)(Outlet *self, int64_t deadline);
  void (*close)(Outlet *self);
  bool is_durable;          // `close` keeps what `drain` reports for the next run, so it is not lost
  struct Backlog *backlog;  // the messages that are still on their way; NULL for a file
};

Outlet *outlet_create(const ConnectorSetup *setup);

#endif
