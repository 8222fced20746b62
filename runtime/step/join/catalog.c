#include "step/catalog.h"

extern const StepKind asof_step, interval_join_step, live_join_step, live_table_step, static_table_step,
    table_index_step, table_join_step, union_step;

const StepKind *const join_steps[] = {&asof_step,       &interval_join_step, &live_join_step,
                                      &live_table_step, &static_table_step,  &table_index_step,
                                      &table_join_step, &union_step,         NULL};
