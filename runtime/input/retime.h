// `:retime` gives a stream a new time, by the same rules as a source.
#ifndef WEIR_INPUT_RETIME_H
#define WEIR_INPUT_RETIME_H

#include "step/step.h"

extern const StepKind retime_step;

#endif
