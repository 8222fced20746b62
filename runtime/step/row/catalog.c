#include "step/catalog.h"

extern const StepKind derive_step, each_step, filter_step, interpolate_step, number_step, scan_step, select_step,
    slice_step, sort_step, throttle_step;

const StepKind *const row_steps[] = {&derive_step, &each_step,     &filter_step, &interpolate_step,
                                     &number_step, &scan_step,     &select_step, &slice_step,
                                     &sort_step,   &throttle_step, NULL};
