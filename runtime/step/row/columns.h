// Applies a projection to a whole batch.
#ifndef WEIR_STEP_ROW_COLUMNS_H
#define WEIR_STEP_ROW_COLUMNS_H

#include "row/projection.h"

// Copies a column at a time, so that what to copy is decided once for all rows.
void columns_copy(const Projection *projection, const Word *const *from, Word *const *to, size_t count);

#endif
