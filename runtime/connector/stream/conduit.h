// A run of bytes that can break and is then made again: the pipe of a program, or a serial port. conduit_inlet.c and
// conduit_outlet.c read and write either.
//
// A conduit is down, up or ending. `conduit_advance` takes it from down to up once its back-off has passed, and from
// ending to down once the other end has finished. `conduit_break` takes it from up to ending.
#ifndef WEIR_CONNECTOR_STREAM_CONDUIT_H
#define WEIR_CONNECTOR_STREAM_CONDUIT_H

#include "connector/backoff.h"
#include "connector/connector.h"

typedef struct Conduit Conduit;

typedef enum Ending {
  ENDING_NOT_YET,
  ENDING_CLEAN,   // the other end finished what it was writing
  ENDING_ABRUPT,  // it may have stopped within a record
} Ending;

// What differs between a program and a port. Only `close` blocks, and `connect` for a moment.
typedef struct ConduitKind {
  // Sets `descriptor`, which does not block. Sets errno and the fault if it fails.
  bool (*connect)(Conduit *self, Fault *fault);
  // Whether a `connect` that fails with that errno at the start of a run shows a mistake rather than an absent peer.
  bool (*is_mistake)(int error);
  // Whether the other end is gone although the descriptor does not show it. May be NULL.
  bool (*is_gone)(Conduit *self);
  // Called again and again after the descriptor is closed, until it has ended. `why` then says how.
  Ending (*end)(Conduit *self, Fault *why);
  // Terminates the peer, after the descriptor is closed. It gets `patience` to do so by itself. May be NULL.
  void (*close)(Conduit *self, int64_t patience);
  unsigned long unread_request;  // the ioctl that counts the bytes which are written but not yet taken
  int64_t longest_delay;         // between two tries
  const char *next_step;         // what the console says will follow a break
} ConduitKind;

typedef enum ConduitState { CONDUIT_DOWN, CONDUIT_UP, CONDUIT_ENDING } ConduitState;

struct Conduit {
  const ConduitKind *kind;
  ConnectorSetup setup;
  bool is_output;
  ConduitState state;
  int descriptor;           // -1 unless it is up
  bool starts_within_line;  // set by `connect`: the first bytes are the rest of a line whose start was missed
  uint64_t connections;
  Backoff backoff;
  int64_t changed_at;  // when `state` last changed, on the steady clock
  int64_t checked_at;  // when `is_gone` was last asked
  Fault said;          // the last trouble that the console was told of
  int64_t said_at;
};

// Takes `size` bytes for a structure that starts with a Conduit.
void *conduit_create(const ConnectorSetup *setup, size_t size, const ConduitKind *kind, bool is_output);

// Fails only on a mistake, such as a program that is not installed. Otherwise a conduit that is down keeps trying.
bool conduit_open(Conduit *self, Fault *fault);

// Returns ENDING_NOT_YET, except in the one call that takes it from ending to down; `why` is then set.
Ending conduit_advance(Conduit *self, Fault *why);

// Asks the kind's `is_gone`, but not at every call.
bool conduit_is_gone(Conduit *self);

void conduit_break(Conduit *self);

// Wakes the loop for those events while it is up, and otherwise when `conduit_advance` has work.
void conduit_watch(const Conduit *self, Watch *watch, short events);

void conduit_close(Conduit *self, int64_t patience);

static inline Contact conduit_contact(const Conduit *self) {
  return (Contact){.is_up = self->state == CONDUIT_UP, .connections = self->connections};
}

// `conduit_inlet_create` gives bytes. `conduit_line_inlet_create` gives each line as a message, without its CR or LF.
Inlet *conduit_inlet_create(const ConnectorSetup *setup, Conduit *conduit);
Inlet *conduit_line_inlet_create(const ConnectorSetup *setup, Conduit *conduit);

// With `ends_lines`, a record that does not end in CR or LF gets an LF.
Outlet *conduit_outlet_create(const ConnectorSetup *setup, Conduit *conduit, bool ends_lines);

#endif
