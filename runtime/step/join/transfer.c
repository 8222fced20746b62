#include "step/join/transfer.h"

#include <assert.h>

void transfer_init(Transfer *transfer, Arena *arena, size_t max_fields) {
  *transfer = (Transfer){.resized = ARENA_ARRAY(arena, TransferPair, max_fields)};
  projection_init(&transfer->alike, arena, max_fields);
}

void transfer_add(Transfer *transfer, const Field *from, const Field *to) {
  assert(from->type == to->type && from->max_bytes <= to->max_bytes && from->optional <= to->optional);
  if (from->value_words == to->value_words) {
    projection_add(&transfer->alike, from, to);
  } else {
    transfer->resized[transfer->resized_count++] = (TransferPair){from, to};
  }
}

void transfer_resize(const Transfer *transfer, const Word *from, Word *to) {
  for (const TransferPair *pair = transfer->resized; pair < transfer->resized + transfer->resized_count; pair++) {
    if (field_is_missing(pair->from, from)) {
      field_set_missing(pair->to, to);
    } else {
      field_set_text(pair->to, to, field_text(pair->from, from));
    }
  }
}
