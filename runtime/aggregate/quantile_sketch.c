// Quantiles with a bounded relative error, in fixed memory: the DDSketch of Masson, Rim and Lee (2019).
//
// With g = (1 + error) / (1 - error), bin i counts the values whose magnitude is in (g^(i-1), g^i]. One estimate is
// within `error` of every value in the bin. Each sign has enough bins to reach from its largest value down to 1e-8 of
// that; smaller values are counted in its lowest bin. Merging adds counts, so the order of rows and merges makes no
// difference.
#include "aggregate/aggregate.h"

#define SMALLEST_SHARE 1e-8

// The bins of one sign, in a ring. Only those from `low` to `high` hold counts; the rest may hold anything.
typedef struct Bins {
  uint64_t count;  // of the values; while this is 0, the other members are undefined
  int64_t low, high;
  uint64_t low_place;  // of bin `low` in the ring
  uint64_t ring[];
} Bins;

// In a state, this is followed by the Bins of the positive values and then those of the negative values.
typedef struct Sketch {
  uint64_t zeros;
  double least, greatest;  // estimates are clamped to these, so the result is exact if all values are equal
} Sketch;

enum { SKETCH_WORDS = sizeof(Sketch) / sizeof(Word), BINS_WORDS = sizeof(Bins) / sizeof(Word) };

// The logarithm of g. It is slightly narrower than `error` allows, which leaves room for rounding.
static double bin_width(const Part *part) {
  double error = part->setting.real * (1 - 1e-6);
  return log((1 + error) / (1 - error));
}

static size_t measure(const Part *part) {
  size_t places = (size_t)(-log(SMALLEST_SHARE) / bin_width(part)) + 3;
  return SKETCH_WORDS + 2 * (BINS_WORDS + places);
}

static inline size_t places_of(const Part *part) { return (part->words - SKETCH_WORDS) / 2 - BINS_WORDS; }

static inline Bins *bins_of(const Part *part, const Word *state, bool is_negative) {
  return (Bins *)(state + SKETCH_WORDS + (is_negative ? BINS_WORDS + places_of(part) : 0));
}

static inline uint64_t *bin_at(const Bins *bins, size_t places, int64_t bin) {
  size_t place = (size_t)bins->low_place + (size_t)(bin - bins->low);
  return (uint64_t *)&bins->ring[place >= places ? place - places : place];
}

// Makes `high` the highest bin. Bins that no longer fit the ring are added to the lowest remaining bin.
static void raise_high(Bins *bins, size_t places, int64_t high) {
  int64_t low = max_i64(bins->low, high - (int64_t)places + 1), cleared = max_i64(bins->high + 1, low);
  uint64_t collapsed = 0;
  for (int64_t bin = bins->low; bin < low && bin <= bins->high; bin++) collapsed += *bin_at(bins, places, bin);
  bins->low_place = (bins->low_place + (uint64_t)(low - bins->low)) % places;
  bins->low = low;
  bins->high = high;
  for (int64_t bin = cleared; bin <= high; bin++) *bin_at(bins, places, bin) = 0;
  *bin_at(bins, places, low) += collapsed;
}

static void lower_low(Bins *bins, size_t places, int64_t low) {
  for (; bins->low > low; bins->low--) {
    bins->low_place = (bins->low_place ? bins->low_place : places) - 1;
    bins->ring[bins->low_place] = 0;
  }
}

static inline void count_in_bin(Bins *bins, size_t places, int64_t bin, uint64_t count) {
  if (!bins->count) {
    *bins = (Bins){.low = bin, .high = bin};
    bins->ring[0] = 0;
  } else if (bin > bins->high) {
    raise_high(bins, places, bin);
  } else if (bin < bins->low) {
    bin = max_i64(bin, bins->high - (int64_t)places + 1);
    lower_low(bins, places, bin);
  }
  *bin_at(bins, places, bin) += count;
  bins->count += count;
}

static void copy_bins(Bins *to, const Bins *from, size_t places) {
  *to = (Bins){from->count, from->low, from->high, 0};
  if (!from->count) return;
  size_t used = (size_t)(from->high - from->low) + 1, unwrapped = min_size(used, places - (size_t)from->low_place);
  memcpy(to->ring, from->ring + from->low_place, unwrapped * sizeof *to->ring);
  memcpy(to->ring + unwrapped, from->ring, (used - unwrapped) * sizeof *to->ring);
}

