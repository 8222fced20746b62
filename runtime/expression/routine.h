// Routines: the operations that cost too much to be computed for rows that do not need them. They are those on text,
// and looking up a key in a table. A routine runs row by row, only where its condition holds, and may have several
// outputs. It may also give up on a row, which is then run in Lua.
#ifndef WEIR_EXPRESSION_ROUTINE_H
#define WEIR_EXPRESSION_ROUTINE_H

#include "expression/expression.h"
#include "expression/pattern.h"

// For a row that the routine skips, a text is empty and a number is left as it was.
typedef struct Output {
  Slot *slots;
  Bytes *texts;  // what the slots point to; NULL for a number
} Output;

typedef struct Routine Routine;

// Sets the outputs of one row. False to give up.
typedef bool RoutineBody(Routine *routine, size_t row);

typedef struct RoutineKind {
  const char *name;
  RoutineBody *body;
  void (*init)(Routine *routine, Arena *arena, const Plan *options);  // may be NULL
  bool makes_text;                                                    // in the expression's `scratch`
  bool needs_c_locale;
} RoutineKind;

struct Routine {
  RoutineBody *body;
  Expression *expression;
  const Slot *when;
  const Slot **operands;
  size_t operand_count;
  Output *outputs;
  size_t output_count;
  void *settings;  // what the kind's `init` made of the options
};

// Each list ends with a NULL name.
extern const RoutineKind text_routines[], number_routines[], lookup_routines[];

static inline Bytes operand_text(const Routine *routine, size_t operand, size_t row) {
  return *routine->operands[operand][row].text;
}

// Where the next text that is made will start.
static inline char *scratch_end(const Routine *routine) {
  return routine->expression->scratch.data + routine->expression->scratch.size;
}

// Makes what has been appended to the scratch since `start` the row's first output. False if it did not fit.
static inline bool output_made_text(Routine *routine, size_t row, const char *start) {
  routine->outputs[0].texts[row] = (Bytes){start, (size_t)(scratch_end(routine) - start)};
  return !routine->expression->scratch.overflowed;
}

#endif
