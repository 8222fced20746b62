// A progress bar on stderr, if that is a terminal and the run is long. The bar has the last line to itself while the
// others scroll above it, so whatever else writes to the terminal need not know of it.
#ifndef WEIR_CLI_PROGRESS_H
#define WEIR_CLI_PROGRESS_H

#include <stdbool.h>

#include "base/clock.h"

typedef struct Progress {
  int64_t due_at;     // on the steady clock; TIME_MAX without a terminal
  int64_t first_at;   // when progress was first reported; 0 until then
  double first_part;  // a run that resumes does not start from 0
  bool is_shown;
} Progress;

Progress progress_begin(void);

static inline bool progress_is_due(const Progress *progress) {
  return progress->due_at != TIME_MAX && clock_steady() >= progress->due_at;
}

// `part` is from 0 to 1. A negative one, for not known, takes the bar away.
void progress_show(Progress *progress, double part);

void progress_end(Progress *progress);

#endif
