// What other steps ask of a join with a static table.
#ifndef WEIR_STEP_JOIN_STATIC_TABLE_H
#define WEIR_STEP_JOIN_STATIC_TABLE_H

#include "step/step.h"

// Whether a step, of any kind, is such a join and may make several rows of one.
bool table_join_repeats_rows(const Step *step);

#endif