static void add_bins(Bins *to, const Bins *from, size_t places) {
  if (!to->count) {
    copy_bins(to, from, places);
    return;
  }
  for (int64_t bin = from->high; from->count && bin >= from->low; bin--) {
    count_in_bin(to, places, bin, *bin_at(from, places, bin));
  }
}

static void start(const Part *part, Word *state) {
  *(Sketch *)state = (Sketch){0, INFINITY, -INFINITY};
  *bins_of(part, state, false) = *bins_of(part, state, true) = (Bins){0};
}

static inline void add_extremes(Sketch *sketch, Sketch other) {
  sketch->zeros += other.zeros;
  sketch->least = sketch->least < other.least ? sketch->least : other.least;
  sketch->greatest = sketch->greatest > other.greatest ? sketch->greatest : other.greatest;
}

static void add_sketch(const Part *part, Word *to, const Word *from) {
  add_extremes((Sketch *)to, *(const Sketch *)from);
  add_bins(bins_of(part, to, false), bins_of(part, from, false), places_of(part));
  add_bins(bins_of(part, to, true), bins_of(part, from, true), places_of(part));
}

static inline void add_value(const Part *part, Word *state, double value, double per_width) {
  add_extremes((Sketch *)state, (Sketch){value == 0, value, value});
  if (value == 0) return;
  double position = log(fabs(value)) * per_width;
  int64_t bin = (int64_t)position;
  count_in_bin(bins_of(part, state, value < 0), places_of(part), bin + ((double)bin < position), 1);
}

static void merge_all(const Part *part, const SummaryMerge *merges, size_t count) {
  double per_width = 1 / bin_width(part);
  for (const SummaryMerge *merge = merges; merge < merges + count; merge++) {
    Word *to = merge->to + part->at;
    if (merge->to != merge->older && merge->to != merge->newer) start(part, to);
    if (merge->to != merge->older) add_sketch(part, to, merge->older + part->at);
    if (!merge->is_row && merge->to != merge->newer) add_sketch(part, to, merge->newer + part->at);
    if (merge->is_row && !operands_skip(&part->in, merge->newer)) {
      add_value(part, to, field_real(&part->in.x, merge->newer[part->in.x.at]), per_width);
    }
  }
}

static bool are_bins_valid(const Bins *bins, size_t places) {
  return !bins->count || (bins->low_place < places && bins->low > INT32_MIN && bins->high < INT32_MAX &&
                          bins->low <= bins->high && bins->high - bins->low < (int64_t)places);
}

static bool is_valid(const Part *part, const Word *state) {
  return are_bins_valid(bins_of(part, state, false), places_of(part)) &&
         are_bins_valid(bins_of(part, state, true), places_of(part));
}

static const PartKind quantile_sketch_part = {"quantile_sketch", .measure = measure, .start = start,
                                              .is_valid = is_valid, .merge = merge_all};

// The estimated magnitude of the value at `rank`, counting from the smallest magnitude.
static double size_at(const Part *part, const Bins *bins, uint64_t rank) {
  int64_t bin = bins->low;
  for (uint64_t count = 0; bin < bins->high && rank >= (count = *bin_at(bins, places_of(part), bin)); bin++) {
    rank -= count;
  }
  double width = bin_width(part);
  return exp((double)bin * width + log(2 / (exp(width) + 1)));
}

DEFINE_FINISH(finish_quantile) {
  const Word *state = aggregate_state(aggregate, outcome);
  const Sketch *sketch = (const Sketch *)state;
  const Bins *positive = bins_of(aggregate->part, state, false), *negative = bins_of(aggregate->part, state, true);
  uint64_t not_positive = negative->count + sketch->zeros, count = not_positive + positive->count;
  if ((int64_t)count <= 0) {
    aggregate_put_missing(aggregate, outcome);
    return;
  }
  uint64_t rank = (uint64_t)(aggregate->fraction * (double)(count - 1) + 0.5);
  double estimate = 0;
  if (rank == 0 || rank >= count - 1) {
    estimate = rank ? sketch->greatest : sketch->least;
  } else if (rank < negative->count) {
    estimate = -size_at(aggregate->part, negative, negative->count - 1 - rank);
  } else if (rank >= not_positive && positive->count) {
    estimate = size_at(aggregate->part, positive, rank - not_positive);
  }
  aggregate_put_real(aggregate, outcome, fmin(fmax(estimate, sketch->least), sketch->greatest));
}

const AggregateKind quantile_sketch_aggregates[] = {
    {"sketched_quantile", &quantile_sketch_part, .finish = finish_quantile},
    {0},
};
