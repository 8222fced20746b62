// The variances and deviations, skew, slope, covariance and corr: sums of products of distances from the mean, merged
// with the formulas of Chan, Golub and LeVeque.
#include "aggregate/aggregate.h"
#include "aggregate/arithmetic.h"

// The mean of some values, held as its distance from the first of them. So values such as 1e9 + 0.25 lose nothing to
// their common part, and equal values differ by exactly 0.
typedef struct Mean {
  double count;
  uint64_t pivot;  // the bits of a Word; with a union in it, the compiler would not keep a state in registers
  double offset;
} Mean;

static inline Mean mean_of(const Field *field, const Word *values) { return (Mean){1, values[field->at].bits, 0}; }

// The result of merging the means of two non-empty runs.
typedef struct Shift {
  Mean merged;
  double distance;  // from the older mean to the newer
  double share;     // of the newer values in the whole
  double weight;    // the factor for a product of two such distances, when it is added to a sum of products
} Shift;

static inline Shift mean_shift(const Field *field, Mean a, Mean b) {
  double count = a.count + b.count, share = b.count / count;
  double distance = value_difference(field, (Word){.bits = b.pivot}, (Word){.bits = a.pivot}) + (b.offset - a.offset);
  return (Shift){{count, a.pivot, a.offset + distance * share}, distance, share, a.count * share};
}

// Variance -----------------------------------------------------------------------------------------------------------

typedef struct Spread {
  Mean mean;
  double squares;
} Spread;

static inline Spread spread_of(const Part *part, const Word *values) {
  return (Spread){mean_of(&part->in.x, values), 0};
}

static inline Spread spread_shifted(Shift shift, double squares) {
  return (Spread){shift.merged, squares + shift.distance * shift.distance * shift.weight};
}

static inline Spread spread_merge(const Part *part, Spread a, Spread b) {
  if (a.mean.count == 0) return b;
  if (b.mean.count == 0) return a;
  return spread_shifted(mean_shift(&part->in.x, a.mean, b.mean), a.squares + b.squares);
}

DEFINE_PART(spread, Spread, .needs = NEEDS_X);

// `spent` is the degrees of freedom that the mean has used: 1 for a sample, 0 for a population.
static inline void put_variance(const Aggregate *aggregate, Outcome *outcome, double spent, bool as_root) {
  Spread spread = spread_load(NULL, aggregate_state(aggregate, outcome));
  double freedom = spread.mean.count - spent, variance = freedom > 0 ? spread.squares / freedom : 0;
  aggregate_put_real_if(aggregate, outcome, freedom > 0, as_root ? sqrt(variance) : variance);
}

DEFINE_FINISH(finish_variance) { put_variance(aggregate, outcome, 1, false); }
DEFINE_FINISH(finish_stddev) { put_variance(aggregate, outcome, 1, true); }
DEFINE_FINISH(finish_variance_pop) { put_variance(aggregate, outcome, 0, false); }
DEFINE_FINISH(finish_stddev_pop) { put_variance(aggregate, outcome, 0, true); }

// Skew ---------------------------------------------------------------------------------------------------------------

typedef struct Shape {
  Spread spread;
  double cubes;
} Shape;

static inline Shape shape_of(const Part *part, const Word *values) { return (Shape){spread_of(part, values), 0}; }

static inline Shape shape_merge(const Part *part, Shape a, Shape b) {
  if (a.spread.mean.count == 0) return b;
  if (b.spread.mean.count == 0) return a;
  Shift shift = mean_shift(&part->in.x, a.spread.mean, b.spread.mean);
  double distance = shift.distance, older_share = a.spread.mean.count / shift.merged.count;
  double between = distance * distance * distance * shift.weight * (older_share - shift.share);
  double across = 3 * distance * (older_share * b.spread.squares - shift.share * a.spread.squares);
  return (Shape){spread_shifted(shift, a.spread.squares + b.spread.squares), a.cubes + b.cubes + between + across};
}

DEFINE_PART(shape, Shape, .needs = NEEDS_X);

DEFINE_FINISH(finish_skew) {
  Shape shape = shape_load(NULL, aggregate_state(aggregate, outcome));
  double squares = shape.spread.squares;
  aggregate_put_real_if(aggregate, outcome, squares != 0,
                        shape.cubes / squares * sqrt(shape.spread.mean.count / squares));
}

// Slope --------------------------------------------------------------------------------------------------------------

// Values against their positions. The positions are 1 to N, so their mean and spread follow from the count.
typedef struct RowTrend {
  Mean mean;
  double products;
} RowTrend;

static inline RowTrend row_trend_of(const Part *part, const Word *values) {
  return (RowTrend){mean_of(&part->in.x, values), 0};
}

static inline RowTrend row_trend_merge(const Part *part, RowTrend a, RowTrend b) {
  if (a.mean.count == 0) return b;
  if (b.mean.count == 0) return a;
  Shift shift = mean_shift(&part->in.x, a.mean, b.mean);
  return (RowTrend){shift.merged, a.products + b.products + shift.distance * (a.mean.count * b.mean.count / 2)};
}

