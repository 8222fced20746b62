// The exact count_distinct. Each different value is held once for each partition, with the number of the last row that
// had it. The value is forgotten when that row leaves, so memory grows with the distinct values and not with the rows.
#ifndef WEIR_AGGREGATE_DISTINCT_H
#define WEIR_AGGREGATE_DISTINCT_H

#include "aggregate/kept.h"

// For saving an index that has `max_values`. It is loaded with `has_room` and `add`.

size_t distinct_count(const Index *index, size_t partition);

// Visits a partition's values, in the order in which they have to be added again.
void distinct_visit(const Index *index, size_t partition,
                    void (*visit)(void *context, const Word *value, uint64_t last_number), void *context);

#endif
