// Finds the longest value of each string field, so that a static table's strings need no bound.
#ifndef WEIR_INPUT_MEASURE_H
#define WEIR_INPUT_MEASURE_H

#include "step/step.h"

typedef struct Measure {
  Step step;
  size_t *longest;  // by field
} Measure;

extern const StepKind measure_step;

#endif
