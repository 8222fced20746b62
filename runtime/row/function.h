// A user's function, as the engine sees it: a callback on rows. runtime/script/ provides the implementations.
#ifndef WEIR_ROW_FUNCTION_H
#define WEIR_ROW_FUNCTION_H

#include "row/value.h"

// The most rows that are handed on at once.
enum { BATCH_ROWS = 256 };

// A step that looks up keys works on this many rows at once, so that the rows and their keys stay in the first-level
// cache.
enum { CACHED_ROWS = 64 };

// What a `custom` aggregate sees. Valid during the call only.
typedef struct WindowView {
  size_t count;
  const Word *(*row)(void *context, size_t index);  // from 0; O(1) when walked in order
  void *context;
  Value start, stop, first_index;
} WindowView;

typedef enum ArgumentKind {
  ARGUMENT_VALUE,
  ARGUMENT_ROW,     // `row`, read by the schema that was declared for this position; NULL is nil
  ARGUMENT_STATE,   // `state`, a row that the function may change; after a failure its contents are undefined
  ARGUMENT_WINDOW,  // `window`, whose rows have the schema that was declared for this position
  ARGUMENT_FRAMES,  // `frames`, a list of strings
} ArgumentKind;

typedef struct Argument {
  ArgumentKind kind;
  union {
    Value value;
    const Word *row;
    Word *state;
    const WindowView *window;
    struct {
      const Bytes *items;
      size_t count;
    } frames;
  };
} Argument;

typedef struct Function Function;

// `test`, `compute` and `fill` call the function on each row in turn and stop at the first that fails. They return how
// many rows came before the failed row, or `count`; `fault` then describes the failure.
struct Function {
  // Sets `passed[i]` to whether the result is neither false nor nil.
  size_t (*test)(Function *self, const Word *const *rows, size_t count, bool *passed, Fault *fault);
  // Stores each result in `field` of `targets[i]`, as `field_store` does.
  size_t (*compute)(Function *self, const Word *const *rows, size_t count, const Field *field, Word *const *targets,
                    Fault *fault);
  // Calls `function(row, out)` with an empty `out`, and stores what `out` then holds in `targets[i]`. `fields` gives
  // the place in a target of each field that was declared for `out`, in that order.
  size_t (*fill)(Function *self, const Word *const *rows, size_t count, const Field *const *fields,
                 Word *const *targets, Fault *fault);
  // One call. Text in `result` lasts until the next call of any function.
  bool (*call)(Function *self, const Argument *arguments, size_t count, Value *result, Fault *fault);
  // One call whose result is appended to `packed` as msgpack. Nil appends nothing.
  bool (*pack)(Function *self, const Argument *arguments, size_t count, Buffer *packed, Fault *fault);
};

// A script's functions. A plan names one by its number, from 1.
typedef struct Functions {
  Function **items;
  size_t count;
} Functions;

// NULL if the plan has no such key.
static inline Function *functions_get(const Functions *functions, const Plan *plan, const char *key) {
  size_t number = plan_optional_size(plan, key);
  return number ? functions->items[number - 1] : NULL;
}

#endif
