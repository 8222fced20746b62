// `:retime` gives a stream a new time, by the same rules as a source.
//
// It takes no notice of its input's watermarks, which say nothing of the new time. The loop tells its Sorter of the
// clocks and of silence, as it does a source's.
#ifndef WEIR_INPUT_RETIME_H
#define WEIR_INPUT_RETIME_H

#include "time/sorter.h"

typedef struct Retime {
  Step step;
  Sorter sorter;
} Retime;

extern const StepKind retime_step;

#endif
