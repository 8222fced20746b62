// count, missing, full, sum and avg.
#include "aggregate/aggregate.h"
#include "aggregate/arithmetic.h"

typedef struct Count {
  uint64_t values;
} Count;

static inline Count count_of(const Field *field, Word value, int64_t time) { return (Count){1}; }
static inline Count count_merge(const Field *field, Count a, Count b) { return (Count){a.values + b.values}; }
DEFINE_PART(count, Count, count_of, count_merge, {0});

const PartKind *const value_count_part = &count_part;

static inline RealSum real_sum_of(const Field *field, Word value, int64_t time) { return (RealSum){value.real, 0}; }
static inline RealSum real_sum_merge(const Field *field, RealSum a, RealSum b) { return real_sum_add(a, b); }
DEFINE_PART(real_sum, RealSum, real_sum_of, real_sum_merge, {0});

// 128 bits in two's complement: a sum may pass 64 bits on its way and come back.
typedef struct WideSum {
  uint64_t low, high;
} WideSum;

static inline uint64_t sign_of(uint64_t low) { return 0 - (low >> 63); }

static inline WideSum wide_sum_of(const Field *field, Word value, int64_t time) {
  return (WideSum){value.bits, sign_of(value.bits)};
}

static inline WideSum wide_sum_merge(const Field *field, WideSum a, WideSum b) {
  uint64_t low = a.low + b.low;
  return (WideSum){low, a.high + b.high + (low < a.low)};
}

DEFINE_PART(wide_sum, WideSum, wide_sum_of, wide_sum_merge, {0});

static inline double sum_as_real(const Aggregate *aggregate, const Outcome *outcome) {
  const Word *state = aggregate_state(aggregate, outcome);
  if (aggregate->input.type == TYPE_FLOAT) return real_sum_value(real_sum_load(state));
  WideSum sum = wide_sum_load(state);
  return (double)(int64_t)(sum.high - sign_of(sum.low)) * 0x1p64 + (double)(int64_t)sum.low;
}

DEFINE_FINISH(finish_count) {
  aggregate_put_word(aggregate, outcome, (Word){.bits = aggregate_values(aggregate, outcome)});
}

DEFINE_FINISH(finish_missing) {
  aggregate_put_word(aggregate, outcome, (Word){.bits = outcome->rows - aggregate_values(aggregate, outcome)});
}

DEFINE_FINISH(finish_full) { aggregate_put_word(aggregate, outcome, (Word){.bits = outcome->is_full}); }

DEFINE_FINISH(finish_sum) {
  WideSum sum = wide_sum_load(aggregate_state(aggregate, outcome));
  if (aggregate->input.type == TYPE_FLOAT) {
    aggregate_put_real(aggregate, outcome, sum_as_real(aggregate, outcome));
  } else if (sum.high == sign_of(sum.low)) {
    aggregate_put_word(aggregate, outcome, (Word){.bits = sum.low});
  } else {
    aggregate_put_out_of_range(aggregate, outcome);
  }
}

DEFINE_FINISH(finish_avg) {
  int64_t values = (int64_t)aggregate_values(aggregate, outcome);
  aggregate_put_real_if(aggregate, outcome, values, sum_as_real(aggregate, outcome) / (double)values);
}

const AggregateKind sum_aggregates[] = {
    {"count", .counts_values = true, .finish = finish_count},
    {"missing", .counts_values = true, .finish = finish_missing},
    {"full", .finish = finish_full},
    {"sum", &wide_sum_part, .float_part = &real_sum_part, .finish = finish_sum},
    {"avg", &wide_sum_part, .float_part = &real_sum_part, .counts_values = true, .finish = finish_avg},
    {0},
};
