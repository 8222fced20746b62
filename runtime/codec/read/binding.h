// How one field of a source gets its value: from the record, or from the message around it.
#ifndef WEIR_CODEC_READ_BINDING_H
#define WEIR_CODEC_READ_BINDING_H

#include "codec/read/record.h"
#include "codec/read/repeated_hour.h"
#include "row/time_text.h"

typedef enum Meta {
  META_NONE,
  META_TOPIC,
  META_ARRIVAL,
  META_INDEX,
  META_PAYLOAD,
  META_KEY,
  META_RETAINED,
  META_ORDER
} Meta;

typedef struct Binding {
  Field field;
  Meta meta;
  size_t topic_part;    // from 1: an index into `topic_parts`, which takes precedence over the record. 0 for none
  const Place *places;  // one, several with `parts`, or none
  size_t place_count;
  Buffer joined;        // the text of its parts; no room without `parts`
  const Plan *missing;  // the values that count as missing
  bool is_plain;        // the value comes from one place, and a number there needs no special reading
  // For a time.
  bool counts_days;  // as spreadsheets do, from 1899-12-30
  const char *time_format;
  const Zone *zone;
  RepeatedHour *repeated_hour;  // only for a source's `time` field that has a zone
  LastDate last_date;
} Binding;

// `plan` is the field's entry in the decoder's plan. The caller has set `field`, `places`, `missing` and `topic_part`.
bool binding_init(Binding *binding, const Plan *plan, Arena *arena, Fault *fault);

// Loads the field's value and stores it.
bool binding_fill(Binding *binding, const Record *record, Word *row, Fault *fault);

#endif
