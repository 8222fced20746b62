// Every kind of step, by the name that its plan node gives. Each family keeps a table that ends with NULL.
#ifndef WEIR_STEP_CATALOG_H
#define WEIR_STEP_CATALOG_H

#include "step/step.h"

extern const StepKind *const row_steps[], *const window_steps[], *const join_steps[];

// NULL if there is none.
const StepKind *step_kind_named(const char *name);

#endif
