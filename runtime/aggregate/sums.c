// count, missing, full, sum, avg and wavg.
#include "aggregate/aggregate.h"
#include "aggregate/arithmetic.h"

static inline uint64_t count_of(const Part *part, const Word *values) { return 1; }
static inline uint64_t count_merge(const Part *part, uint64_t a, uint64_t b) { return a + b; }
DEFINE_PART(count, uint64_t, .needs = NEEDS_X);

static inline uint64_t missing_of(const Part *part, const Word *values) {
  return field_is_missing(&part->in.x, values);
}
static inline uint64_t missing_merge(const Part *part, uint64_t a, uint64_t b) { return a + b; }
DEFINE_PART(missing, uint64_t, .needs = NEEDS_NEITHER);

DEFINE_FINISH(finish_count) { aggregate_put_word(aggregate, outcome, *aggregate_state(aggregate, outcome)); }
DEFINE_FINISH(finish_rows) { aggregate_put_word(aggregate, outcome, (Word){.bits = outcome->rows}); }
DEFINE_FINISH(finish_full) { aggregate_put_word(aggregate, outcome, (Word){.bits = outcome->is_full}); }

// Sums ---------------------------------------------------------------------------------------------------------------

typedef struct RealTotal {
  RealSum sum;
  uint64_t count;
} RealTotal;

static inline RealTotal real_total_of(const Part *part, const Word *values) {
  return (RealTotal){{values[part->in.x.at].real, 0}, 1};
}

static inline RealTotal real_total_merge(const Part *part, RealTotal a, RealTotal b) {
  return (RealTotal){real_sum_add(a.sum, b.sum), a.count + b.count};
}

DEFINE_PART(real_total, RealTotal, .needs = NEEDS_X);

typedef struct IntegerTotal {
  WideSum sum;
  uint64_t count;
} IntegerTotal;

static inline IntegerTotal integer_total_of(const Part *part, const Word *values) {
  return (IntegerTotal){wide_sum_from(values[part->in.x.at].integer), 1};
}

static inline IntegerTotal integer_total_merge(const Part *part, IntegerTotal a, IntegerTotal b) {
  return (IntegerTotal){wide_sum_add(a.sum, b.sum), a.count + b.count};
}

DEFINE_PART(integer_total, IntegerTotal, .needs = NEEDS_X);

DEFINE_FINISH(finish_sum) {
  const Word *state = aggregate_state(aggregate, outcome);
  if (aggregate->in.x.type == TYPE_FLOAT) {
    aggregate_put_real(aggregate, outcome, real_sum_value(real_total_load(NULL, state).sum));
  } else if (wide_sum_fits_word(integer_total_load(NULL, state).sum)) {
    aggregate_put_word(aggregate, outcome, (Word){.bits = integer_total_load(NULL, state).sum.low});
  } else {
    aggregate_put_unfit(aggregate, outcome, REASON_RANGE);
  }
}

static inline bool gives_average(uint64_t count) { return count > 0 && count < COUNT_UNKNOWN; }

DEFINE_FINISH(finish_avg) {
  const Word *state = aggregate_state(aggregate, outcome);
  if (aggregate->in.x.type == TYPE_FLOAT) {
    RealTotal total = real_total_load(NULL, state);
    aggregate_put_real_if(aggregate, outcome, gives_average(total.count),
                          real_sum_value(total.sum) / (double)(int64_t)total.count);
  } else {
    IntegerTotal total = integer_total_load(NULL, state);
    aggregate_put_real_if(aggregate, outcome, gives_average(total.count),
                          wide_sum_value(total.sum) / (double)(int64_t)total.count);
  }
}

// Weighted sums ------------------------------------------------------------------------------------------------------

typedef struct Weighted {
  RealSum products, weights;
} Weighted;

static inline Weighted weighted_of(const Part *part, const Word *values) {
  double weight = field_real(&part->in.y, values[part->in.y.at]);
  return (Weighted){{field_real(&part->in.x, values[part->in.x.at]) * weight, 0}, {weight, 0}};
}

static inline Weighted weighted_merge(const Part *part, Weighted a, Weighted b) {
  return (Weighted){real_sum_add(a.products, b.products), real_sum_add(a.weights, b.weights)};
}

DEFINE_PART(weighted, Weighted, .needs = NEEDS_X_AND_Y);

DEFINE_FINISH(finish_wavg) {
  Weighted weighted = weighted_load(NULL, aggregate_state(aggregate, outcome));
  double weights = real_sum_value(weighted.weights);
  aggregate_put_real_if(aggregate, outcome, weights != 0, real_sum_value(weighted.products) / weights);
}

const AggregateKind sum_aggregates[] = {
    {"rows", .finish = finish_rows},
    {"count", &count_part, .finish = finish_count},
    {"missing", &missing_part, .finish = finish_count},
    {"full", .finish = finish_full},
    {"sum", &integer_total_part, .float_part = &real_total_part, .finish = finish_sum},
    {"avg", &integer_total_part, .float_part = &real_total_part, .finish = finish_avg},
    {"wavg", &weighted_part, .finish = finish_wavg},
    {0},
};
