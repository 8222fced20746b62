#include "step/catalog.h"

const StepKind *step_kind_named(const char *name) {
  const StepKind *const *families[] = {row_steps, window_steps, join_steps};
  for (size_t i = 0; i < COUNT_OF(families); i++) {
    for (const StepKind *const *kind = families[i]; *kind; kind++) {
      if (strcmp((*kind)->name, name) == 0) return *kind;
    }
  }
  return NULL;
}
