// integral and time_avg: the area under a curve through the values, which is stairs or straight lines.
#include "aggregate/aggregate.h"
#include "aggregate/arithmetic.h"

typedef struct Point {
  int64_t time;
  double value;
} Point;

typedef struct Curve {
  uint64_t points;
  Point first, last;
  RealSum area;  // between `first` and `last`
} Curve;

static inline Curve curve_at(int64_t time, double value) { return (Curve){1, {time, value}, {time, value}, {0, 0}}; }

static inline Curve curve_of(const Field *field, const Word *values) {
  return curve_at(row_time(values), field_real(field, values[field->at]));
}

// `height` is the curve's mean between the end of `a` and the start of `b`.
static inline Curve curve_join(Curve a, Curve b, double height) {
  if (!a.points) return b;
  if (!b.points) return a;
  RealSum between = {height * integer_difference(b.first.time, a.last.time), 0};
  return (Curve){a.points + b.points, a.first, b.last, real_sum_add(real_sum_add(a.area, between), b.area)};
}

static inline Curve stairs_of(const Part *part, const Word *values) { return curve_of(&part->in.x, values); }
static inline Curve stairs_merge(const Part *part, Curve a, Curve b) { return curve_join(a, b, a.last.value); }
DEFINE_PART(stairs, Curve, .reads_time = true);

static inline Curve lines_of(const Part *part, const Word *values) { return curve_of(&part->in.x, values); }

static inline Curve lines_merge(const Part *part, Curve a, Curve b) {
  return curve_join(a, b, a.last.value / 2 + b.first.value / 2);
}

DEFINE_PART(lines, Curve, .reads_time = true);

// The step curve, extended back to the window's start with the carried value, if any, and on to the window's end.
static inline Curve whole_stairs(const Aggregate *aggregate, const Outcome *outcome) {
  Curve curve = stairs_load(NULL, aggregate_state(aggregate, outcome));
  Sample carried = aggregate_carried(aggregate, outcome);
  if (carried.is_present) {
    curve = stairs_merge(NULL, curve_at(outcome->start, field_real(&aggregate->in.x, carried.value)), curve);
  }
  return curve.points ? stairs_merge(NULL, curve, curve_at(outcome->stop, 0)) : curve;
}

// The linear curve, extended to the value at exactly the window's end, if there is one.
static inline Curve whole_lines(const Aggregate *aggregate, const Outcome *outcome) {
  Curve curve = lines_load(NULL, aggregate_state(aggregate, outcome));
  if (!aggregate_sees_edge(aggregate, outcome)) return curve;
  return lines_merge(NULL, curve, curve_of(&aggregate->in.x, outcome->edge));
}

static inline void put_integral(const Aggregate *aggregate, Outcome *outcome, Curve curve) {
  aggregate_put_real_if(aggregate, outcome, curve.points > 1, real_sum_value(curve.area) / aggregate->per);
}

static inline void put_time_avg(const Aggregate *aggregate, Outcome *outcome, Curve curve) {
  double covered = integer_difference(curve.last.time, curve.first.time);
  aggregate_put_real_if(aggregate, outcome, covered > 0, real_sum_value(curve.area) / covered);
}

DEFINE_FINISH(finish_step_integral) { put_integral(aggregate, outcome, whole_stairs(aggregate, outcome)); }
DEFINE_FINISH(finish_step_time_avg) { put_time_avg(aggregate, outcome, whole_stairs(aggregate, outcome)); }
DEFINE_FINISH(finish_linear_integral) { put_integral(aggregate, outcome, whole_lines(aggregate, outcome)); }
DEFINE_FINISH(finish_linear_time_avg) { put_time_avg(aggregate, outcome, whole_lines(aggregate, outcome)); }

const AggregateKind integral_aggregates[] = {
    {"step_integral", &stairs_part, .finish = finish_step_integral},
    {"step_time_avg", &stairs_part, .finish = finish_step_time_avg},
    {"linear_integral", &lines_part, .finish = finish_linear_integral},
    {"linear_time_avg", &lines_part, .finish = finish_linear_time_avg},
    {0},
};
