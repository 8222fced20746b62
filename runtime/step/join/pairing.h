// Makes a join's output: what `how` means, for every kind of join.
#ifndef WEIR_STEP_JOIN_PAIRING_H
#define WEIR_STEP_JOIN_PAIRING_H

#include "step/join/transfer.h"
#include "step/step.h"

// A join's ports.
enum { LEFT, RIGHT };

typedef struct Pairing {
  Step *step;
  Transfer fields[2];    // by side, to the output
  Transfer right_keys;   // for a right row alone, into the left side's key fields
  Word *blank;           // an output row
  const Word *no_right;  // a right row of zeros
  bool emits_pairs;      // false for an anti join
  bool emits_alone[2];   // by side: whether its rows without a match go on
  uint64_t *unmatched;
} Pairing;

// Also takes the memory for the step's output.
void pairing_init(Pairing *pairing, Step *step, const StepSetup *setup);

static inline void pairing_emit_pair(const Pairing *pairing, const Word *left, const Word *right, int64_t time) {
  Word *output = step_row(pairing->step);
  transfer_apply(&pairing->fields[LEFT], left, output);
  transfer_apply(&pairing->fields[RIGHT], right, output);
  output[0].integer = time;
  step_emit(pairing->step);
}

// Emits or counts a row that has no match.
void pairing_settle_alone(const Pairing *pairing, size_t side, const Word *row, int64_t time);

// Emits a left row with its match, or treats it as unmatched if `right` is NULL. The output has the left row's time.
static inline void pairing_settle(const Pairing *pairing, const Word *left, const Word *right) {
  if (!right) {
    pairing_settle_alone(pairing, LEFT, left, row_time(left));
  } else if (pairing->emits_pairs) {
    pairing_emit_pair(pairing, left, right, row_time(left));
  }
}

// The same for at most BATCH_ROWS rows. Not for joins that emit right rows alone, and no made row may be pending.
void pairing_settle_all(const Pairing *pairing, const Word *const *lefts, const Word *const *rights, size_t count);

#endif
