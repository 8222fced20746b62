#include "step/catalog.h"

extern const StepKind alarm_step, derive_step, each_step, filter_step, interpolate_step, match_step, number_step,
    scan_step, select_step, slice_step, sort_step, throttle_step, top_step;

const StepKind *const row_steps[] = {&alarm_step, &derive_step,   &each_step, &filter_step, &interpolate_step,
                                     &match_step, &number_step,   &scan_step, &select_step, &slice_step,
                                     &sort_step,  &throttle_step, &top_step,  NULL};
