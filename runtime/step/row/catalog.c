#include "step/catalog.h"

extern const StepKind derive_step, each_step, filter_step, select_step;

const StepKind *const row_steps[] = {&derive_step, &each_step, &filter_step, &select_step, NULL};
