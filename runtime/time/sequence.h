// Follows the numbers that one sender gives its messages, to count those that never came.
#ifndef WEIR_TIME_SEQUENCE_H
#define WEIR_TIME_SEQUENCE_H

#include "base/clock.h"
#include "row/schema.h"

typedef struct Sequence {
  int64_t next;
  bool is_known;
} Sequence;

// Returns how many numbers were left out before the row's. A number below the one expected is a sender that has
// restarted, or another row of the same message.
static inline uint64_t sequence_follow(Sequence *sequence, const Field *field, const Word *row) {
  if (field_is_missing(field, row)) return 0;
  int64_t number = row[field->at].integer;
  uint64_t gap = sequence->is_known && number > sequence->next ? (uint64_t)number - (uint64_t)sequence->next : 0;
  *sequence = (Sequence){time_add(number, 1), true};
  return gap;
}

static inline void sequence_persist(Sequence *sequence, Archive *archive) {
  archive_i64(archive, &sequence->next);
  archive_bool(archive, &sequence->is_known);
}

#endif