DEFINE_PART(row_trend, RowTrend, .needs = NEEDS_X);

DEFINE_FINISH(finish_slope_by_row) {
  RowTrend trend = row_trend_load(NULL, aggregate_state(aggregate, outcome));
  double count = trend.mean.count;
  aggregate_put_real_if(aggregate, outcome, count > 1, trend.products / (count * (count * count - 1) / 12));
}

typedef struct TimeTrend {
  Mean mean;
  Spread times;
  double products;
} TimeTrend;

static const Field time_field = {.type = TYPE_TIME, .at = 0};

static inline TimeTrend time_trend_of(const Part *part, const Word *values) {
  return (TimeTrend){mean_of(&part->in.x, values), {mean_of(&time_field, values), 0}, 0};
}

static inline TimeTrend time_trend_merge(const Part *part, TimeTrend a, TimeTrend b) {
  if (a.mean.count == 0) return b;
  if (b.mean.count == 0) return a;
  a.times.mean.count = a.mean.count;  // already equal; saying so lets the compiler divide only once
  b.times.mean.count = b.mean.count;
  Shift values = mean_shift(&part->in.x, a.mean, b.mean), times = mean_shift(&time_field, a.times.mean, b.times.mean);
  return (TimeTrend){values.merged, spread_shifted(times, a.times.squares + b.times.squares),
                     a.products + b.products + values.distance * times.distance * values.weight};
}

DEFINE_PART(time_trend, TimeTrend, .reads_time = true);

DEFINE_FINISH(finish_slope_by_time) {
  TimeTrend trend = time_trend_load(NULL, aggregate_state(aggregate, outcome));
  double squares = trend.times.squares;
  aggregate_put_real_if(aggregate, outcome, squares != 0, trend.products / squares * aggregate->per);
}

// Two fields ---------------------------------------------------------------------------------------------------------

typedef struct Pair {
  Spread x, y;
  double products;
} Pair;

static inline Pair pair_of(const Part *part, const Word *values) {
  return (Pair){{mean_of(&part->in.x, values), 0}, {mean_of(&part->in.y, values), 0}, 0};
}

static inline Pair pair_merge(const Part *part, Pair a, Pair b) {
  if (a.x.mean.count == 0) return b;
  if (b.x.mean.count == 0) return a;
  a.y.mean.count = a.x.mean.count;  // already equal; saying so lets the compiler divide only once
  b.y.mean.count = b.x.mean.count;
  Shift x = mean_shift(&part->in.x, a.x.mean, b.x.mean), y = mean_shift(&part->in.y, a.y.mean, b.y.mean);
  return (Pair){spread_shifted(x, a.x.squares + b.x.squares), spread_shifted(y, a.y.squares + b.y.squares),
                a.products + b.products + x.distance * y.distance * x.weight};
}

DEFINE_PART(pair, Pair, .needs = NEEDS_X_AND_Y);

DEFINE_FINISH(finish_covariance) {
  Pair pair = pair_load(NULL, aggregate_state(aggregate, outcome));
  aggregate_put_real_if(aggregate, outcome, pair.x.mean.count > 1, pair.products / (pair.x.mean.count - 1));
}

DEFINE_FINISH(finish_corr) {
  Pair pair = pair_load(NULL, aggregate_state(aggregate, outcome));
  double scale = sqrt(pair.x.squares) * sqrt(pair.y.squares), corr = isfinite(scale) ? pair.products / scale : NAN;
  // Rounding can take a perfect fit just past 1.
  aggregate_put_real_if(aggregate, outcome, scale != 0, corr > 1 ? 1 : corr < -1 ? -1 : corr);
}

// The slope of x against y.
DEFINE_FINISH(finish_slope_by_field) {
  Pair pair = pair_load(NULL, aggregate_state(aggregate, outcome));
  double squares = pair.y.squares;
  aggregate_put_real_if(aggregate, outcome, squares != 0, isfinite(squares) ? pair.products / squares : NAN);
}

const AggregateKind moment_aggregates[] = {
    {"variance", &spread_part, .finish = finish_variance},
    {"stddev", &spread_part, .finish = finish_stddev},
    {"variance_pop", &spread_part, .finish = finish_variance_pop},
    {"stddev_pop", &spread_part, .finish = finish_stddev_pop},
    {"skew", &shape_part, .finish = finish_skew},
    {"slope_by_row", &row_trend_part, .finish = finish_slope_by_row},
    {"slope_by_time", &time_trend_part, .finish = finish_slope_by_time},
    {"slope_by_field", &pair_part, .finish = finish_slope_by_field},
    {"covariance", &pair_part, .finish = finish_covariance},
    {"corr", &pair_part, .finish = finish_corr},
    {0},
};
