// Where a source's fields are found. All their paths form one tree, so one pass over a record finds them all.
#ifndef WEIR_CODEC_READ_PATHS_H
#define WEIR_CODEC_READ_PATHS_H

#include "codec/codec.h"
#include "codec/packed.h"
#include "row/zone.h"

typedef struct PathNode {
  Bytes key;         // no data if it has none
  int64_t position;  // from 1, in a list or as a map's integer key; 0 if it has none. A column has both.
  struct PathNode *parent, *child, *sibling;
  bool is_unnested;
  // What the latest record has here, and where that starts: NULL if it is absent.
  Token token;
  const char *at;
} PathNode;

typedef enum Meta { META_NONE, META_TOPIC, META_ARRIVAL, META_INDEX, META_PAYLOAD } Meta;

// A field, and how it gets its value.
typedef struct Binding {
  Field field;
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
  PathNode *unnested;  // NULL without `unnest`
  Binding *bindings;   // in the schema's order
  size_t count;
  bool has_positions;  // so records may be lists
} Paths;

bool paths_init(Paths *paths, const DecoderSetup *setup, Fault *fault);

// Moves past one record, noting what it has at each path. Of the unnested list it notes only the start.
Scan paths_find(Paths *paths, Cursor *record, size_t depth_limit);

// The same for one element of the unnested list of a sound record.
void paths_find_element(Paths *paths, Cursor *element);

// Whether what was found can be a record at all.
static inline bool paths_fit_record(const Paths *paths) {
  return paths->root.token.kind == TOKEN_MAP || (paths->root.token.kind == TOKEN_LIST && paths->has_positions);
}

// Whether a list at the top of the input, with this first item, is one record rather than a list of them.
bool paths_list_is_record(const Paths *paths, bool starts_with_scalar);

// The key that is most like the one at which the path to `node` breaks off in a sound record; no data if none is near.
Bytes paths_near_key(const PathNode *node, const char *record_end);

bool binding_store_time(const Binding *binding, Word *row, const Value *value, Fault *fault);

// `field_store`, with the field's own way of writing times.
static inline bool binding_store(const Binding *binding, Word *row, const Value *value, Fault *fault) {
  if (binding->counts_days || binding->time_format || binding->zone)
    return binding_store_time(binding, row, value, fault);
  return field_store(&binding->field, row, value, fault);
}

#endif
