#include "step/step.h"

#include <assert.h>

#include "step/keys.h"

// Wide rows move in shorter batches, so that a batch stays in the cache and its memory stays small.
enum { BATCH_BYTES = 32 * 1024 };

void step_makes_rows(Step *step, Arena *arena) {
  size_t row_bytes = step->schema->words * sizeof(Word);
  step->made_capacity = min_size(step->batch_limit, max_size(BATCH_BYTES / row_bytes, 1));
  step->made = ARENA_ARRAY(arena, Word *, step->made_capacity);
  Word *rows = arena_take(arena, step->made_capacity, row_bytes);
  for (size_t i = 0; i < step->made_capacity; i++) step->made[i] = rows + i * step->schema->words;
}

// Rows ----------------------------------------------------------------------------------------------------------------

// Rejects the rows that are older than a loaded state, and returns how many there were.
static size_t turn_away_older(Step *step, size_t port, const Word *const *rows, size_t count) {
  StepInput *input = &step->inputs[port];
  size_t older = 0;
  for (; older < count && row_time(rows[older]) < step_input_time(step, port); older++) {
    step_reject_as_late(step, port, rows[older]);
  }
  input->is_resumed = older == count;
  return older;
}

// Caps each row's time at the input's time. Changing the rows is safe: they are the step's own, and it is done with
// them.
static void hold_times_back(const Step *step, const Word *const *rows, size_t count) {
  int64_t reached = step_input_time(step, 0);
  for (size_t i = 0; i < count; i++) ((Word *)rows[i])->integer = min_i64(row_time(rows[i]), reached);
}

static void hand_on_marks(Step *step);

static void deliver(Step *step, const Word *const *rows, size_t count) {
  assert(count > 0 && count <= step->batch_limit);
  step->rows_out += count;
  if (step->keeps_time) hold_times_back(step, rows, count);
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    Step *next = output->to;
    next->rows_in += count;
    size_t first = next->inputs[output->port].is_resumed ? turn_away_older(next, output->port, rows, count) : 0;
    if (first == count) continue;
    next->inputs[output->port].last_time = row_time(rows[count - 1]);
    next->kind->push(next, output->port, rows + first, count - first);
    if (next->made_count) step_flush(next);
    if (next->mark_count) hand_on_marks(next);
  }
}

void step_flush(Step *step) {
  size_t count = step->made_count;
  step->made_count = 0;
  if (count) deliver(step, (const Word *const *)step->made, count);
}

void step_forward(Step *step, const Word *const *rows, size_t count) {
  if (step->made_count) step_flush(step);
  for (size_t at = 0; at < count; at += step->batch_limit) {
    deliver(step, rows + at, min_size(count - at, step->batch_limit));
  }
}

void step_announce(const Step *step, const Word *const *rows, size_t count) {
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    if (output->to->kind->expect) output->to->kind->expect(output->to, output->port, rows, count);
  }
}

static void flush_all_rows(Step *step) {
  if (step->kind->flush) step->kind->flush(step);
  if (step->made_count) step_flush(step);
}

// Watermarks ----------------------------------------------------------------------------------------------------------

static void hand_on_marks(Step *step) {
  flush_all_rows(step);
  size_t count = step->mark_count;
  step->mark_count = 0;
  if (count) step_advance_lines(step, step->marks, count);
}

static void add_mark(Step *step, int64_t watermark) {
  if (step->mark_count && step->marks[step->mark_count - 1].line == step->line) step->mark_count--;
  step->marks[step->mark_count++] = (LineMark){step->line, watermark};
  if (step->mark_count == BATCH_ROWS) hand_on_marks(step);
}

void step_advance(Step *step, int64_t watermark) {
  if (step->marks) {
    add_mark(step, watermark);
    return;
  }
  if (watermark <= step->watermark) return;
  flush_all_rows(step);
  step->watermark = watermark;
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    Step *next = output->to;
    StepInput *input = &next->inputs[output->port];
    if (watermark <= input->watermark) continue;
    input->watermark = watermark;
    if (next->kind->advance) {
      next->kind->advance(next, output->port, watermark);
      flush_all_rows(next);
    } else if (output->port == 0) {
      step_advance(next, watermark);
    }
  }
}

// Whether the step at this output continues the time lines of the step that feeds it.
static bool carries_lines(const StepOutput *output) {
  return !output->to->kind->starts_time && (output->port == 0 || output->to->kind->room);
}

static void take_marks(Step *step, const LineMark *marks, size_t count) {
  Keys *keys = step->keys;
  for (const LineMark *mark = marks; mark < marks + count; mark++) {
    if (keys->lines[mark->line].is_begun && mark->watermark <= keys->lines[mark->line].watermark) continue;
    keys_go_to_line(keys, mark->line);
    step->inputs[0].watermark = keys->line->watermark = mark->watermark;
    step->kind->advance(step, 0, mark->watermark);
  }
  hand_on_marks(step);
}

void step_advance_lines(Step *step, const LineMark *marks, size_t count) {
  if (step->made_count) step_flush(step);
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    Step *next = output->to;
    if (!carries_lines(output)) continue;
    if (next->marks && next->kind->advance) {
      take_marks(next, marks, count);
    } else {
      step_advance_lines(next, marks, count);
    }
  }
}

