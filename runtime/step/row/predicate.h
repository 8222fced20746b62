// Caches a predicate's results, for a step that needs them for only some rows of a batch. The function is fastest when
// it is called on many rows at once.
//
// The first query on a batch tests all rows from that row on. A failure counts only if its row is queried.
#ifndef WEIR_STEP_ROW_PREDICATE_H
#define WEIR_STEP_ROW_PREDICATE_H

#include "row/function.h"

typedef struct Predicate {
  Function *function;
  const Word *const *rows;
  size_t count;
  size_t passed_end;  // `passed` is valid from the last queried row up to, but not including, this index
  bool has_failed;    // the function failed on the row at `passed_end`
  bool passed[BATCH_ROWS];
  Fault fault;
} Predicate;

static inline void predicate_begin(Predicate *predicate, const Word *const *rows, size_t count) {
  predicate->rows = rows;
  predicate->count = count;
  predicate->passed_end = 0;
  predicate->has_failed = false;
}

// Sets `*passes` for the row at `index`, which must not decrease between calls. False if the function fails on that
// row.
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
