// One record as a source's fields see it, whatever its format: a way to load the value at each of their places.
#ifndef WEIR_CODEC_READ_RECORD_H
#define WEIR_CODEC_READ_RECORD_H

#include "codec/codec.h"
#include "codec/read/paths.h"

#define NO_COLUMN SIZE_MAX

// Where in a record a source reads a value.
typedef struct Place {
  const PathNode *node;
  bool is_in_element;             // the node belongs to the paths inside an unnested element
  const char *text;               // the path as the script wrote it, which in CSV is the name of a column
  const struct Binding *binding;  // of the field that the value is for; NULL for `where` and `unnest`
  size_t column;                  // in CSV, from 0; NO_COLUMN if the header has none
} Place;

typedef struct Record Record;

struct Record {
  // Gives the value in a form that `field_store` takes for that field. Text lasts until the next load.
  bool (*load)(const Record *self, const Place *place, const Field *field, Value *value, Fault *fault);
  // Only for CSV, which has no `packed`: makes a map of the cells that none of these places reads, as `field` would
  // read them.
  bool (*pack_cells)(const Record *self, const Place *except, size_t count, const Field *field, Bytes *packed,
                     Fault *fault);
  void *context;  // for `load` and `pack_cells`
  Bytes raw;      // the record's bytes as they arrived
  Bytes packed;   // as msgpack, if it is known in that form
  const char *const *found, *const *found_in_element;
  Value key;        // of the unnested element
  uint64_t number;  // from 0, in its message or file
  uint64_t index;   // from 0: of that element, or else of the record in its message or file
  const Input *input;
  bool is_in_stream;
};

// NULL if the record has nothing there.
static inline const char *record_find(const Record *record, const Place *place) {
  return (place->is_in_element ? record->found_in_element : record->found)[place->node->slot];
}

// The value that starts at the cursor, in valid msgpack.
static inline Value packed_value_for(Cursor rest, const Field *field) {
  const char *start = rest.at;
  Token token = {0};
  if (field->type != TYPE_ANY) return packed_next(&rest, &token), token.value;
  packed_pass(&rest);
  return (Value){VALUE_PACKED, .text = text_between(start, rest.at)};
}

// The `load` of a record whose paths have been found in `packed`.
static inline bool record_load_packed(const Record *self, const Place *place, const Field *field, Value *value,
                                      Fault *fault) {
  Cursor rest = {record_find(self, place), self->packed.data + self->packed.size};
  if (rest.at == self->packed.data && field->type == TYPE_ANY) {
    *value = (Value){VALUE_PACKED, .text = self->packed};
  } else {
    *value = rest.at ? packed_value_for(rest, field) : (Value){.kind = VALUE_MISSING};
  }
  return true;
}

// Stands in for a field where a value is wanted as it is written: in CSV, as text.
extern const Field as_written;

// Whether a value is among a plan's list of texts, numbers and booleans. 1 is 1.0, but neither "1" nor true.
bool value_is_listed(const Value *value, const Plan *list);

#endif
