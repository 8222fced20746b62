// What one source takes from a record: whether it takes it at all (`where`), which rows it makes of it (`unnest`,
// `unpivot`), and the fields of each.
//
// For each record: `selection_test`, `selection_open`, then `selection_next` while `selection_has_more`.
#ifndef WEIR_CODEC_READ_SELECTION_H
#define WEIR_CODEC_READ_SELECTION_H

#include "codec/read/binding.h"
#include "codec/read/unpivot.h"

typedef struct Condition {
  const Place *place;
  const Plan *values;
} Condition;

// How far a source has come in one record. It is saved, so that a later run goes on in the middle of the record.
typedef struct Progress {
  uint64_t elements_done;  // a record that is not unnested counts as one element
  uint64_t leaves_done;    // in the first element that is not done
} Progress;

typedef struct Selection {
  const char *name;  // of the source
  const Console *console;
  const Schema *schema;
  Binding *bindings;  // in the schema's order, but for the two fields of `unpivot`
  size_t binding_count;
  RepeatedHour *repeated_hour;  // NULL unless the source's `time` field has a zone
  Place *places;                // of the fields, then of `where`, then of `unnest`
  size_t field_place_count, place_count;
  Condition *conditions;
  size_t condition_count;
  const Plan *missing;
  bool has_sequence;
  bool has_given_row, has_mentioned_no_leaf;
  bool is_matched;  // for the fast way: the current record matches this source's `where`

  const Place *unnested;  // NULL without `unnest`
  Paths element_paths;
  const char **found_in_element;
  Unpivot *unpivot;  // NULL without it
  Word *shared_row;  // the cells that the leaves of one element have in common

  // In the record that is open.
  Cursor elements;
  uint64_t element_count;
  bool are_elements_keyed;
  bool is_in_leaves;
} Selection;

typedef struct SelectionSetup {
  const Plan *plan;
  const char *name;
  const Schema *schema;
  size_t first_topic_part;  // where this source's parts start in the input's `topic_parts`
} SelectionSetup;

// Adds the source's paths to `paths`. The caller indexes `paths` once all sources have added theirs.
bool selection_init(Selection *self, const SelectionSetup *own, const DecoderSetup *setup, Paths *paths, Fault *fault);

static inline bool selection_expands(const Selection *self) { return self->unnested || self->unpivot; }

typedef enum Match { MATCH_NO, MATCH_YES, MATCH_UNREADABLE } Match;

// Whether the record fits the conditions that are not about an unnested element.
Match selection_test(const Selection *self, const Record *record);

// Fails if the record has nothing to unnest.
bool selection_open(Selection *self, Record *record, const Progress *progress, Fault *fault);

static inline bool selection_has_more(const Selection *self, const Progress *progress) {
  return progress->elements_done < self->element_count;
}

typedef enum Yield {
  YIELD_ROW,
  YIELD_NOTHING,      // an element is not for this source, or has no leaves
  YIELD_BAD_RECORD,   // `fault` says why the record gives no row
  YIELD_BAD_PORTION,  // `fault` says why one element or leaf gives no row
} Yield;

Yield selection_next(Selection *self, Record *record, Progress *progress, Word *row, Fault *fault);

// Gives up to `most` more rows of the same element, as `selection_next` would but quicker. Returns how many.
size_t selection_take_leaves(Selection *self, Progress *progress, Word *rows, size_t most);

// Some mistakes in a script cause no reject, such as a misspelt optional field. This warns on the console of any that
// the source's first row suggests.
void selection_mention_doubts(Selection *self, const Record *record, const Word *row);

#endif
