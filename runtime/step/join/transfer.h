// Copies fields between rows as a Projection does, but a string may move to a cell of another size.
#ifndef WEIR_STEP_JOIN_TRANSFER_H
#define WEIR_STEP_JOIN_TRANSFER_H

#include "row/projection.h"

typedef struct TransferPair {
  const Field *from, *to;
} TransferPair;

typedef struct Transfer {
  Projection alike;
  TransferPair *resized;
  size_t resized_count;
} Transfer;

void transfer_init(Transfer *transfer, Arena *arena, size_t max_fields);

// The two have the same type, and `to` holds any value of `from`.
void transfer_add(Transfer *transfer, const Field *from, const Field *to);

void transfer_resize(const Transfer *transfer, const Word *from, Word *to);

static inline void transfer_apply(const Transfer *transfer, const Word *from, Word *to) {
  projection_apply(&transfer->alike, from, to);
  if (transfer->resized_count) transfer_resize(transfer, from, to);
}

#endif
