// A part is what some aggregates remember of one field over a run of rows: a sum, a minimum, the moments.
//
// It is a monoid of whole words. `start` is the state of no rows, `lift` that of one row, and `merge` joins an older
// run with the newer one after it. Only a tally's integers (tally.h) are ever taken out of a state, so a value that has
// left a window leaves no trace. A kind writes the three for one state, and a macro below stamps out the loops around
// them.
#ifndef WEIR_AGGREGATE_PART_H
#define WEIR_AGGREGATE_PART_H

#include "row/schema.h"

// One merge of whole summaries (see summary.h). `to` may be either of the others.
typedef struct Merge {
  Word *to;
  const Word *older, *newer;
} Merge;

// All that a row does to a sliding window, in one go:
//   item = lift(row);  back = merge(back_before, item);  total = merge(front, back)
typedef struct Slide {
  const Word *row, *back_before, *front;
  Word *item, *back, *total;
} Slide;

typedef struct Part {
  const struct PartKind *kind;
  Field field;
  size_t at;  // its first word in a summary
} Part;

typedef struct PartKind {
  size_t words;  // of its state, after the cells
  size_t cells;  // the state starts with this many of the field's values, each followed by a word: 1 if it is there
  void (*start)(const Part *part, Word *state);  // NULL if the state of no rows is all zeros
  // Writes each row's state into one of `summaries`, which lie `stride` words apart.
  void (*lift)(const Part *part, const Word *const *rows, size_t count, Word *summaries, size_t stride);
  void (*merge)(const Part *part, const Merge *merges, size_t count);
  void (*slide)(const Part *part, const Slide *slides, size_t count);
  // Replaces each of `count` summaries by its merge with all those after it, and then with `newer`.
  void (*accumulate)(const Part *part, Word *summaries, size_t count, size_t stride, const Word *newer);
} PartKind;

static inline size_t part_cell_words(const Field *field) { return field->value_words + 1; }

// The field's value, which is a number, as a float.
static inline double field_real(const Field *field, Word value) {
  return field->type == TYPE_FLOAT ? value.real : (double)value.integer;
}

// Defines the loops of a PartKind, all but NAME_accumulate, around
//   void lift(const Field *, Word *state, const Word *row)
//   void merge(const Field *, Word *to, const Word *older, const Word *newer)
// The part is copied so that the compiler can keep it in registers.
#define DEFINE_PART_LOOPS(name, lift, merge)                                                              \
  static void name##_lift_all(const Part *shared, const Word *const *rows, size_t count, Word *summaries, \
                              size_t stride) {                                                            \
    const Part part = *shared;                                                                            \
    for (size_t i = 0; i < count; i++) lift(&part.field, summaries + i * stride + part.at, rows[i]);      \
  }                                                                                                       \
  static void name##_merge_all(const Part *shared, const Merge *merges, size_t count) {                   \
    const Part part = *shared;                                                                            \
    for (const Merge *next = merges, *end = merges + count; next < end; next++) {                         \
      merge(&part.field, next->to + part.at, next->older + part.at, next->newer + part.at);               \
    }                                                                                                     \
  }                                                                                                       \
  static void name##_slide_all(const Part *shared, const Slide *slides, size_t count) {                   \
    const Part part = *shared;                                                                            \
    for (const Slide *next = slides, *end = slides + count; next < end; next++) {                         \
      const Slide slide = *next;                                                                          \
      lift(&part.field, slide.item + part.at, slide.row);                                                 \
      merge(&part.field, slide.back + part.at, slide.back_before + part.at, slide.item + part.at);        \
      merge(&part.field, slide.total + part.at, slide.front + part.at, slide.back + part.at);             \
    }                                                                                                     \
  }

#define PART_LOOPS(name) \
  .lift = name##_lift_all, .merge = name##_merge_all, .slide = name##_slide_all, .accumulate = name##_accumulate

// Defines the PartKind NAME_part, whose state is the struct `State`, from
//   State lift_value(const Field *, Word value, int64_t time)    called for values that are present
//   State merge_states(const Field *, State older, State newer)
// and the initializer of the state of no rows. Also defines `State NAME_load(const Word *state)`.
#define DEFINE_PART(name, State, lift_value, merge_states, ...)                                                        \
  static inline State name##_load(const Word *words) {                                                                 \
    State state;                                                                                                       \
    memcpy(&state, words, sizeof state);                                                                               \
    return state;                                                                                                      \
  }                                                                                                                    \
  static inline void name##_store(Word *words, State state) { memcpy(words, &state, sizeof state); }                   \
  static void name##_start(const Part *part, Word *words) { name##_store(words, (State)__VA_ARGS__); }                 \
  static inline void name##_lift_one(const Field *field, Word *words, const Word *row) {                               \
    if (field_is_missing(field, row)) {                                                                                \
      name##_store(words, (State)__VA_ARGS__);                                                                         \
    } else {                                                                                                           \
      name##_store(words, lift_value(field, row[field->at], row_time(row)));                                           \
    }                                                                                                                  \
  }                                                                                                                    \
  static inline void name##_merge_one(const Field *field, Word *to, const Word *older, const Word *newer) {            \
    name##_store(to, merge_states(field, name##_load(older), name##_load(newer)));                                     \
  }                                                                                                                    \
  static void name##_accumulate(const Part *shared, Word *summaries, size_t count, size_t stride, const Word *newer) { \
    const Part part = *shared;                                                                                         \
    for (State total = name##_load(newer + part.at); count--;) {                                                       \
      Word *state = summaries + count * stride + part.at;                                                              \
      total = merge_states(&part.field, name##_load(state), total);                                                    \
      name##_store(state, total);                                                                                      \
    }                                                                                                                  \
  }                                                                                                                    \
  DEFINE_PART_LOOPS(name, name##_lift_one, name##_merge_one)                                                           \
  static const PartKind name##_part = {.words = sizeof(State) / sizeof(Word), .start = name##_start, PART_LOOPS(name)}

#endif
