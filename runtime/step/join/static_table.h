// What other steps ask of a join with a static table.
#ifndef WEIR_STEP_JOIN_STATIC_TABLE_H
#define WEIR_STEP_JOIN_STATIC_TABLE_H

#include "step/step.h"

// The nearest join with a static table, starting at `step` and going upstream through first inputs. NULL if none.
const Step *table_join_at_or_above(const Step *step);

// Whether such a join may make several rows of one.
bool table_join_repeats_rows(const Step *step);

#endif
