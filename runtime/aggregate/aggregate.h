// What every aggregate is. It knows nothing of the window that uses it.
//
// Most are finished from a part of the window's summary, many outcomes at a time. The rest read the rows that the
// window keeps (kept.h), and so are worked out on the spot.
#ifndef WEIR_AGGREGATE_AGGREGATE_H
#define WEIR_AGGREGATE_AGGREGATE_H

#include <math.h>

#include "aggregate/kept.h"
#include "aggregate/part.h"
#include "row/function.h"

typedef struct Aggregate Aggregate;

// A value at a time.
typedef struct Sample {
  int64_t time;
  double value;
  bool is_present;
} Sample;

// One window of one key, on its way to becoming an output row.
typedef struct Outcome {
  Word *row;      // the output
  Word *summary;  // of the window's rows
  // Values from outside the window, by Aggregate.sample: one carried into it, or one at its very end.
  Sample *samples;
  uint64_t rows;
  int64_t start, stop;  // of a window in time; `stop` is otherwise the time of the last row
  bool is_full;
  const char *out_of_range;  // the name of a result that does not fit its field, or NULL
} Outcome;

// The rows of a window, for the aggregates that keep values.
typedef struct Holding {
  const Kept *kept;
  size_t partition;
  const Word *edge;  // the key's first row at exactly the window's end, or NULL
  uint64_t edge_position;
  Value start, stop;  // as a script sees them; missing unless it is a window in time
} Holding;

typedef struct AggregateKind {
  const char *name;
  const PartKind *part;
  const PartKind *float_part, *string_part;  // for fields of those types, where they differ from `part`
  bool counts_values;                        // it calls `aggregate_values`
  bool orders_values;                        // it reads its field's Ordering
  bool reads_mode;                           // of that
  // Exactly one of these is set. `evaluate` fails only with a fault of a script's function.
  void (*finish)(const Aggregate *aggregate, Outcome *outcomes, size_t count);
  bool (*evaluate)(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault);
} AggregateKind;

struct Aggregate {
  const AggregateKind *kind;
  Field input, output;  // `input` is all zeros if it reads no field
  size_t part_at;       // in a summary
  size_t count_at;      // of the number of values in a summary, if the input is optional
  size_t ordering;      // its field's number among those that are kept in order
  size_t sample;        // its place in Outcome.samples, if it carries or is inclusive
  bool carries;         // it starts from the last value before the window
  bool is_inclusive;    // it sees the row at the window's end
  double fraction;      // of a quantile
  double per;           // the unit of time of its result
  Function *function;
  bool *has_overflowed;
};

// Each file's aggregates, in a table that ends with a NULL name.
extern const AggregateKind sum_aggregates[], pick_aggregates[], moment_aggregates[], integral_aggregates[],
    order_aggregates[], custom_aggregates[];

// Counts the values of an optional field.
extern const PartKind *const value_count_part;

static inline const Word *aggregate_state(const Aggregate *aggregate, const Outcome *outcome) {
  return outcome->summary + aggregate->part_at;
}

static inline uint64_t aggregate_values(const Aggregate *aggregate, const Outcome *outcome) {
  return aggregate->input.optional ? outcome->summary[aggregate->count_at].bits : outcome->rows;
}

static inline void aggregate_put_word(const Aggregate *aggregate, Outcome *outcome, Word value) {
  outcome->row[aggregate->output.at] = value;
  field_set_present(&aggregate->output, outcome->row);
}

// A required output lacks a value only if the saved state was damaged. It is then zero.
static inline void aggregate_put_missing(const Aggregate *aggregate, Outcome *outcome) {
  Word *cell = outcome->row + aggregate->output.at;
  memset(cell, 0, aggregate->output.value_words * sizeof(Word));
  if (aggregate->output.optional) cell[aggregate->output.value_words].bits = 1;
}

static inline void aggregate_put_cell(const Aggregate *aggregate, Outcome *outcome, const Word *cell) {
  for (size_t i = 0; i < aggregate->output.value_words; i++) outcome->row[aggregate->output.at + i] = cell[i];
  field_set_present(&aggregate->output, outcome->row);
}

static inline void aggregate_put_out_of_range(const Aggregate *aggregate, Outcome *outcome) {
  aggregate_put_missing(aggregate, outcome);
  outcome->out_of_range = aggregate->output.name;
  *aggregate->has_overflowed = true;
}

static inline void aggregate_put_real(const Aggregate *aggregate, Outcome *outcome, double value) {
  if (__builtin_expect(isfinite(value), 1)) {
    aggregate_put_word(aggregate, outcome, (Word){.real = value});
  } else {
    aggregate_put_out_of_range(aggregate, outcome);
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
// `aggregate`. The loop is written three times, so that those for required floats and ints test nothing that is known.
#define DEFINE_FINISH(name)                                                                                   \
  static inline void name##_one(const Aggregate *aggregate, Outcome *outcome);                                \
  static void name(const Aggregate *shared, Outcome *outcomes, size_t count) {                                \
    const Aggregate aggregate = *shared;                                                                      \
    if (!aggregate.input.optional && !aggregate.output.optional && aggregate.input.type == TYPE_FLOAT) {      \
      for (size_t i = 0; i < count; i++) name##_one(&aggregate, &outcomes[i]);                                \
    } else if (!aggregate.input.optional && !aggregate.output.optional && aggregate.input.type == TYPE_INT) { \
      for (size_t i = 0; i < count; i++) name##_one(&aggregate, &outcomes[i]);                                \
    } else {                                                                                                  \
      for (size_t i = 0; i < count; i++) name##_one(&aggregate, &outcomes[i]);                                \
    }                                                                                                         \
  }                                                                                                           \
  static inline __attribute__((always_inline)) void name##_one(const Aggregate *aggregate, Outcome *outcome)

#endif
