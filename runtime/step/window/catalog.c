#include "step/catalog.h"

extern const StepKind over_rows_step, over_range_step, tumble_step, hop_step, tumble_rows_step, session_step,
    group_step, grid_step;

const StepKind *const window_steps[] = {&over_rows_step, &over_range_step, &tumble_step, &hop_step, &tumble_rows_step,
                                        &session_step,   &group_step,      &grid_step,   NULL};
