// The aggregates that pick one of the values: min, max, first, last and previous.
#include "aggregate/aggregate.h"

// Numbers: the state of no rows is a value that loses to any other, so no merge branches.

static inline Word word_of(const Field *field, Word value, int64_t time) { return value; }
static inline Word least_integer(const Field *field, Word a, Word b) { return a.integer < b.integer ? a : b; }
static inline Word most_integer(const Field *field, Word a, Word b) { return a.integer > b.integer ? a : b; }
DEFINE_PART(min_integer, Word, word_of, least_integer, {.integer = INT64_MAX});
DEFINE_PART(max_integer, Word, word_of, most_integer, {.integer = INT64_MIN});

static inline double real_of(const Field *field, Word value, int64_t time) { return value.real; }
static inline double least_real(const Field *field, double a, double b) { return a < b ? a : b; }
static inline double most_real(const Field *field, double a, double b) { return a > b ? a : b; }
DEFINE_PART(min_real, double, real_of, least_real, {INFINITY});
DEFINE_PART(max_real, double, real_of, most_real, {-INFINITY});

// Any type: the state is a value's words, then whether it is there.

static inline bool is_there(const Field *field, const Word *cell) { return cell[field->value_words].bits; }

static inline void copy_cell(const Field *field, Word *to, const Word *from) {
  for (size_t i = 0; i < part_cell_words(field); i++) to[i] = from[i];
}

static inline void lift_cell(const Field *field, Word *cell, const Word *row) {
  for (size_t i = 0; i < field->value_words; i++) cell[i] = row[field->at + i];
  cell[field->value_words].bits = !field_is_missing(field, row);
}

static inline void merge_first(const Field *field, Word *to, const Word *older, const Word *newer) {
  copy_cell(field, to, is_there(field, older) ? older : newer);
}

static inline void merge_last(const Field *field, Word *to, const Word *older, const Word *newer) {
  copy_cell(field, to, is_there(field, newer) ? newer : older);
}

static inline void merge_min(const Field *field, Word *to, const Word *older, const Word *newer) {
  bool keeps_older = is_there(field, older) && (!is_there(field, newer) || cell_compare(field, older, newer) < 0);
  copy_cell(field, to, keeps_older ? older : newer);
}

static inline void merge_max(const Field *field, Word *to, const Word *older, const Word *newer) {
  bool keeps_older = is_there(field, older) && (!is_there(field, newer) || cell_compare(field, older, newer) > 0);
  copy_cell(field, to, keeps_older ? older : newer);
}

// As DEFINE_PART, for a state whose size depends on the field. The last arguments give that size.
#define DEFINE_CELL_PART(name, lift_row, merge_states, ...)                                                          \
  static void name##_accumulate(const Part *part, Word *summaries, size_t count, size_t stride, const Word *newer) { \
    for (Word *summary = NULL; count--; newer = summary) {                                                           \
      summary = summaries + count * stride;                                                                          \
      merge_states(&part->field, summary + part->at, summary + part->at, newer + part->at);                          \
    }                                                                                                                \
  }                                                                                                                  \
  DEFINE_PART_LOOPS(name, lift_row, merge_states)                                                                    \
  static const PartKind name##_part = {__VA_ARGS__, PART_LOOPS(name)}

DEFINE_CELL_PART(first, lift_cell, merge_first, .cells = 1);
DEFINE_CELL_PART(last, lift_cell, merge_last, .cells = 1);
DEFINE_CELL_PART(min_string, lift_cell, merge_min, .cells = 1);
DEFINE_CELL_PART(max_string, lift_cell, merge_max, .cells = 1);

// The last two rows: the cell of the one before the last, that of the last, and how many of the two there are.

static inline void lift_last_two(const Field *field, Word *state, const Word *row) {
  size_t words = part_cell_words(field);
  for (size_t i = 0; i < words; i++) state[i].bits = 0;
  lift_cell(field, state + words, row);
  state[2 * words].bits = 1;
}

static inline void merge_last_two(const Field *field, Word *to, const Word *older, const Word *newer) {
  size_t words = part_cell_words(field);
  uint64_t newer_rows = newer[2 * words].bits, rows = older[2 * words].bits + newer_rows;
  const Word *end = newer_rows ? newer : older;
  copy_cell(field, to, newer_rows == 1 ? older + words : end);
  copy_cell(field, to + words, end + words);
  to[2 * words].bits = rows < 2 ? rows : 2;
}

DEFINE_CELL_PART(last_two, lift_last_two, merge_last_two, .cells = 2, .words = 1);

DEFINE_FINISH(finish_cell) {
  const Word *cell = aggregate_state(aggregate, outcome);
  if (is_there(&aggregate->input, cell)) {
    aggregate_put_cell(aggregate, outcome, cell);
  } else {
    aggregate_put_missing(aggregate, outcome);
  }
}

DEFINE_FINISH(finish_extreme) {
  Word value = *aggregate_state(aggregate, outcome);
  if (aggregate->input.type == TYPE_STRING) {
    finish_cell_one(aggregate, outcome);
  } else if (!aggregate_values(aggregate, outcome)) {
    aggregate_put_missing(aggregate, outcome);
  } else if (aggregate->input.type == TYPE_FLOAT) {
    aggregate_put_real(aggregate, outcome, value.real);
  } else {
    aggregate_put_word(aggregate, outcome, value);
  }
}

const AggregateKind pick_aggregates[] = {
    {"min", &min_integer_part, &min_real_part, &min_string_part, .counts_values = true, .finish = finish_extreme},
    {"max", &max_integer_part, &max_real_part, &max_string_part, .counts_values = true, .finish = finish_extreme},
    {"first", &first_part, .finish = finish_cell},
    {"last", &last_part, .finish = finish_cell},
    {"previous", &last_two_part, .finish = finish_cell},
    {0},
};
