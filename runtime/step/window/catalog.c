#include "step/catalog.h"

const StepKind *const window_steps[] = {NULL};
