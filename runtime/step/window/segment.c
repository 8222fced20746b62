// :session, :group, and :tumble with `rows`. Each cuts a key's rows into runs that do not overlap, and holds a key for
// as long as it has an open run. A run ends when it has its `rows`, when its key expires (a session's `gap` is its
// `expire`), or with the input.
#include "step/window/format_1.h"
#include "step/window/saving.h"

typedef struct Run {
  uint64_t rows;
  int64_t first_time, last_time;
} Run;

// A line's `now` is the time of its latest row and, once it has ended, the time at which it did.
typedef struct SegmentLine {
  WindowLine line;
  int64_t newest;  // what `step_newest` last gave; it only rises
} SegmentLine;

typedef struct Segments {
  Window window;
  Word *totals;      // by partition
  uint64_t rows;     // of a complete run; 0 if runs are not counted
  int64_t latest;    // a later row's session would end beyond 64 bits
  bool is_timeless;  // the output has no time
  bool emits_empty;  // a :group emits its row even for no input
} Segments;

static Word *total_of(Segments *segments, KeyId id) {
  return summaries_at(window_summaries(&segments->window), segments->totals, partition_of(id));
}

// The end of a session, and when any other run expires.
static int64_t expiry(const Segments *segments, const Run *run) {
  return time_add(run->last_time, segments->window.keys.expire);
}

static int64_t closing_time(const Segments *segments, const Run *run) {
  const Window *window = &segments->window;
  if (window->stop) return expiry(segments, run) - 1;
  if (run->rows && run->rows == segments->rows) return run->last_time;
  return min_i64(expiry(segments, run), window->step.inputs[0].ended ? window_line(window)->now : TIME_MAX);
}

// No later output has an earlier time than this, once the input has reached `time`.
static int64_t output_reaches(const Segments *segments, int64_t time) {
  const Keys *keys = &segments->window.keys;
  KeyId oldest = key_table_oldest(&keys->table);
  return oldest && segments->window.stop ? min_i64(time, closing_time(segments, keys_payload(keys, oldest))) : time;
}

static bool has_passed(const Segments *segments, int64_t time) {
  SegmentLine *line = keys_line(&segments->window.keys);
  if (line->newest < time) line->newest = step_newest(&segments->window.step);
  return line->newest >= time;
}

static void emit_run(Segments *segments, KeyId id, const Run *run, int64_t time, bool is_final) {
  Window *window = &segments->window;
  Summaries *summaries = window_summaries(window);
  Outcome *outcome = window_open_key(window, id, segments->is_timeless ? 0 : time, is_final);
  outcome->rows = run->rows;
  outcome->is_full = is_final && run->rows >= segments->rows;
  if (window->stop) {
    window_set_bounds(window, outcome, run->first_time, expiry(segments, run));
    outcome->is_full = is_final && has_passed(segments, outcome->stop);
  }
  outcome->stop = run->last_time;  // where an integral ends
  summaries_copy(summaries, outcome->summary, run->rows ? total_of(segments, id) : summaries->empty);
  window_emit(window, window_rows(window, id), 0, 0);
}

static void close_run(Step *step, KeyId id) {
  Segments *segments = (Segments *)step;
  const Run *run = keys_payload(step->keys, id);
  emit_run(segments, id, run, closing_time(segments, run), true);
  window_drop_rows(&segments->window, id, run->rows);
}

// Sessions that end at the instant before the multiple do not stay open, and their output is older. They close first.
static void pass_early(Step *step, KeyId id, int64_t time) {
  Segments *segments = (Segments *)step;
  Keys *keys = step->keys;
  bool stays_open = expiry(segments, keys_payload(keys, id)) > time;
  for (KeyId oldest = 0;
       (oldest = key_table_oldest(&keys->table)) && expiry(segments, keys_payload(keys, oldest)) <= time;) {
    keys_drop(keys, oldest);
  }
  if (stays_open) emit_run(segments, id, keys_payload(keys, id), time, false);
}

