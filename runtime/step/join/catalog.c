#include "step/catalog.h"

const StepKind *const join_steps[] = {NULL};
