// :session, :group, and :tumble with `rows`. Each cuts a key's rows into runs that do not overlap, and holds a key for
// as long as it has an open run. A run ends when it has its `rows`, when its key expires (a session's `gap` is its
// `expire`), or with the input.
#include "step/window/window.h"

typedef struct Run {
  uint64_t rows;
  int64_t first_time, last_time;
} Run;

typedef struct Segments {
  Window window;
  Word *totals;      // by partition
  uint64_t rows;     // of a complete run; 0 if runs are not counted
  int64_t now;       // the latest row's time and, once the input has ended, the time at which it did
  int64_t newest;    // as last asked for; it only rises
  int64_t latest;    // a later row's session would end beyond 64 bits
  bool is_timeless;  // the output has no time
} Segments;

static Word *total_of(const Segments *segments, KeyId id) {
  return window_summary_at(&segments->window, segments->totals, partition_of(id));
}

// The end of a session, and when any other run expires.
static int64_t expiry(const Segments *segments, const Run *run) {
  return time_add(run->last_time, segments->window.keys.expire);
}

static int64_t output_time(const Segments *segments, const Run *run) {
  if (segments->window.stop) return expiry(segments, run) - 1;
  if (segments->is_timeless) return 0;
  if (run->rows == segments->rows) return run->last_time;
  return min_i64(expiry(segments, run), segments->window.step.inputs[0].ended ? segments->now : TIME_MAX);
}

static void close_run(Step *step, KeyId id) {
  Segments *segments = (Segments *)step;
  Window *window = &segments->window;
  const Run *run = keys_payload(&window->keys, id);
  Outcome *outcome = window_open_key(window, id, output_time(segments, run));
  outcome->rows = run->rows;
  outcome->is_full = run->rows >= segments->rows;
  if (window->stop) {
    window_set_bounds(window, outcome, run->first_time, expiry(segments, run));
    if (segments->newest < outcome->stop) segments->newest = window_newest(window);
    outcome->is_full = segments->newest >= outcome->stop;
  }
  outcome->stop = run->last_time;  // where an integral ends
  summaries_copy(window_summaries(window), outcome->summary, total_of(segments, id));
  window_emit(window, id, NULL);
  window_drop_rows(window, id, run->rows);
}

static inline void take(Window *window, Arrival arrival) {
  Segments *segments = (Segments *)window;
  int64_t time = segments->now = row_time(arrival.row);
  if (time > segments->latest) {
    window_reject_time(window, arrival.row);
    return;
  }
  if (window->keys.expire != TIME_MAX) keys_expire(&window->keys, time);
  KeyId id = window_admit(window, arrival, !kept_is_full(&window->aggregates.kept));
  if (!id) return;
  keys_touch(&window->keys, id, time);
  Run *run = keys_payload(&window->keys, id);
  summaries_extend(window_summaries(window), total_of(segments, id), run->rows, arrival.summary);
  window_keep_row(window, id, arrival.row);
  if (!run->rows) run->first_time = time;
  run->last_time = time;
  if (++run->rows == segments->rows) keys_drop(&window->keys, id);
}

static void init(Step *step, const StepSetup *setup) {
  Segments *segments = (Segments *)step;
  Window *window = &segments->window;
  window_init(window, setup);
  keys_init(&window->keys, step, setup->arena, sizeof(Run));
  window->keys.drop = close_run;
  segments->totals = summaries_take(window_summaries(window), setup->arena, window->keys.table.capacity);
  segments->rows = plan_size(setup->plan, "rows");
  segments->now = segments->newest = TIME_MIN;
  segments->latest = window->stop ? TIME_MAX - window->keys.expire : TIME_MAX;
  segments->is_timeless = plan_flag(setup->plan, "is_timeless");
  if (segments->rows) {
    window_keep_each(window, setup->arena, segments->rows);
  } else {
    window_keep_max_rows(window, setup->arena);
  }
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, true, take);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  Segments *segments = (Segments *)step;
  Keys *keys = &segments->window.keys;
  keys_expire(keys, watermark);
  window_flush(&segments->window);
  if (segments->is_timeless) return;
  KeyId oldest = key_table_oldest(&keys->table);
  bool is_session = oldest && segments->window.stop;
  step_advance(step, is_session ? min_i64(watermark, output_time(segments, keys_payload(keys, oldest))) : watermark);
}

static void finish(Step *step, size_t port) {
  Segments *segments = (Segments *)step;
  segments->now = max_i64(segments->now, window_newest(&segments->window));
  keys_drop_all(&segments->window.keys);
  window_flush(&segments->window);
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Segments *segments = (Segments *)step;
  Run *run = keys_payload(&segments->window.keys, id);
  archive_u64(archive, &run->rows);
  archive_i64(archive, &run->first_time);
  archive_i64(archive, &run->last_time);
  archive_require(archive, run->rows && (!segments->rows || run->rows < segments->rows));
  summaries_persist(window_summaries(&segments->window), total_of(segments, id), archive);
  kept_persist(&segments->window.aggregates.kept, partition_of(id), run->rows, archive);
}

static void persist(Step *step, Archive *archive) {
  archive_i64(archive, &((Segments *)step)->now);
  window_persist((Window *)step, archive, persist_key);
}

const StepKind session_step = {"session", sizeof(Segments), init, push, advance, finish, .persist = persist};
const StepKind group_step = {"group", sizeof(Segments), init, push, advance, finish, .persist = persist};
const StepKind tumble_rows_step = {"tumble_rows", sizeof(Segments), init, push, advance, finish, .persist = persist};
