// :session, :group, and :tumble with `rows`. Each cuts a key's rows into runs that do not overlap, and holds a key for
// as long as it has an open run. A run ends when it has its `rows`, when its key expires (a session's `gap` is its
// `expire`), or with the input.
#include "step/window/format_1.h"
#include "step/window/saving.h"

typedef struct Run {
  uint64_t rows;
  int64_t first_time, last_time;
} Run;

// A line's `now` is the time of its latest row or, once the line has ended, the time at which it ended.
typedef struct RunsLine {
  WindowLine line;
  int64_t newest;  // what `step_newest` last gave; it only rises
} RunsLine;

typedef struct Runs {
  Window window;
  Word *totals;      // by partition
  uint64_t rows;     // of a complete run; 0 if runs are not counted
  int64_t latest;    // a later row's session would end beyond 64 bits
  bool is_timeless;  // the output has no time
  bool emits_empty;  // a :group emits its row even for no input
} Runs;

static Word *total_of(Runs *runs, KeyId id) {
  return summaries_at(window_summaries(&runs->window), runs->totals, partition_of(id));
}

// The time at which a run's key expires. For a session, this is its end.
static int64_t expiry(const Runs *runs, const Run *run) { return time_add(run->last_time, runs->window.keys.expire); }

static int64_t closing_time(const Runs *runs, const Run *run) {
  const Window *window = &runs->window;
  if (window->stop) return expiry(runs, run) - 1;
  if (run->rows && run->rows == runs->rows) return run->last_time;
  return min_i64(expiry(runs, run), window->step.inputs[0].ended ? window_line(window)->now : TIME_MAX);
}

// The output's watermark once the input has reached `time`: no later output row has an earlier time.
static int64_t output_reaches(const Runs *runs, int64_t time) {
  const Keys *keys = &runs->window.keys;
  KeyId oldest = key_table_oldest(&keys->table);
  return oldest && runs->window.stop ? min_i64(time, closing_time(runs, keys_payload(keys, oldest))) : time;
}

static bool has_passed(const Runs *runs, int64_t time) {
  RunsLine *line = keys_line(&runs->window.keys);
  if (line->newest < time) line->newest = step_newest(&runs->window.step);
  return line->newest >= time;
}

static void emit_run(Runs *runs, KeyId id, const Run *run, int64_t time, bool is_final) {
  Window *window = &runs->window;
  Summaries *summaries = window_summaries(window);
  Outcome *outcome = window_open_key(window, id, runs->is_timeless ? 0 : time, is_final);
  outcome->rows = run->rows;
  outcome->is_full = is_final && run->rows >= runs->rows;
  if (window->stop) {
    window_set_bounds(window, outcome, run->first_time, expiry(runs, run));
    outcome->is_full = is_final && has_passed(runs, outcome->stop);
  }
  outcome->stop = run->last_time;  // where an integral ends
  summaries_copy(summaries, outcome->summary, run->rows ? total_of(runs, id) : summaries->empty);
  window_emit(window, window_rows(window, id), 0, 0);
}

static void close_run(Step *step, KeyId id) {
  Runs *runs = (Runs *)step;
  const Run *run = keys_payload(step->keys, id);
  emit_run(runs, id, run, closing_time(runs, run), true);
  window_drop_rows(&runs->window, id, run->rows);
}

// Emits a key's early result. Sessions that end by `time` are closed first, as their output has an earlier time; if
// this key's session is among them, it gets no early result.
static void pass_early(Step *step, KeyId id, int64_t time) {
  Runs *runs = (Runs *)step;
  Keys *keys = step->keys;
  bool stays_open = expiry(runs, keys_payload(keys, id)) > time;
  for (KeyId oldest = 0;
       (oldest = key_table_oldest(&keys->table)) && expiry(runs, keys_payload(keys, oldest)) <= time;) {
    keys_drop(keys, oldest);
  }
  if (stays_open) emit_run(runs, id, keys_payload(keys, id), time, false);
}

