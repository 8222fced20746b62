// A function that a step asks about only some rows of a batch, but that is quickest on many at once.
//
// The first question about a batch tests all rows from there on. A failure counts only if its row is asked about.
#ifndef WEIR_STEP_ROW_PREDICATE_H
#define WEIR_STEP_ROW_PREDICATE_H

#include "row/function.h"

typedef struct Predicate {
  Function *function;
  const Word *const *rows;
  size_t count;
  size_t passed_end;  // `passed` has the answers before this index, from the last that was asked about on
  bool has_failed;    // on the row at `passed_end`
  bool passed[BATCH_ROWS];
  Fault fault;
} Predicate;

static inline void predicate_begin(Predicate *predicate, const Word *const *rows, size_t count) {
  predicate->rows = rows;
  predicate->count = count;
  predicate->passed_end = 0;
  predicate->has_failed = false;
}

// Sets `*passes` for the row at `index`, which must not fall from one call to the next. False if the function fails on
// it.
static inline bool predicate_ask(Predicate *predicate, size_t index, bool *passes) {
  if (index >= predicate->passed_end + predicate->has_failed) {
    Function *function = predicate->function;
    predicate->passed_end = index + function->test(function, predicate->rows + index, predicate->count - index,
                                                   predicate->passed + index, &predicate->fault);
    predicate->has_failed = predicate->passed_end < predicate->count;
  }
  *passes = index < predicate->passed_end && predicate->passed[index];
  return index < predicate->passed_end;
}

#endif
