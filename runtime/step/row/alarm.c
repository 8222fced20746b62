// :alarm emits a row whenever a key's alarm is raised or cleared.
//
// A pending change, which waits for a hold or for silence, is the key's deadline. A row that contradicts the change
// clears the deadline.
#include "step/keys.h"
#include "step/row/predicate.h"

typedef struct Status {
  bool is_active;
  int64_t since;    // with a deadline: when the wait began
  int64_t skipped;  // the step's skipped time when the wait began
  Word row[];       // with a deadline: the key's latest row
} Status;

typedef struct Alarm {
  Step step;
  Keys keys;
  // Indexed by whether the alarm is active: the condition that changes the state, and how long it must hold.
  Predicate changes[2];
  int64_t holds[2];
  bool is_for_silence;       // then holds[0] is `silent`
  int64_t skipped;           // the total time so far that does not count toward a wait
  Projection others;         // from a row to the output
  const Field *active, *at;  // `at` is NULL in a stream without time
} Alarm;

static Status *status_of(const Alarm *alarm, KeyId id) { return keys_payload(&alarm->keys, id); }

static void change(Alarm *alarm, Status *status, const Word *row, int64_t time) {
  status->is_active = !status->is_active;
  Word *output = step_row(&alarm->step);
  projection_apply(&alarm->others, row, output);
  output[0].integer = time;
  output[alarm->active->at].integer = status->is_active;
  if (alarm->at) output[alarm->at->at].integer = time;
  step_emit(&alarm->step);
}

static int64_t end_of_wait(const Alarm *alarm, const Status *status) {
  return time_add(status->since, alarm->holds[status->is_active]);
}

// The skipped time, rounded up to whole units so that `at` gets no fraction. Only the total is rounded, because a
// replay skips the same time in fewer pieces and must get the same result.
static int64_t skipped_so_far(const Alarm *alarm) {
  int64_t unit = alarm->at ? alarm->at->unit : 1;
  return alarm->skipped ? time_floor(time_add(alarm->skipped, unit - 1), unit, 0) : 0;
}

static void begin_wait(Alarm *alarm, KeyId id, int64_t now) {
  Status *status = status_of(alarm, id);
  status->since = now;
  status->skipped = skipped_so_far(alarm);
  keys_set_deadline(&alarm->keys, id, end_of_wait(alarm, status));
}

static void keep_row(const Alarm *alarm, Status *status, const Word *row) {
  words_copy_inline(status->row, row, alarm->step.inputs[0].schema->words);
}

static void on_due(Step *step, KeyId id, int64_t time) {
  Alarm *alarm = (Alarm *)step;
  Status *status = status_of(alarm, id);
  int64_t pause = skipped_so_far(alarm) - status->skipped;
  if (pause > 0) {
    begin_wait(alarm, id, time_add(status->since, pause));
    if (end_of_wait(alarm, status) >= time) return;
    keys_clear_deadline(&alarm->keys, id);  // an edit has shortened the wait
  }
  change(alarm, status, status->row, time);
}

static void take_sign_of_life(Alarm *alarm, size_t index, const Word *row) {
  KeyId id = keys_admit(&alarm->keys, index, row);
  if (!id) return;
  Status *status = status_of(alarm, id);
  if (status->is_active) change(alarm, status, row, row_time(row));
  keep_row(alarm, status, row);
  begin_wait(alarm, id, row_time(row));
}

