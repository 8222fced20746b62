// increase: how much a counter rose. This file also has the Sample part, with which `increase` and the integrals carry
// a value from one window into the next.
#include "aggregate/aggregate.h"
#include "aggregate/arithmetic.h"

static inline Sample sample_of(const Part *part, const Word *values) {
  return (Sample){true, row_time(values), values[part->in.x.at]};
}

static inline Sample sample_merge(const Part *part, Sample a, Sample b) { return b.is_present ? b : a; }
DEFINE_PART(sample, Sample, .reads_time = true);

const PartKind *const sample_part_kind = &sample_part;

// The part's setting is the counter's `wrap`, or 0. If a counter without `wrap` falls, it is taken to have restarted at
// 0.

typedef struct RealCounter {
  uint64_t has_values;
  double first, last;
  RealSum rise;
} RealCounter;

static inline RealCounter real_counter_at(Word value) { return (RealCounter){true, value.real, value.real, {0, 0}}; }

static inline RealCounter real_counter_of(const Part *part, const Word *values) {
  return real_counter_at(values[part->in.x.at]);
}

static inline RealCounter real_counter_merge(const Part *part, RealCounter a, RealCounter b) {
  if (!a.has_values) return b;
  if (!b.has_values) return a;
  double wrap = part->setting.real, after_fall = wrap != 0 ? b.first + (wrap - a.last) : b.first;
  RealSum between = {b.first >= a.last ? b.first - a.last : after_fall, 0};
  return (RealCounter){true, a.first, b.last, real_sum_add(real_sum_add(a.rise, between), b.rise)};
}

DEFINE_PART(real_counter, RealCounter, .needs = NEEDS_X);

typedef struct IntegerCounter {
  uint64_t has_values;
  int64_t first, last;
  WideSum rise;
} IntegerCounter;

static inline IntegerCounter integer_counter_at(Word value) {
  return (IntegerCounter){true, value.integer, value.integer, {0, 0}};
}

static inline IntegerCounter integer_counter_of(const Part *part, const Word *values) {
  return integer_counter_at(values[part->in.x.at]);
}

static inline IntegerCounter integer_counter_merge(const Part *part, IntegerCounter a, IntegerCounter b) {
  if (!a.has_values) return b;
  if (!b.has_values) return a;
  // The rise is the new value less a base. Masks choose the base, since falls may be too frequent to predict.
  WideSum last = wide_sum_from(a.last), wrapped = wide_sum_subtract(last, wide_sum_from(part->setting.integer));
  uint64_t rose = 0 - (uint64_t)(b.first >= a.last), wraps = ~rose & (0 - (uint64_t)(part->setting.bits != 0));
  WideSum base = {(last.low & rose) | (wrapped.low & wraps), (last.high & rose) | (wrapped.high & wraps)};
  WideSum between = wide_sum_subtract(wide_sum_from(b.first), base);
  return (IntegerCounter){true, a.first, b.last, wide_sum_add(wide_sum_add(a.rise, between), b.rise)};
}

DEFINE_PART(integer_counter, IntegerCounter, .needs = NEEDS_X);

DEFINE_FINISH(finish_increase) {
  const Part *part = aggregate->part;
  const Word *state = aggregate_state(aggregate, outcome);
  Sample carried = aggregate_carried(aggregate, outcome);
  if (aggregate->in.x.type == TYPE_FLOAT) {
    RealCounter counter = real_counter_load(part, state);
    if (carried.is_present) counter = real_counter_merge(part, real_counter_at(carried.value), counter);
    aggregate_put_real(aggregate, outcome, real_sum_value(counter.rise));
    return;
  }
  IntegerCounter counter = integer_counter_load(part, state);
  if (carried.is_present) counter = integer_counter_merge(part, integer_counter_at(carried.value), counter);
  if (wide_sum_fits_word(counter.rise)) {
    aggregate_put_word(aggregate, outcome, (Word){.bits = counter.rise.low});
  } else {
    aggregate_put_unfit(aggregate, outcome, REASON_RANGE);
  }
}

const AggregateKind counter_aggregates[] = {
    {"increase", &integer_counter_part, .float_part = &real_counter_part, .finish = finish_increase},
    {0},
};
