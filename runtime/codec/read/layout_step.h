// Layouts are kept as one tree of steps, so that those with the same start share it. A step is some constant bytes and
// then an action; a record is read by following `next` while steps fit, and trying `other` where one does not.
#ifndef WEIR_CODEC_READ_LAYOUT_STEP_H
#define WEIR_CODEC_READ_LAYOUT_STEP_H

#include "codec/read/layouts.h"

enum { STEP_BYTES = 16 };

typedef enum Action {
  ACTION_GIVE_UP,  // only the step that ends every chain, which fits all bytes
  ACTION_NONE,     // the constant bytes go on in the next step
  ACTION_SKIP,     // a scalar that no field takes
  ACTION_INTEGER,  // these four store a scalar; the first three are quick if it needs no conversion
  ACTION_REAL,
  ACTION_STRING,
  ACTION_CONVERT,
  ACTION_SUPPLY,  // a field that the record does not hold: it is missing, or `meta`
  ACTION_FINISH,
} Action;

typedef struct LayoutStep {
  uint64_t bytes[2], mask[2];
  struct LayoutStep *next, *other;
  uint32_t size;
  Action action;
  const Binding *binding;
  size_t lines;  // for ACTION_FINISH: the line ends in the record
} LayoutStep;

struct Layouts {
  Reader *reader;
  bool is_json;
  LayoutStep *first;
  LayoutStep give_up;
  LayoutStep *steps;
  size_t count, capacity;
  LayoutStep *by_field;      // for records that have no layout; their constant bytes are unused
  size_t pause, pause_left;  // offers that are let pass after one that taught nothing
  // Since the last review.
  size_t offers;
  uint64_t records_at_review;
  bool has_lacked_room;
};

// Counts a record that fitted no layout, during a pause in learning.
static inline void layouts_let_pass(Layouts *layouts) {
  layouts->pause_left--;
  layouts->offers += layouts->count > 0;
}

#endif
