// A part is what some aggregates remember about a run of rows: a sum, a minimum, the moments.
//
// Its state is a fixed number of words, and the states of two consecutive runs can be merged into the state of both.
// Nothing is ever taken out of a state, so a value that has left a window leaves no trace in the results. A state is
// self-contained, and does not even need the window's row count, so a part can begin in the middle of a window.
//
// A kind of part says how to make the state of one row and how to merge two. The macros below write the loops.
#ifndef WEIR_AGGREGATE_PART_H
#define WEIR_AGGREGATE_PART_H

#include "aggregate/operands.h"

// One merge of whole summaries (see summary.h): to = older + newer. `to` may be the same as `older` or `newer`.
typedef struct SummaryMerge {
  Word *to;
  const Word *older, *newer;
  bool is_row;  // `newer` is not a summary but a row of values
} SummaryMerge;

// The merges for one row of a sliding window: back = back_before + values, and then total = front + back.
typedef struct SummarySlide {
  const Word *values, *back_before, *front;
  Word *back, *total;
} SummarySlide;

// Totals of neighbouring rows of values, taken from the newest back to the oldest. The first total is the newest row +
// `newer`, the second is the row before + the first total, and so on.
typedef struct SummaryFold {
  const Word *newest_row;
  size_t row_words, count;
  const Word *newer;
  Word *totals;   // must not overlap `newer`
  size_t stride;  // words from one total to the next; with 0, only the last total is kept
} SummaryFold;

typedef struct Part {
  const struct PartKind *kind;
  Operands in;
  Word setting;      // the kind's parameter: a counter's `wrap`, a sketch's `error`
  size_t at, words;  // of its state in a summary
} Part;

typedef struct PartKind {
  const char *name;  // in saved state
  // The state starts with copies of values, one for each letter here: 'x' or 'y' says of which operand. Each is
  // followed by a word that is 1 if the value is there. May be NULL.
  const char *cells;
  size_t words;                         // the state's words after its cells
  size_t (*measure)(const Part *part);  // gives `words` where that depends on the setting
  Needs needs;
  bool reads_time;
  void (*start)(const Part *part, Word *state);           // writes the state of no rows; NULL if that is all zeros
  bool (*is_valid)(const Part *part, const Word *state);  // checks a loaded state; NULL if any contents are safe
  void (*merge)(const Part *part, const SummaryMerge *merges, size_t count);
  // These two are NULL for parts that cannot be used in a sliding window.
  void (*slide)(const Part *part, const SummarySlide *slides, size_t count);
  void (*fold)(const Part *part, const SummaryFold *fold);
} PartKind;

static inline size_t part_cell_words(const Field *field) { return field->value_words + 1; }

// The operand that a letter of `PartKind.cells` stands for.
static inline const Field *part_cell_field(const Part *part, char letter) {
  return letter == 'x' ? &part->in.x : &part->in.y;
}

// Defines the PartKind NAME_part, whose other members follow `State` in the arguments, from
//   State NAME_of(const Part *, const Word *values)              for rows that are not skipped
//   State NAME_merge(const Part *, State older, State newer)
//   State NAME_load(const Part *, const Word *state)
//   void NAME_store(const Part *, Word *state, State)
// The loops copy the part, so that the compiler can keep it in registers.
#define DEFINE_PART_LOOPS(id, State, ...)                                                                             \
  static inline State id##_append(const Part *part, const Word *older, const Word *values) {                          \
    State state = id##_load(part, older + part->at);                                                                  \
    return operands_skip(&part->in, values) ? state : id##_merge(part, state, id##_of(part, values));                 \
  }                                                                                                                   \
  static __attribute__((flatten)) void id##_merge_all(const Part *shared, const SummaryMerge *merges, size_t count) { \
    const Part copy = *shared, *part = &copy;                                                                         \
    for (const SummaryMerge *next = merges; next < merges + count; next++) {                                          \
      if (next->is_row) {                                                                                             \
        id##_store(part, next->to + part->at, id##_append(part, next->older, next->newer));                           \
      } else {                                                                                                        \
        State older = id##_load(part, next->older + part->at), newer = id##_load(part, next->newer + part->at);       \
        id##_store(part, next->to + part->at, id##_merge(part, older, newer));                                        \
      }                                                                                                               \
    }                                                                                                                 \
  }                                                                                                                   \
  static __attribute__((flatten)) void id##_slide_all(const Part *shared, const SummarySlide *slides, size_t count) { \
    const Part copy = *shared, *part = &copy;                                                                         \
    for (const SummarySlide *next = slides; next < slides + count; next++) {                                          \
      const SummarySlide slide = *next;                                                                               \
      id##_store(part, slide.back + part->at, id##_append(part, slide.back_before, slide.values));                    \
      State front = id##_load(part, slide.front + part->at), back = id##_load(part, slide.back + part->at);           \
      id##_store(part, slide.total + part->at, id##_merge(part, front, back));                                        \
    }                                                                                                                 \
  }                                                                                                                   \
  static __attribute__((flatten)) void id##_fold(const Part *shared, const SummaryFold *given) {                      \
    const Part copy = *shared, *part = &copy;                                                                         \
    const SummaryFold fold = *given;                                                                                  \
    State total = id##_load(part, fold.newer + part->at);                                                             \
    for (size_t i = 0; i < fold.count; i++) {                                                                         \
      const Word *values = fold.newest_row - i * fold.row_words;                                                      \
      if (!operands_skip(&part->in, values)) total = id##_merge(part, id##_of(part, values), total);                  \
      id##_store(part, fold.totals + i * fold.stride + part->at, total);                                              \
    }                                                                                                                 \
  }                                                                                                                   \
  static const PartKind id##_part = {                                                                                 \
      .name = #id, .merge = id##_merge_all, .slide = id##_slide_all, .fold = id##_fold, __VA_ARGS__}

// The same for a state that is stored as the type `State` itself, which saves writing NAME_load and NAME_store. The
// union tells the compiler that the same memory is also read as words.
#define DEFINE_PART(id, State, ...)                                                                                    \
  typedef union {                                                                                                      \
    State state;                                                                                                       \
    Word word;                                                                                                         \
  } id##_in_words;                                                                                                     \
  static inline State id##_load(const Part *part, const Word *words) { return ((const id##_in_words *)words)->state; } \
  static inline void id##_store(const Part *part, Word *words, State state) {                                          \
    ((id##_in_words *)words)->state = state;                                                                           \
  }                                                                                                                    \
  DEFINE_PART_LOOPS(id, State, .words = sizeof(State) / sizeof(Word), __VA_ARGS__)

#endif
