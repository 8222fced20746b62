#include "step/catalog.h"

extern const StepKind filter_step;

const StepKind *const row_steps[] = {&filter_step, NULL};
