// The interface of an aggregate. An aggregate knows nothing of the window that uses it.
//
// Most aggregates compute their result from a part of the window's summary, for many outcomes at a time (`finish`). The
// rest read the rows that the window keeps, or an index of them (kept.h), and so must be computed at once, before those
// rows change (`evaluate`).
#ifndef WEIR_AGGREGATE_AGGREGATE_H
#define WEIR_AGGREGATE_AGGREGATE_H

#include <math.h>

#include "aggregate/kept.h"
#include "aggregate/part.h"
#include "row/function.h"

typedef struct Aggregate Aggregate;

// One window of one key, on its way to becoming an output row.
typedef struct Outcome {
  Word *row;      // the output
  Word *summary;  // of the window's rows
  uint64_t rows;
  int64_t start, stop;  // the bounds of a time window; in other windows `stop` is the last row's time
  bool is_full;
  const Field *unfit;  // an output field that cannot hold its result, or NULL
  Reason why_unfit;    // REASON_RANGE if the result is too large, REASON_MISSING if there is none
  uint64_t valueless;  // with `unfit`: the Aggregate.bit of each required result that has no value
  // Only :tumble and :hop set the rest.
  Word *carried;         // a summary of Aggregates.carries, of the key's rows before the window
  int64_t carried_from;  // older values have expired
  const Word *edge;      // the values of the key's first row at exactly the window's end, or NULL
} Outcome;

// The rows of a window, for the aggregates that read kept rows.
typedef struct Holding {
  const Kept *kept;
  KeptRows rows;
  uint64_t hidden;    // that many of the oldest rows lie before the window; see `kept_hide`
  uint32_t own_age;   // in :over, how many rows are older than the one that is being emitted
  Value start, stop;  // as a script sees them; missing unless it is a window in time
} Holding;

typedef struct AggregateKind {
  const char *name;
  const PartKind *part;
  const PartKind *float_part, *string_part;  // used instead of `part` if the first field has that type; may be NULL
  const IndexKind *index;
  bool reads_rows;  // `evaluate` reads the queue itself
  // Exactly one of these is set. `evaluate` fails only with a fault of a script's function.
  void (*finish)(const Aggregate *aggregate, Outcome *outcomes, size_t count);
  bool (*evaluate)(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault);
} AggregateKind;

struct Aggregate {
  const AggregateKind *kind;
  const Aggregate *original;  // the aggregate itself; in a copy, the aggregate that was copied
  const Plan *plan;
  Operands in;
  Field output;
  const Part *part;  // NULL if it has none
  size_t part_at;    // the offset of that part in a summary, in words
  Index *index;
  const Part *carry;  // in Outcome.carried; NULL unless the aggregate uses the last value before the window
  bool is_inclusive;  // the aggregate also reads Outcome.edge
  double fraction;    // of a quantile
  double per;         // the unit of time of its result
  int64_t distance;   // of `lead`, in rows; negative for `lag`
  Function *function;
  uint64_t bit;     // for Outcome.valueless; all aggregates from the 64th on share the highest bit
  bool *has_unfit;  // set along with any Outcome.unfit
};

// Each file's aggregates, in a table that ends with a NULL name.
extern const AggregateKind sum_aggregates[], pick_aggregates[], moment_aggregates[], integral_aggregates[],
    counter_aggregates[], quantile_aggregates[], mode_aggregates[], distinct_aggregates[], quantile_sketch_aggregates[],
    distinct_sketch_aggregates[], row_aggregates[];

// The last value of a field and its time, which is what an aggregate carries from one window into the next.
typedef struct Sample {
  uint64_t is_present;
  int64_t time;
  Word value;
} Sample;

extern const PartKind *const sample_part_kind;

static inline Sample aggregate_carried(const Aggregate *aggregate, const Outcome *outcome) {
  Sample sample = {0};
  if (aggregate->carry) memcpy(&sample, outcome->carried + aggregate->carry->at, sizeof sample);
  sample.is_present = sample.is_present && sample.time >= outcome->carried_from;
  return sample;
}

static inline bool aggregate_sees_edge(const Aggregate *aggregate, const Outcome *outcome) {
  return aggregate->is_inclusive && outcome->edge && !operands_skip(&aggregate->in, outcome->edge);
}

static inline const Word *aggregate_state(const Aggregate *aggregate, const Outcome *outcome) {
  return outcome->summary + aggregate->part_at;
}

static inline void aggregate_put_word(const Aggregate *aggregate, Outcome *outcome, Word value) {
  outcome->row[aggregate->output.at] = value;
  field_set_present(&aggregate->output, outcome->row);
}

static inline void aggregate_put_cell(const Aggregate *aggregate, Outcome *outcome, const Word *cell) {
  for (size_t i = 0; i < aggregate->output.value_words; i++) outcome->row[aggregate->output.at + i] = cell[i];
  field_set_present(&aggregate->output, outcome->row);
}

// Clears the result, and marks the outcome to be rejected.
void aggregate_mark_unfit(const Aggregate *original, Outcome *outcome, Reason why);

static inline void aggregate_put_unfit(const Aggregate *aggregate, Outcome *outcome, Reason why) {
  aggregate_mark_unfit(aggregate->original, outcome, why);
}

// Writes a missing result. A required output can lack a value only if an edit added it after all the window's rows
// came. It stays required only if a step below needs its value (see lua/weir/new_results.lua), and the outcome is then
// rejected.
static inline void aggregate_put_missing(const Aggregate *aggregate, Outcome *outcome) {
  if (aggregate->output.optional) {
    field_set_missing(&aggregate->output, outcome->row);
  } else {
    aggregate_put_unfit(aggregate, outcome, REASON_MISSING);
  }
}

static inline void aggregate_put_real(const Aggregate *aggregate, Outcome *outcome, double value) {
  if (__builtin_expect(isfinite(value), 1)) {
    aggregate_put_word(aggregate, outcome, (Word){.real = value});
  } else {
    aggregate_put_unfit(aggregate, outcome, REASON_RANGE);
  }
}

static inline void aggregate_put_real_if(const Aggregate *aggregate, Outcome *outcome, bool has_value, double value) {
  if (has_value) {
    aggregate_put_real(aggregate, outcome, value);
  } else {
    aggregate_put_missing(aggregate, outcome);
  }
}

// Starts the definition of NAME, an AggregateKind's `finish`. The body that follows finishes one `outcome` of
// `aggregate`. The loop copies the aggregate, so that the compiler can keep it in registers.
#define DEFINE_FINISH(name)                                                                              \
  static inline void name##_one(const Aggregate *aggregate, Outcome *outcome);                           \
  static __attribute__((flatten)) void name(const Aggregate *shared, Outcome *outcomes, size_t count) {  \
    const Aggregate copy = *shared;                                                                      \
    for (Outcome *outcome = outcomes; outcome < outcomes + count; outcome++) name##_one(&copy, outcome); \
  }                                                                                                      \
  static inline void name##_one(const Aggregate *aggregate, Outcome *outcome)

#endif