// The function is asked before the key is added or touched, so that a failure changes nothing.
static void take_reading(Alarm *alarm, size_t index, const Word *row) {
  Keys *keys = &alarm->keys;
  keys_enter(keys, index);
  keys_expire(keys, row_time(row));
  KeyId id = keys_find(keys, index);
  bool is_active = id && status_of(alarm, id)->is_active, is_for_change = false;
  Predicate *predicate = &alarm->changes[is_active && alarm->changes[1].function];
  if (!predicate_ask(predicate, index, &is_for_change)) {
    step_reject(&alarm->step, 0, row, &predicate->fault);
    return;
  }
  if (is_active && !alarm->changes[1].function) is_for_change = !is_for_change;
  if (!id) id = keys_add(keys, index, row);
  if (!id) return;
  keys_touch(keys, id, row_time(row));
  if (is_for_change && alarm->holds[is_active]) {
    keep_row(alarm, status_of(alarm, id), row);
    if (!keys_has_deadline(keys, id)) begin_wait(alarm, id, row_time(row));
    return;
  }
  keys_clear_deadline(keys, id);
  if (is_for_change) change(alarm, status_of(alarm, id), row, row_time(row));
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Alarm *alarm = (Alarm *)step;
  keys_prepare(&alarm->keys, rows, count);
  predicate_begin(&alarm->changes[0], rows, count);
  predicate_begin(&alarm->changes[1], rows, count);
  for (size_t i = 0; alarm->is_for_silence && i < count; i++) take_sign_of_life(alarm, i, rows[i]);
  for (size_t i = 0; !alarm->is_for_silence && i < count; i++) take_reading(alarm, i, rows[i]);
}

// Active alarms stay active through a restart of time, or nothing would ever clear them. Silence is counted anew.
static void on_restart(Step *step, KeyId id, int64_t now) {
  Alarm *alarm = (Alarm *)step;
  if (alarm->is_for_silence && !status_of(alarm, id)->is_active) begin_wait(alarm, id, now);
}

// Time in which weir was not listening does not count as silence. It does count toward a hold, as no row has
// contradicted the condition. A jump of the clock counts for neither.
static void skip(Step *step, int64_t duration, bool is_clock_step) {
  Alarm *alarm = (Alarm *)step;
  if (alarm->is_for_silence || is_clock_step) alarm->skipped = time_add(alarm->skipped, duration);
}

static void persist_status(Step *step, KeyId id, Archive *archive) {
  Alarm *alarm = (Alarm *)step;
  Status *status = status_of(alarm, id);
  archive_bool(archive, &status->is_active);
  if (!keys_has_deadline(&alarm->keys, id) && !alarm->is_for_silence) return;
  archive_i64(archive, &status->since);
  archive_i64(archive, &status->skipped);
  archive_require(archive, status->skipped >= 0);
  saved_row_persist(step->inputs[0].schema, status->row, archive);
  if (archive->loading) keys_move_deadline(&alarm->keys, id, end_of_wait(alarm, status));
}

static void persist(Step *step, Archive *archive) {
  archive_i64(archive, &((Alarm *)step)->skipped);
  keys_persist(&((Alarm *)step)->keys, archive, persist_status);
}

static void init(Step *step, const StepSetup *setup) {
  Alarm *alarm = (Alarm *)step;
  const Plan *plan = setup->plan;
  const Schema *input = step->inputs[0].schema;
  alarm->is_for_silence = plan_has(plan, "silent");
  alarm->changes[0].function = functions_get(setup->functions, plan, "when_fn");
  alarm->changes[1].function = functions_get(setup->functions, plan, "clear_fn");
  alarm->holds[0] = plan_int(plan, alarm->is_for_silence ? "silent" : "hold", 0);
  alarm->holds[1] = plan_int(plan, "clear_hold", 0);
  alarm->active = schema_find(step->schema, "active");
  alarm->at = plan_flag(plan, "has_time") ? schema_find(step->schema, "at") : NULL;
  projection_init(&alarm->others, setup->arena, input->count);
  for (size_t i = 0; i < input->count; i++) {
    const Field *to = &step->schema->fields[i];
    if (to != alarm->active && to != alarm->at) projection_add(&alarm->others, &input->fields[i], to);
  }
  keys_init(&alarm->keys, step, setup->arena, sizeof(Status) + input->words * sizeof(Word));
  keys_use_deadlines(&alarm->keys, setup->arena, on_due);
  alarm->keys.on_restart = on_restart;
  step_makes_rows(step, setup->arena);
}

const StepKind alarm_step = {.name = "alarm",
                             .bytes = sizeof(Alarm),
                             .init = init,
                             .push = push,
                             .advance = keys_advance,
                             .finish = keys_reach_newest,
                             .persist = persist,
                             .restart = keys_reach_newest,
                             .skip = skip};
