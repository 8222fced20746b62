// The aggregates that pick one of the values: min, max, first, last, previous, arg_min and arg_max.
#include "aggregate/aggregate.h"

// The least and greatest number. The state of no rows is a value that loses to any other, so no merge branches. -------

static inline double min_real_of(const Part *part, const Word *values) { return values[part->in.x.at].real; }
static inline double min_real_merge(const Part *part, double a, double b) { return a < b ? a : b; }
static void min_real_start(const Part *part, Word *state) { state->real = INFINITY; }
DEFINE_PART(min_real, double, .start = min_real_start);

static inline double max_real_of(const Part *part, const Word *values) { return values[part->in.x.at].real; }
static inline double max_real_merge(const Part *part, double a, double b) { return a > b ? a : b; }
static void max_real_start(const Part *part, Word *state) { state->real = -INFINITY; }
DEFINE_PART(max_real, double, .start = max_real_start);

// No integer is free to mean "no value", so a count says whether there is one.
typedef struct Extreme {
  int64_t value;
  uint64_t count;
} Extreme;

static inline Extreme min_integer_of(const Part *part, const Word *values) {
  return (Extreme){values[part->in.x.at].integer, 1};
}

static inline Extreme min_integer_merge(const Part *part, Extreme a, Extreme b) {
  return (Extreme){min_i64(a.value, b.value), a.count + b.count};
}

static void min_integer_start(const Part *part, Word *state) { state->integer = INT64_MAX; }
DEFINE_PART(min_integer, Extreme, .start = min_integer_start);

static inline Extreme max_integer_of(const Part *part, const Word *values) { return min_integer_of(part, values); }

static inline Extreme max_integer_merge(const Part *part, Extreme a, Extreme b) {
  return (Extreme){max_i64(a.value, b.value), a.count + b.count};
}

static void max_integer_start(const Part *part, Word *state) { state->integer = INT64_MIN; }
DEFINE_PART(max_integer, Extreme, .start = max_integer_start);

// Values of any type -------------------------------------------------------------------------------------------------

// A pointer to a value in a row or in a state. Merges choose among these pointers; only storing copies the value.
typedef struct Pick {
  const Word *value;  // safe to read even if `is_there` is false
  bool is_there;
} Pick;

static inline Pick pick_in_row(const Field *field, const Word *values) {
  return (Pick){values + field->at, !field_is_missing(field, values)};
}

static inline Pick pick_in_state(const Field *field, const Word *cell) {
  return (Pick){cell, cell[field->value_words].bits};
}

static inline void pick_store(const Field *field, Word *cell, Pick pick) {
  cell[0] = pick.value[0];
  if (field->value_words > 1 && cell != pick.value) words_copy(cell + 1, pick.value + 1, field->value_words - 1);
  cell[field->value_words].bits = pick.is_there;
}

static inline Pick pick_either(bool takes_first, Pick first, Pick second) {
  return (Pick){takes_first ? first.value : second.value,
                (takes_first & first.is_there) | (!takes_first & second.is_there)};
}

static inline bool is_less(const Field *field, const Word *a, const Word *b) {
  if (field->type == TYPE_FLOAT) return a->real < b->real;
  return type_has_bytes(field->type) ? cell_compare(field, a, b) < 0 : a->integer < b->integer;
}

// Whether `newer` takes the place of `older` as the least or the greatest value. A tie goes to the older.
static inline bool is_new_least(const Field *field, Pick older, Pick newer) {
  return newer.is_there & (!older.is_there | is_less(field, newer.value, older.value));
}

static inline bool is_new_greatest(const Field *field, Pick older, Pick newer) {
  return newer.is_there & (!older.is_there | is_less(field, older.value, newer.value));
}

// Defines a part that keeps one value of x. `takes_newer` is an expression of `part`, `older` and `newer`.
#define DEFINE_PICK(id, takes_newer)                                                                                \
  static inline Pick id##_of(const Part *part, const Word *values) { return pick_in_row(&part->in.x, values); }     \
  static inline Pick id##_load(const Part *part, const Word *state) { return pick_in_state(&part->in.x, state); }   \
  static inline void id##_store(const Part *part, Word *state, Pick pick) { pick_store(&part->in.x, state, pick); } \
  static inline Pick id##_merge(const Part *part, Pick older, Pick newer) {                                         \
    return pick_either(takes_newer, newer, older);                                                                  \
  }                                                                                                                 \
  DEFINE_PART_LOOPS(id, Pick, .cells = "x")

