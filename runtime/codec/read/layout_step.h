// Layouts are kept as one tree of steps, so that those with the same start share it. A step is some constant bytes and
// then an action; a record is read by following `next` while steps fit, and trying `other` where one does not. It ends
// at a step with no `next`, so the tree holds only whole layouts.
#ifndef WEIR_CODEC_READ_LAYOUT_STEP_H
#define WEIR_CODEC_READ_LAYOUT_STEP_H

#include "codec/read/layouts.h"

enum { STEP_BYTES = 16 };

// A bit each, so that the compiler tests them in turn: a few guessed branches cost less than a table of jumps.
typedef enum Action {
  ACTION_NONE = 0,     // constant bytes alone
  ACTION_SKIP = 1,     // a scalar that no field takes
  ACTION_INTEGER = 2,  // these four store a scalar; the first three are quick if it needs no conversion
  ACTION_REAL = 4,
  ACTION_STRING = 8,
  ACTION_CONVERT = 16,
  ACTION_SUPPLY = 32,  // a field that the record does not hold: it is missing, or `meta`
} Action;

// The first byte of a step's msgpack value, if stencils have seen only one.
typedef enum Tag { TAG_UNSEEN = -2, TAG_VARIES = -1, TAG_HIGHEST = UINT8_MAX } Tag;

typedef struct LayoutStep {
  uint64_t bytes[2], mask[2];
  struct LayoutStep *next, *other, *before;
  size_t size;
  Action action;
  Tag tag;
  const Binding *binding;
  size_t lines;  // in a last step: the line ends in the record
} LayoutStep;

struct Layouts {
  Reader *reader;
  bool is_json;
  LayoutStep *first;
  struct Stencil *stencil;  // NULL for JSON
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
