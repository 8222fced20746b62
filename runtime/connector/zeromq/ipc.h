// Binding ipc:// endpoints safely. libzmq itself deletes whatever is at the path, and leaves its own file behind.
#ifndef WEIR_CONNECTOR_ZEROMQ_IPC_H
#define WEIR_CONNECTOR_ZEROMQ_IPC_H

#include "base/fault.h"

// The file that an endpoint names, or NULL if it names none.
const char *ipc_path_of(const char *endpoint);

// Binds, unless the path holds anything but a socket that nobody listens on.
bool ipc_bind(void *socket, const char *endpoint, Fault *fault);

// Removes the file of an endpoint that `ipc_bind` has bound.
void ipc_remove(const char *endpoint);

#endif