DEFINE_PICK(first, !older.is_there);
DEFINE_PICK(last, newer.is_there);
DEFINE_PICK(min_string, is_new_least(&part->in.x, older, newer));
DEFINE_PICK(max_string, is_new_greatest(&part->in.x, older, newer));

// y in the row that has the least or greatest x.
typedef struct Winner {
  Pick y, x;
} Winner;

#define DEFINE_WINNER(id, is_new_winner)                                                                     \
  static inline Winner id##_of(const Part *part, const Word *values) {                                       \
    return (Winner){pick_in_row(&part->in.y, values), pick_in_row(&part->in.x, values)};                     \
  }                                                                                                          \
  static inline Winner id##_load(const Part *part, const Word *state) {                                      \
    const Word *x_cell = state + part_cell_words(&part->in.y);                                               \
    return (Winner){pick_in_state(&part->in.y, state), pick_in_state(&part->in.x, x_cell)};                  \
  }                                                                                                          \
  static inline void id##_store(const Part *part, Word *state, Winner winner) {                              \
    pick_store(&part->in.y, state, winner.y);                                                                \
    pick_store(&part->in.x, state + part_cell_words(&part->in.y), winner.x);                                 \
  }                                                                                                          \
  static inline Winner id##_merge(const Part *part, Winner older, Winner newer) {                            \
    bool takes_newer = is_new_winner(&part->in.x, older.x, newer.x);                                         \
    return (Winner){pick_either(takes_newer, newer.y, older.y), pick_either(takes_newer, newer.x, older.x)}; \
  }                                                                                                          \
  DEFINE_PART_LOOPS(id, Winner, .cells = "yx", .needs = NEEDS_X)

DEFINE_WINNER(arg_min, is_new_least);
DEFINE_WINNER(arg_max, is_new_greatest);

// The values in the last two rows, missing or not.
typedef struct LastTwo {
  Pick before_last, last;
  uint64_t rows;  // at most 2
} LastTwo;

static inline LastTwo last_two_of(const Part *part, const Word *values) {
  Pick last = pick_in_row(&part->in.x, values);
  return (LastTwo){{last.value, false}, last, 1};
}

static inline LastTwo last_two_load(const Part *part, const Word *state) {
  const Field *x = &part->in.x;
  size_t words = part_cell_words(x);
  return (LastTwo){pick_in_state(x, state), pick_in_state(x, state + words), state[2 * words].bits};
}

// The value before the last is stored first, as it may come from this very state's last value.
static inline void last_two_store(const Part *part, Word *state, LastTwo two) {
  size_t words = part_cell_words(&part->in.x);
  pick_store(&part->in.x, state, two.before_last);
  pick_store(&part->in.x, state + words, two.last);
  state[2 * words].bits = two.rows;
}

static inline LastTwo last_two_merge(const Part *part, LastTwo older, LastTwo newer) {
  if (newer.rows != 1) return newer.rows ? newer : older;
  return (LastTwo){older.last, newer.last, older.rows ? 2 : 1};
}

DEFINE_PART_LOOPS(last_two, LastTwo, .cells = "xx", .words = 1, .needs = NEEDS_NEITHER);

// The result is the state's first cell.
DEFINE_FINISH(finish_cell) {
  Pick pick = pick_in_state(&aggregate->output, aggregate_state(aggregate, outcome));
  if (pick.is_there) {
    aggregate_put_cell(aggregate, outcome, pick.value);
  } else {
    aggregate_put_missing(aggregate, outcome);
  }
}

DEFINE_FINISH(finish_extreme) {
  const Word *state = aggregate_state(aggregate, outcome);
  if (type_has_bytes(aggregate->output.type)) {
    finish_cell_one(aggregate, outcome);
  } else if (aggregate->output.type == TYPE_FLOAT ? isfinite(state->real) : min_integer_load(NULL, state).count > 0) {
    aggregate_put_word(aggregate, outcome, *state);
  } else {
    aggregate_put_missing(aggregate, outcome);
  }
}

const AggregateKind pick_aggregates[] = {
    {"min", &min_integer_part, &min_real_part, &min_string_part, .finish = finish_extreme},
    {"max", &max_integer_part, &max_real_part, &max_string_part, .finish = finish_extreme},
    {"first", &first_part, .finish = finish_cell},
    {"last", &last_part, .finish = finish_cell},
    {"previous", &last_two_part, .finish = finish_cell},
    {"arg_min", &arg_min_part, .finish = finish_cell},
    {"arg_max", &arg_max_part, .finish = finish_cell},
    {0},
};
