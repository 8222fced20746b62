// Why something failed: a row that is rejected, or a run that cannot go on.
#ifndef WEIR_BASE_FAULT_H
#define WEIR_BASE_FAULT_H

#include "base/bytes.h"

typedef enum Reason {
  REASON_MALFORMED,
  REASON_MISSING,
  REASON_TYPE,
  REASON_RANGE,
  REASON_LATE,
  REASON_FUTURE,
  REASON_MAX_KEYS,
  REASON_MAX_ROWS,
  REASON_DUPLICATE,
  REASON_ERROR,  // also used for every failure that is not a rejected row
  REASON_UNDELIVERED,
  REASON_OVERFLOW,
  REASON_COUNT
} Reason;

typedef struct Fault {
  Reason reason;
  char detail[512];  // the cause, and the option that would have avoided it; may hold any bytes
} Fault;

const char *reason_name(Reason reason);

// Always false, so that a failing function can return it.
bool fault_set(Fault *fault, Reason reason, const char *format, ...) PRINTF_LIKE(3, 4);

// Sets the fault to "cannot VERB NAME: " and the text of errno. Always false.
bool fault_from_errno(Fault *fault, const char *verb, const char *name);

// Puts text before the detail. Always false.
bool fault_prefix(Fault *fault, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
