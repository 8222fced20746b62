// What every aggregate is. It knows nothing of the window that uses it.
//
// Most are finished from a part of the window's summary, many outcomes at a time. The rest read the rows that the
// window keeps, or an index of them (kept.h), and so are worked out on the spot.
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
  int64_t start, stop;  // of a window in time; `stop` is otherwise the time of the last row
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
  const PartKind *float_part, *string_part;  // for a first field of those types, where they differ from `part`
  const IndexKind *index;
  bool reads_rows;  // `evaluate` reads the queue itself
  // Exactly one of these is set. `evaluate` fails only with a fault of a script's function.
  void (*finish)(const Aggregate *aggregate, Outcome *outcomes, size_t count);
  bool (*evaluate)(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault);
} AggregateKind;

struct Aggregate {
  const AggregateKind *kind;
  const Aggregate *original;  // itself, or what this is a copy of
  const Plan *plan;
  Operands in;
  Field output;
  const Part *part;  // NULL if it has none
  size_t part_at;    // of that part in a summary
  Index *index;
  const Part *carry;  // in Outcome.carried; NULL unless it starts from the last value before the window
  bool is_inclusive;  // it sees Outcome.edge
  double fraction;    // of a quantile
  double per;         // the unit of time of its result
  int64_t distance;   // of `lead`, in rows; negative for `lag`
  Function *function;
  uint64_t bit;     // for Outcome.valueless; all aggregates from the 64th on share the last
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

// An output that is not optional can lack a value only in a window whose rows all came before an edit added it, and
// then only if a step below cannot do without it: see lua/weir/new_results.lua.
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
