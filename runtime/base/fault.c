#include "base/fault.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

const char *reason_name(Reason reason) {
  static const char *const names[REASON_COUNT] = {"malformed", "missing", "type",        "range",
                                                  "late",      "future",  "max_keys",    "max_rows",
                                                  "duplicate", "error",   "undelivered", "overflow"};
  return names[reason];
}

bool fault_set(Fault *fault, Reason reason, const char *format, ...) {
  fault->reason = reason;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(fault->detail, sizeof fault->detail, format, arguments);
  va_end(arguments);
  return false;
}

bool fault_from_errno(Fault *fault, const char *verb, const char *name) {
  return fault_set(fault, REASON_ERROR, "cannot %s %s: %s", verb, name, strerror(errno));
}

bool fault_prefix(Fault *fault, const char *format, ...) {
  Fault cause = *fault;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(fault->detail, sizeof fault->detail, format, arguments);
  va_end(arguments);
  size_t used = strlen(fault->detail);
  snprintf(fault->detail + used, sizeof fault->detail - used, "%.*s", (int)(sizeof fault->detail - used - 1),
           cause.detail);
  return false;
}