int64_t step_newest(const Step *step) {
  if (!step->marks) return max_i64(step->host->newest(step->host, step), step->inputs[0].watermark);
  const Senders *senders = step->keys->senders;
  return max_i64(step->line ? senders->newest(senders->keys->step, step->line) : TIME_MIN, step->inputs[0].watermark);
}

int64_t step_line_due(const Step *step, LineId line, int64_t watermark) {
  int64_t earliest = TIME_MAX;
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    Step *next = output->to;
    if (!carries_lines(output)) continue;
    earliest = min_i64(earliest, step_line_due(next, line, watermark));
    if (!next->marks || !next->kind->advance || !next->keys->lines[line].is_begun) continue;
    keys_go_to_line(next->keys, line);
    int64_t due = next->kind->due ? next->kind->due(next) : keys_due(next->keys);
    // If the watermark has already passed `due`, a step above is holding the watermark back, and that step is due
    // first.
    if (due > watermark) earliest = min_i64(earliest, due);
  }
  return earliest;
}

void step_skip(Step *step, int64_t duration, bool is_clock_step) {
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    if (output->port != 0 || output->to->kind->starts_time) continue;  // a step with two inputs would pass it on twice
    if (output->to->kind->skip) output->to->kind->skip(output->to, duration, is_clock_step);
    step_skip(output->to, duration, is_clock_step);
  }
}

// Ends ----------------------------------------------------------------------------------------------------------------

static void finish_line(Step *step, size_t port) {
  bool had_ended = step->inputs[port].ended;
  step->inputs[port].ended = true;
  if (step->kind->finish) step->kind->finish(step, port);
  hand_on_marks(step);
  step->inputs[port].ended = had_ended;
}

// Senders end in the order in which their source lists them.
static void finish_all_lines(Step *step, size_t port) {
  const KeyTable *senders = step->marks ? &step->keys->senders->keys->table : NULL;
  for (LineId line = senders ? key_table_oldest(senders) : 0; line; line = key_table_newer(senders, line)) {
    if (!step->keys->lines[line].is_begun) continue;
    keys_go_to_line(step->keys, line);
    finish_line(step, port);
  }
  if (senders) keys_go_to_line(step->keys, 0);
  finish_line(step, port);
}

static void end_line_in(Step *step, size_t port, LineId line, bool is_restart) {
  if (step->marks && !step->keys->lines[line].is_begun) return;
  if (step->marks) keys_go_to_line(step->keys, line);
  // A step without keys below `clock_by` ignores senders, so it is not restarted for one sender's line.
  if (is_restart && step->kind->restart && (step->marks || !line)) {
    step->kind->restart(step, port);
    hand_on_marks(step);
    if (step->keys) keys_restart_line(step->keys);
  } else if (step->keys) {
    finish_line(step, port);
    keys_reset_line(step->keys);
  }
  StepInput *input = &step->inputs[port];
  input->watermark = input->last_time = TIME_MIN;
  input->is_resumed = false;
}

// Whether a step's output is on the time lines of `start`.
static bool follows(const Step *step, const Step *start) {
  if (step == start || !step->input_count || step->kind->starts_time) return step == start;
  return follows(step->inputs[0].from, start) || (step->kind->room && follows(step->inputs[1].from, start));
}

// When a restart reaches a step through both inputs, the input that it reaches first is marked as ended. The restart
// then waits until the steps above the other input have emitted too.
static bool awaits_other_input(Step *step, size_t port, const Step *start) {
  if (!step->kind->room || !follows(step->inputs[!port].from, start)) return false;
  StepInput *input = &step->inputs[port], *other = &step->inputs[!port];
  if (other->ended) {
    *other = (StepInput){other->from, other->schema, TIME_MIN, TIME_MIN, .ended = other->from->ended};
    return false;
  }
  input->ended = true;
  return true;
}

static void end_line_below(Step *step, const Step *start, LineId line, bool is_restart) {
  if (!line) step->watermark = TIME_MIN;
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    if (!carries_lines(output) || awaits_other_input(output->to, output->port, start)) continue;
    end_line_in(output->to, output->port, line, is_restart);
    end_line_below(output->to, start, line, is_restart);
  }
}

void step_end_line(Step *step, LineId line, bool is_restart) {
  assert(line || is_restart);
  if (step->made_count) step_flush(step);
  end_line_below(step, step, line, is_restart);
}

static bool inputs_have_ended(const Step *step) {
  for (size_t port = 0; port < step->input_count; port++) {
    if (!step->inputs[port].ended) return false;
  }
  return true;
}

void step_end(Step *step) {
  step->ended = true;
  for (const StepOutput *output = step->outputs; output; output = output->next) {
    Step *next = output->to;
    bool is_news = !next->inputs[output->port].ended;
    next->inputs[output->port].ended = true;
    if (is_news) finish_all_lines(next, output->port);
    if (inputs_have_ended(next)) step_end(next);
  }
}

void step_empty(Step *step, bool keeps_time) {
  if (!step->input_count || inputs_have_ended(step)) return;
  bool had_ended[STEP_MAX_INPUTS] = {step->inputs[0].ended, step->inputs[1].ended};
  step->inputs[0].ended = step->inputs[1].ended = true;
  step->keeps_time = keeps_time && step->input_count == 1 && !step->kind->starts_time;
  finish_all_lines(step, 0);
  step->keeps_time = false;
  for (size_t port = 0; port < STEP_MAX_INPUTS; port++) step->inputs[port].ended = had_ended[port];
}
