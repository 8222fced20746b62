#include "codec/read/layout_stencil.h"

#include "codec/read/layout_store.h"

// Starting a run costs about what this many records save.
enum { START_COST = 3 };

Stencil *stencil_create(const Reader *reader) {
  Stencil *stencil = ARENA_NEW(reader->setup.arena, Stencil);
  stencil->reader = reader;
  stencil->columns = ARENA_ARRAY(reader->setup.arena, Column, reader->paths.count);
  return stencil;
}

// Cutting ------------------------------------------------------------------------------------------------------------

// Each of these fails for lack of room.

static bool lengthen(Stencil *stencil, Bytes constant, size_t unchecked) {
  Stretch *stretch = stencil->last_stretch;
  for (size_t i = 0; i < constant.size; i++, stretch->size++) {
    Pattern *pattern = stretch->patterns + stretch->size / sizeof(Wide);
    if (pattern >= stencil->patterns + STENCIL_PATTERNS) return false;
    while (stretch->patterns_end <= pattern) *stretch->patterns_end++ = (Pattern){0};
    ((char *)&pattern->bytes)[stretch->size % sizeof(Wide)] = constant.data[i];
    ((char *)&pattern->mask)[stretch->size % sizeof(Wide)] = (char)0xff;
  }
  stretch->size += unchecked;
  return true;
}

static bool begin_stretch(Stencil *stencil, Stretch *stretch, Pattern *patterns) {
  if (stretch == stencil->stretches + STENCIL_STRETCHES) return false;
  stretch->patterns = stretch->patterns_end = patterns;
  stretch->size = 0;
  stretch->ends_in_value = false;
  stencil->last_stretch = stretch;
  return true;
}

static bool add_value(Stencil *stencil, LayoutStep *step, Cursor *rest) {
  Bytes tag = {rest->at, 1};
  uint8_t first = (uint8_t)*rest->at;
  packed_take(rest);
  bool is_fixed = packed_sizes[first] && (step->tag == TAG_UNSEEN || step->tag == first);
  step->tag = is_fixed ? (Tag)first : TAG_VARIES;
  if (is_fixed) return lengthen(stencil, tag, packed_sizes[first] - 1);
  stencil->last_stretch->ends_in_value = true;
  return !step->next || begin_stretch(stencil, stencil->last_stretch + 1, stencil->last_stretch->patterns_end);
}

static bool add_steps_up_to(Stencil *stencil, LayoutStep *step, Cursor *rest) {
  if (step->before && !add_steps_up_to(stencil, step->before, rest)) return false;
  if (!lengthen(stencil, (Bytes){rest->at, step->size}, 0)) return false;
  rest->at += step->size;
  if (step->binding) *stencil->columns_end++ = (Column){step, stencil->last_stretch, stencil->last_stretch->size};
  return step->action == ACTION_NONE || step->action == ACTION_SUPPLY || add_value(stencil, step, rest);
}

void stencil_cut(Stencil *stencil, LayoutStep *last_step, Cursor record) {
  stencil->columns_end = stencil->columns;
  stencil->credit = stencil->reach = STENCIL_RECORDS;
  begin_stretch(stencil, stencil->stretches, stencil->patterns);
  stencil->last_step = add_steps_up_to(stencil, last_step, &record) ? last_step : NULL;
}

// Reading ------------------------------------------------------------------------------------------------------------

// The size of the scalar at the cursor, or more than is left if there is none.
static inline size_t value_size(Cursor rest) {
  size_t size = packed_sizes[(uint8_t)*rest.at];
  if (__builtin_expect(size != 0, 1)) return size;
  Cursor after = rest;
  return packed_skip_any(&after, 0) == SCAN_OK ? (size_t)(after.at - rest.at) : cursor_left(&rest) + 1;
}

// Takes on trust that records fit, and notes where their stretches would start, and the record after them.
static size_t find_records(Stencil *stencil, Cursor rest, size_t most) {
  const Stretch *last = stencil->last_stretch;
  for (size_t count = 0; count < most; count++) {
    for (Stretch *stretch = stencil->stretches;; stretch++) {
      stretch->starts[count] = rest.at;
      if (stretch->size > cursor_left(&rest)) return count;
      rest.at += stretch->size;
      if (stretch->ends_in_value) rest.at += value_size(rest);
      if (rest.at > rest.end) return count;
      if (stretch == last) break;
    }
  }
  stencil->stretches->starts[most] = rest.at;
  return most;
}

// Loads reach less than a Wide past the end, which is within the padding.
static inline Wide difference_at(const char *at, Pattern pattern) {
  Wide read;
  memcpy(&read, at, sizeof read);
  return (read ^ pattern.bytes) & pattern.mask;
}

static inline bool is_zero(Wide wide) { return !(wide[0] | wide[1]); }

