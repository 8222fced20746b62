// CURVE encryption, and its key files. They are ZeroMQ's own certificates, which pyzmq and CZMQ read and write too.
#ifndef WEIR_CONNECTOR_ZEROMQ_CURVE_H
#define WEIR_CONNECTOR_ZEROMQ_CURVE_H

#include "base/fault.h"

struct Link;

// Sets up a link as its plan's `curve` says, if it has one. A server's link then admits the listed clients only.
bool curve_secure(struct Link *link, Fault *fault);

// Writes a new pair: the public key to NAME.key, and both to NAME.key_secret, which only its owner can read. Fails,
// and leaves nothing behind, if either file exists.
bool curve_write_keys(const char *name, Fault *fault);

#endif
