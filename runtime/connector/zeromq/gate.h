// Decides which CURVE clients are let in. Without it a server admits anybody who knows its public key.
//
// libzmq asks one socket per context, in the protocol ZAP (ZeroMQ RFC 27). A thread answers, so that clients get in
// while the loop is busy. All zeros is a gate that has not started.
#ifndef WEIR_CONNECTOR_ZEROMQ_GATE_H
#define WEIR_CONNECTOR_ZEROMQ_GATE_H

#include <pthread.h>

#include "base/fault.h"
#include "base/plan.h"

enum { KEY_BYTES = 32, KEY_TEXT_BYTES = 40 };

// The clients of one server.
typedef struct GuestList {
  struct GuestList *next;
  const Plan *keys;  // public, in Z85; NULL while the gate does not have this list
  char domain[24];   // the server's ZMQ_ZAP_DOMAIN
} GuestList;

typedef struct Gate {
  void *socket;
  pthread_t thread;
  pthread_mutex_t lock;  // guards `lists`
  GuestList *lists;
  uint64_t lists_added;
} Gate;

// Starts the gate if need be, and gives `list` its domain.
bool gate_add_list(Gate *gate, void *context, GuestList *list, const Plan *keys, Fault *fault);
void gate_remove_list(Gate *gate, GuestList *list);

// Call once the context has been shut down, and before it is terminated.
void gate_close(Gate *gate);

#endif