static inline __attribute__((always_inline)) void take(Window *window, Arrival arrival) {
  Segments *segments = (Segments *)window;
  int64_t time = window_line(window)->now = row_time(arrival.row);
  if (time > segments->latest) {
    window_reject_time(window, arrival.row);
    return;
  }
  keys_expire(&window->keys, time);
  KeyId id = keys_find(&window->keys, arrival.index);
  id = window_admit(window, id, arrival, !window->keeps_rows || window_has_room(window, id, arrival.values, 0));
  if (!id) return;
  keys_touch(&window->keys, id, time);
  Run *run = keys_payload(&window->keys, id);
  summaries_add_row(window_summaries(window), total_of(segments, id), run->rows, arrival.values);
  window_keep_row(window, id, arrival.values);
  if (!run->rows) run->first_time = time;
  run->last_time = time;
  if (++run->rows == segments->rows) keys_drop(&window->keys, id);
  if (window->early > 0) window_mark_changed(window, id, time);
  if (window->early == 0) emit_run(segments, id, run, output_reaches(segments, time), false);
}

static void begin_line(Step *step, void *line) {
  window_begin_line(step, line);
  ((SegmentLine *)line)->newest = TIME_MIN;
}

static void init(Step *step, const StepSetup *setup) {
  Segments *segments = (Segments *)step;
  Window *window = &segments->window;
  window_init(window, setup, KEEPING_WHAT_IS_NEEDED);
  keys_init(&window->keys, step, setup->arena, sizeof(Run));
  keys_use_lines(&window->keys, setup->arena, sizeof(SegmentLine), begin_line, window_persist_line);
  if (window->early > 0) keys_use_deadlines(&window->keys, setup->arena, pass_early);
  window->keys.drop = close_run;
  segments->totals = summaries_take(window_summaries(window), setup->arena, window->keys.table.capacity);
  segments->rows = (uint64_t)plan_int(setup->plan, "rows", 0);
  segments->latest = window->stop ? TIME_MAX - window->keys.expire : TIME_MAX;
  segments->is_timeless = plan_flag(setup->plan, "is_timeless");
  segments->emits_empty = plan_flag(setup->plan, "empty");
  window_keep(window, setup->arena, window_room(window, setup->arena, (size_t)segments->rows), false);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, take, NULL);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  Segments *segments = (Segments *)step;
  keys_expire(step->keys, watermark);
  if (!segments->is_timeless) step_advance(step, output_reaches(segments, watermark));
}

static void finish(Step *step, size_t port) {
  Segments *segments = (Segments *)step;
  WindowLine *line = window_line(&segments->window);
  line->now = max_i64(line->now, step_newest(step));
  if (keys_first_due(step->keys)) keys_expire(step->keys, line->now);
  // Without `by`, the one key has no words and would have the first id.
  if (segments->emits_empty && !step->keys->table.count) emit_run(segments, 1, &(Run){0}, line->now, true);
  keys_drop_all(step->keys);
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Segments *segments = (Segments *)step;
  Window *window = &segments->window;
  Run *run = keys_payload(&window->keys, id);
  archive_u64(archive, &run->rows);
  archive_i64(archive, &run->first_time);
  archive_i64(archive, &run->last_time);
  if (window->keys.saving.lacks_times) window->keys.last_seen[id] = run->last_time;
  if (!archive_require(archive, run->rows && (!segments->rows || run->rows < segments->rows))) return;
  if (archive->is_format_1) {
    format_1_load_run(window, id, total_of(segments, id), run->rows, archive);
    return;
  }
  window_persist_summary(window, window_summaries(window), total_of(segments, id), archive);
  window_persist_rows(window, window_rows(window, id), run->rows, 0, archive);
}

static void persist(Step *step, Archive *archive) {
  if (archive->is_format_1) {
    format_1_load_keys((Window *)step, archive, persist_key);
  } else {
    window_persist((Window *)step, archive, persist_key);
  }
}

#define SEGMENT_STEP(name) \
  { name, sizeof(Segments), init, push, advance, finish, .persist = persist, .flush = window_flush }

const StepKind session_step = SEGMENT_STEP("session");
const StepKind group_step = SEGMENT_STEP("group");
const StepKind tumble_rows_step = SEGMENT_STEP("tumble_rows");
