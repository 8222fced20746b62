// When clocks go back, they show an hour's times twice. A sender's earlier rows tell which of the two a text means.
//
// A row is read as the first of the two, and then moved to the second if its sender's rows have come that far. Without
// `clock_by` the whole source is one sender.
#ifndef WEIR_CODEC_READ_REPEATED_HOUR_H
#define WEIR_CODEC_READ_REPEATED_HOUR_H

#include "base/key_table.h"
#include "row/schema.h"

typedef struct RepeatedHour {
  const Field *time;
  int64_t lateness;
  const Field **sender_fields;  // those of `clock_by`
  size_t sender_field_count;
  KeyTable senders;  // by a hash of those fields. When it is full, the sender that was heard longest ago is forgotten
  // The last text time that was read, as the first of the two, and how much later the second is; 0 if there is none.
  int64_t read_time, shift;
} RepeatedHour;

// `plan` is the time field's `repeated_hour`, with its source's `lateness`, `clock_by` and `max_keys`.
RepeatedHour *repeated_hour_create(const Plan *plan, const Schema *schema, const Field *time, Arena *arena);

// Call for each row that the source takes, once all its fields are filled. It may move the row's time.
void repeated_hour_settle(RepeatedHour *self, Word *row);

void repeated_hour_persist(RepeatedHour *self, Archive *archive);

#endif
