// Passwords and keys. lua/weir/connector/secret.lua says where one is; it is read only when its connector opens.
#ifndef WEIR_CONNECTOR_SECRET_H
#define WEIR_CONNECTOR_SECRET_H

#include "base/fault.h"
#include "base/plan.h"

typedef struct Secret {
  char text[8192];  // terminated; room for a key in PEM
} Secret;

// Fails unless only the file's owner has access to it. Its group may also read one that root or systemd has handed
// over.
bool secret_require_private(const char *path, Fault *fault);

// Reads the plan's `text`, its `env` variable, or its private `file` less the last line's end.
bool secret_read(Secret *secret, const Plan *plan, Fault *fault);

void secret_forget(Secret *secret);

#endif
