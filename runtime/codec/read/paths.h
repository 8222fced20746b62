// Where a source's fields are found. All their paths form one tree, so one pass over a record finds them all.
#ifndef WEIR_CODEC_READ_PATHS_H
#define WEIR_CODEC_READ_PATHS_H

#include "codec/codec.h"
#include "codec/read/path_node.h"
#include "row/zone.h"

typedef enum Meta { META_NONE, META_TOPIC, META_ARRIVAL, META_INDEX, META_PAYLOAD } Meta;

// A field, and how it gets its value.
typedef struct Binding {
  Field field;
  Token found;  // in the latest record
  Meta meta;
  PathNode *node;        // NULL with `meta`
  const char *path;      // as text; the name of its column in CSV
  bool is_sharing_path;  // with another field
  bool counts_days;      // as spreadsheets do, from 1899-12-30
  const char *time_format;
  const Zone *zone;
} Binding;

typedef struct Paths {
  PathNode root;
  TokenKind record_kind;
  PathNode *unnested;  // NULL without `unnest`
  Binding *bindings;   // in the schema's order
  size_t count;
  bool has_positions;  // so records may be lists
} Paths;

bool paths_init(Paths *paths, const DecoderSetup *setup, Fault *fault);

// Moves past one record, noting where it has each path. It does not go into the unnested list.
Scan paths_locate(Paths *paths, Cursor *record, size_t depth_limit);

// The same, and gives each binding its value.
Scan paths_find(Paths *paths, Cursor *record, size_t depth_limit);

// The same for one element of the unnested list of a sound record.
void paths_find_element(Paths *paths, Cursor *element);

// Whether what was found can be a record at all.
static inline bool paths_fit_record(const Paths *paths) {
  return paths->record_kind == TOKEN_MAP || (paths->record_kind == TOKEN_LIST && paths->has_positions);
}

// Whether a list at the top of the input, with this first item, is one record rather than a list of them.
bool paths_list_is_record(const Paths *paths, bool starts_with_scalar);

bool binding_store_time(const Binding *binding, Word *row, const Value *value, Fault *fault);

// `field_store`, with the field's own way of writing times.
static inline bool binding_store(const Binding *binding, Word *row, const Value *value, Fault *fault) {
  if (binding->counts_days || binding->time_format || binding->zone)
    return binding_store_time(binding, row, value, fault);
  return field_store(&binding->field, row, value, fault);
}

#endif