// How many of the first `count` records have the stretch's constant bytes.
static size_t count_fitting(const Stretch *stretch, size_t count) {
  size_t offset = 0;
  for (const Pattern *pattern = stretch->patterns; pattern < stretch->patterns_end; pattern++, offset += sizeof(Wide)) {
    Wide all = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) all |= difference_at(stretch->starts[i] + offset, *pattern);
    if (is_zero(all)) continue;
    for (count = 0; is_zero(difference_at(stretch->starts[count] + offset, *pattern));) count++;
  }
  return count;
}

// The rows of a run.
typedef struct Run {
  Word *rows;
  size_t words, count;
  const char *end;
} Run;

// Returns the first row, from `from` on, that has no quick way. The loop calls nothing, and so keeps all in registers.
ALWAYS_INLINE size_t fill_while_quick(const Column *column, Action action, bool is_fixed, const Run *run, size_t from) {
  Field field = column->step->binding->field;
  field.optional = false;  // `fill` has seen to that
  const char *const *starts = column->stretch->starts;
  size_t offset = column->offset, words = run->words, count = run->count;
  uint8_t tag = (uint8_t)column->step->tag;
  for (Word *row = run->rows + from * words; from < count; from++, row += words) {
    const char *at = starts[from] + offset;
    if (!quick_store_msgpack(action, &field, is_fixed ? tag : (uint8_t)*at, at, row)) break;
  }
  return from;
}

// Text of one short size, such as a code.
static size_t fill_with_codes(const Column *column, const Field *field, size_t size, const Run *run) {
  TextCut cut = text_cut(field, size);
  const char *const *starts = column->stretch->starts;
  size_t offset = column->offset + 1, words = run->words, count = run->count;
  Word *cell = run->rows + field->at;
  for (size_t i = 0; i < count; i++, cell += words) text_cut_store(cut, starts[i] + offset, cell);
  return count;
}

__attribute__((noinline)) static size_t fill_quickly(const Column *column, const Run *run, size_t from) {
  Action action = column->step->action;
  bool is_fixed = column->step->tag != TAG_VARIES;
  if (action == ACTION_INTEGER && is_fixed) return fill_while_quick(column, ACTION_INTEGER, true, run, from);
  if (action == ACTION_INTEGER) return fill_while_quick(column, ACTION_INTEGER, false, run, from);
  if (action == ACTION_STRING) return fill_while_quick(column, ACTION_STRING, false, run, from);
  return action == ACTION_REAL ? fill_while_quick(column, ACTION_REAL, false, run, from) : from;
}

// Returns how many rows have their cell.
static size_t fill(const Stencil *stencil, const Column *column, const Input *input, const Run *run) {
  const LayoutStep *step = column->step;
  const Field *field = &step->binding->field;
  size_t count = 0, text_size = (size_t)step->tag - TAG_SHORT_TEXT;
  for (size_t i = 0; field->optional && i < run->count; i++) field_set_present(field, run->rows + i * run->words);
  if (step->action == ACTION_STRING && field->value_words <= 2 && text_size <= field->max_bytes) {
    return fill_with_codes(column, field, text_size, run);
  }
  for (; (count = fill_quickly(column, run, count)) < run->count; count++) {
    Word *row = run->rows + count * run->words;
    Cursor value = {column->stretch->starts[count] + column->offset, run->end};
    bool is_supplied = step->action == ACTION_SUPPLY;
    if (is_supplied ? !step_supply(step, stencil->reader, input, row) : !step_take_msgpack(step, value, row)) break;
  }
  return count;
}

// No record within `message_limit` of the start can be too long.
static size_t read_run(Stencil *stencil, Cursor *records, size_t most, const Input *input, Word *rows) {
  Cursor rest = reader_within_limit(stencil->reader, *records);
  size_t found = find_records(stencil, rest, most);
  Run run = {rows, stencil->reader->setup.schema->words, found, rest.end};
  for (const Stretch *stretch = stencil->stretches; stretch <= stencil->last_stretch; stretch++) {
    run.count = count_fitting(stretch, run.count);
  }
  for (const Column *column = stencil->columns; run.count && column < stencil->columns_end; column++) {
    run.count = fill(stencil, column, input, &run);
  }
  records->at = stencil->stretches->starts[run.count];
  stencil->reach = min_size(run.count < found ? 2 * run.count + 1 : 2 * stencil->reach, STENCIL_RECORDS);
  return run.count;
}

size_t stencil_read(Stencil *stencil, Cursor *records, size_t most, const Input *input, Word *rows) {
  size_t count = 0, words = stencil->reader->setup.schema->words;
  for (bool has_all = true; has_all && count < most;) {
    size_t wanted = min_size(most - count, stencil->reach);
    size_t read = read_run(stencil, records, wanted, input, rows + count * words);
    has_all = read == wanted;
    count += read;
  }
  stencil->credit = min_i64(stencil->credit + (ptrdiff_t)count - START_COST, STENCIL_RECORDS);
  if (stencil->credit < 0) stencil->last_step = NULL;
  return count;
}
