// CURVE keys and their files. The files are ZeroMQ's own certificates, which pyzmq and CZMQ read and write too.
#ifndef WEIR_CONNECTOR_ZEROMQ_CURVE_H
#define WEIR_CONNECTOR_ZEROMQ_CURVE_H

#include "base/fault.h"
#include "connector/zeromq/gate.h"

// In Z85, with a terminator.
typedef struct KeyPair {
  char public[KEY_TEXT_BYTES + 1], secret[KEY_TEXT_BYTES + 1];
} KeyPair;

// With libzmq loaded, reads the pair that a plan's `curve` names as its `secret`, or else makes a new one. The caller
// wipes it after use.
bool curve_own_keys(const Plan *curve, KeyPair *keys, Fault *fault);

// Writes a new pair: the public key to NAME.key, and both to NAME.key_secret, which only its owner can read. Fails,
// and leaves nothing behind, if either file exists.
bool curve_write_keys(const char *name, Fault *fault);

#endif