static inline __attribute__((always_inline)) void take(Window *window, Arrival arrival) {
  Runs *runs = (Runs *)window;
  int64_t time = window_line(window)->now = row_time(arrival.row);
  if (time > runs->latest) {
    window_reject_time(window, arrival.row);
    return;
  }
  keys_expire(&window->keys, time);
  KeyId id = keys_find(&window->keys, arrival.index);
  id = window_admit(window, id, arrival, !window->keeps_rows || window_has_room(window, id, arrival.values, 0));
  if (!id) return;
  keys_touch(&window->keys, id, time);
  Run *run = keys_payload(&window->keys, id);
  summaries_add_row(window_summaries(window), total_of(runs, id), run->rows, arrival.values);
  window_keep_row(window, id, arrival.values);
  if (!run->rows) run->first_time = time;
  run->last_time = time;
  if (++run->rows == runs->rows) keys_drop(&window->keys, id);
  if (window->early > 0) window_mark_changed(window, id, time);
  if (window->early == 0) emit_run(runs, id, run, output_reaches(runs, time), false);
}

static void begin_line(Step *step, void *line) {
  window_begin_line(step, line);
  ((RunsLine *)line)->newest = TIME_MIN;
}

static void init(Step *step, const StepSetup *setup) {
  Runs *runs = (Runs *)step;
  Window *window = &runs->window;
  window_init(window, setup, KEEPING_WHAT_IS_NEEDED);
  keys_init(&window->keys, step, setup->arena, sizeof(Run));
  keys_use_lines(&window->keys, setup->arena, sizeof(RunsLine), begin_line, window_persist_line);
  if (window->early > 0) keys_use_deadlines(&window->keys, setup->arena, pass_early);
  window->keys.drop = close_run;
  runs->totals = summaries_take(window_summaries(window), setup->arena, window->keys.table.capacity);
  runs->rows = (uint64_t)plan_int(setup->plan, "rows", 0);
  runs->latest = window->stop ? TIME_MAX - window->keys.expire : TIME_MAX;
  runs->is_timeless = plan_flag(setup->plan, "is_timeless");
  runs->emits_empty = plan_flag(setup->plan, "empty");
  window_keep(window, setup->arena, window_room(window, setup->arena, (size_t)runs->rows), false);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, take, NULL);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  Runs *runs = (Runs *)step;
  keys_expire(step->keys, watermark);
  if (!runs->is_timeless) step_advance(step, output_reaches(runs, watermark));
}

static void finish(Step *step, size_t port) {
  Runs *runs = (Runs *)step;
  WindowLine *line = window_line(&runs->window);
  line->now = max_i64(line->now, step_newest(step));
  if (keys_first_due(step->keys)) keys_expire(step->keys, line->now);
  // Without `by`, the one key has no words and would have the first id.
  if (runs->emits_empty && !step->keys->table.count) emit_run(runs, 1, &(Run){0}, line->now, true);
  keys_drop_all(step->keys);
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Runs *runs = (Runs *)step;
  Window *window = &runs->window;
  Run *run = keys_payload(&window->keys, id);
  archive_u64(archive, &run->rows);
  archive_i64(archive, &run->first_time);
  archive_i64(archive, &run->last_time);
  if (window->keys.saving.lacks_times) window->keys.last_seen[id] = run->last_time;
  if (!archive_require(archive, run->rows && (!runs->rows || run->rows < runs->rows))) return;
  if (archive->is_format_1) {
    format_1_load_run(window, id, total_of(runs, id), run->rows, archive);
    return;
  }
  window_persist_summary(window, window_summaries(window), total_of(runs, id), archive);
  window_persist_rows(window, window_rows(window, id), run->rows, 0, archive);
}

static void persist(Step *step, Archive *archive) {
  if (archive->is_format_1) {
    format_1_load_keys((Window *)step, archive, persist_key);
  } else {
    window_persist((Window *)step, archive, persist_key);
  }
}

#define RUNS_STEP(name) \
  { name, sizeof(Runs), init, push, advance, finish, .persist = persist, .flush = window_flush }

const StepKind session_step = RUNS_STEP("session");
const StepKind group_step = RUNS_STEP("group");
const StepKind tumble_rows_step = RUNS_STEP("tumble_rows");
