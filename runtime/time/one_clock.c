#include "time/one_clock.h"

#include "row/time_text.h"
#include "time/advice.h"

#define NEIGHBOUR_PATIENCE (250 * MILLISECOND)  // how long a doubtful row waits for more neighbours
#define LONE_PATIENCE (5 * SECOND)              // the same wait on a live input, for a row with no neighbour yet

typedef enum Verdict { VERDICT_ACCEPT, VERDICT_REJECT, VERDICT_WAIT } Verdict;

void one_clock_init(OneClock *self, Intake *intake) {
  *self = (OneClock){.intake = intake,
                     .watermark = WATERMARK_AT_START,
                     .ceiling = TIME_MAX,
                     .wall = TIME_MAX,
                     .doubted_since = TIME_MAX,
                     .lone_time = TIME_MIN};
  reorder_init(&self->reorder, &intake->pool);
}

// The clock ----------------------------------------------------------------------------------------------------------

void one_clock_attend(OneClock *self, int64_t wall, const ClockNews *news) {
  if (self->intake->rules.guard != GUARD_CLOCK) return;
  self->wall = wall;
  self->unproven_step = news->is_new_run ? 0 : time_add(self->unproven_step, news->stepped);
  if (news->is_new_run) self->is_confirmed = false;
}

// The clock that rows are judged by.
static int64_t clock_now(const OneClock *self) { return time_subtract(self->wall, self->unproven_step); }

// Whether rows have been accepted that the clock would refuse.
static bool is_beyond_clock(const OneClock *self) {
  return self->watermark.newest > time_add(clock_now(self), self->intake->rules.max_ahead);
}

// Rows past this wait for the clock.
static int64_t clock_limit(const OneClock *self) {
  return !self->is_confirmed && is_beyond_clock(self) ? TIME_MAX : clock_now(self);
}

static int64_t watermark_limit(const OneClock *self) {
  return self->intake->listening.awaits_backlog ? TIME_MIN : min_i64(self->ceiling, clock_limit(self));
}

static int64_t near_newest(const OneClock *self) {
  return time_add(self->watermark.newest, time_rules_leap(&self->intake->rules));
}

int64_t one_clock_plausible(const OneClock *self, int64_t wall) {
  Guard guard = self->intake->rules.guard;
  if (guard == GUARD_NONE) return TIME_MAX;
  if (guard == GUARD_NEIGHBOURS || clock_limit(self) > clock_now(self)) return near_newest(self);
  return time_subtract(wall, self->unproven_step);
}

// The latest time that a row may have to skip `judge`: such a row is plausible, and neither confirms the machine's
// clock nor proves a step of it.
static int64_t plain_until(const OneClock *self) {
  const TimeRules *rules = &self->intake->rules;
  if (rules->guard != GUARD_CLOCK) return one_clock_plausible(self, TIME_MAX);
  if (self->unproven_step) return TIME_MIN;
  return self->is_confirmed ? self->wall : time_subtract(time_subtract(self->wall, rules->max_ahead), 1);
}

static void begin_restart(OneClock *self, int64_t time, const char *why) {
  const Step *step = self->intake->step;
  self->is_restarting = true;
  console_say(step->host->console, "%s: %s, so time restarts at %s and the open windows close", step->name, why,
              time_text(time).text);
}

static bool proves_step(const OneClock *self, int64_t time) {
  int64_t step = self->unproven_step, middle = time_subtract(self->wall, step / 2);
  int64_t max_ahead = self->intake->rules.max_ahead;
  if (step > 0) return time > middle && time <= time_add(self->wall, max_ahead);
  return step < 0 && time < middle && time >= time_subtract(self->wall, max_ahead);
}

// A row has proved the step of the machine's clock, so rows are now judged by the new clock. If the rows' times jumped
// too, the sender shares that clock, and the jump does not count as time that passed.
static void adopt_step(OneClock *self, int64_t time) {
  int64_t step = self->unproven_step, reached = max_i64(self->watermark.newest, self->watermark.value);
  int64_t jump = reached == TIME_MIN ? 0 : time_subtract(time, reached);
  self->unproven_step = 0;
  if (step > 0 ? jump <= step / 2 : jump >= step / 2) return;
  if (step >= LARGE_STEP || step <= -LARGE_STEP) {
    begin_restart(self, time, "the rows have stepped with the machine's clock");
  } else if (step > 0) {
    step_skip(self->intake->step, min_i64(step, jump), true);
  }
}

static void learn_about_clock(OneClock *self, int64_t time) {
  if (proves_step(self, time)) adopt_step(self, time);
  int64_t ahead = time_subtract(time, clock_now(self)), max_ahead = self->intake->rules.max_ahead;
  if (self->is_confirmed || self->is_restarting || ahead > max_ahead || ahead < -max_ahead) return;
  if (is_beyond_clock(self)) {
    begin_restart(self, time, "a row agrees with the machine's clock, and the earlier ones did not");
  } else {
    self->is_confirmed = true;
  }
}

// Judging ------------------------------------------------------------------------------------------------------------

static size_t count_neighbours(const Intake *intake) {
  return min_size(intake->staged_count - intake->judged - 1, NEIGHBOURS);
}

static bool is_near(const TimeRules *rules, int64_t a, int64_t b) {
  return time_subtract(max_i64(a, b), min_i64(a, b)) <= time_rules_leap(rules);
}

// Judges a row that may be too far ahead by the rows that follow it. A row with no neighbours is accepted in a file,
// where it is the last. On a live input it is rejected, as it disagrees with the clock, unless it is near the last row
// that was rejected in this way (`lone_time`): on a slow feed, that row serves as its neighbour.
static Verdict judge_by_neighbours(OneClock *self, int64_t time) {
  const Intake *intake = self->intake;
  const TimeRules *rules = &intake->rules;
  if (time <= near_newest(self)) return VERDICT_ACCEPT;
  size_t count = count_neighbours(intake);
  int64_t next[NEIGHBOURS];
  for (size_t i = 0; i < count; i++) next[i] = intake_staged_time(intake, intake->judged + 1 + i);
  for (size_t i = 0; rules->guard == GUARD_CLOCK && i < count; i++) {
    if (is_near(rules, next[i], clock_now(self))) return VERDICT_REJECT;
  }
  if (count < NEIGHBOURS && intake->supply == SUPPLY_OPEN && !self->is_impatient) return VERDICT_WAIT;
  if (count > 0 || rules->guard != GUARD_CLOCK) {
    return is_ahead_of_neighbours(rules, time, next, count) ? VERDICT_REJECT : VERDICT_ACCEPT;
  }
  if (self->lone_time != TIME_MIN && is_near(rules, time, self->lone_time)) return VERDICT_ACCEPT;
  self->lone_time = time;
  return VERDICT_REJECT;
}

static Verdict judge_ahead(OneClock *self, int64_t time, Fault *fault) {
  const TimeRules *rules = &self->intake->rules;
  if (rules->guard == GUARD_NONE) return VERDICT_ACCEPT;
  bool has_clock = rules->guard == GUARD_CLOCK;
  if (has_clock && time_subtract(time, clock_now(self)) <= rules->max_ahead) return VERDICT_ACCEPT;
  Verdict verdict = has_clock && self->is_confirmed ? VERDICT_REJECT : judge_by_neighbours(self, time);
  if (verdict == VERDICT_REJECT && has_clock) advise_past_clock(fault, rules, time, clock_now(self));
  if (verdict == VERDICT_REJECT && !has_clock) advise_ahead_of_neighbours(fault, rules, time);
  return verdict;
}

static Verdict judge(OneClock *self, int64_t time, Fault *fault) {
  if (self->intake->rules.guard == GUARD_CLOCK) learn_about_clock(self, time);
  if (self->is_restarting) return VERDICT_WAIT;
  if (time >= self->watermark.value) return judge_ahead(self, time, fault);
  advise_late(fault, &self->intake->rules, &self->watermark, time);
  return VERDICT_REJECT;
}

// Holding and releasing ----------------------------------------------------------------------------------------------

static void hold(OneClock *self, Slot slot, int64_t time) {
  if (time > max_i64(clock_limit(self), self->watermark.value)) {
    row_tree_put(&self->early, &self->intake->pool, slot);
  } else {
    reorder_put(&self->reorder, slot, time);
  }
}

// Moves the early rows up to `until` into `reorder`. Call it before holding another row, so that rows of equal time
// keep their order of arrival.
static void reorder_early_rows(OneClock *self, int64_t until) {
  while (self->early.root && self->early.oldest <= until) {
    int64_t time = self->early.oldest;
    reorder_put(&self->reorder, row_tree_pop_oldest(&self->early, &self->intake->pool), time);
  }
}

static void reject_furthest(OneClock *self) {
  Intake *intake = self->intake;
  Slot slot = row_tree_pop_newest(&self->early, &intake->pool);
  self->watermark.newest = self->early.root ? row_tree_newest(&self->early, &intake->pool) : clock_now(self);
  Fault fault;
  advise_no_room(&fault, &intake->rules, row_pool_time(&intake->pool, slot), clock_now(self));
  intake_reject_held(intake, slot, &fault);
}

static size_t take_held(OneClock *self, int64_t until, size_t most) {
  Intake *intake = self->intake;
  size_t count = reorder_take(&self->reorder, until, intake->ready + intake->ready_count, most);
  intake->ready_count += count;
  return count;
}

// Makes ready the held rows that the watermark has reached, and more if the buffer overflows. Returns whether more
// staged rows can be judged.
static bool release_held(OneClock *self) {
  Intake *intake = self->intake;
  if (!intake->pool.count) return intake_ready_room(intake) && !self->is_restarting;
  bool takes_all = self->is_restarting || intake_is_draining(intake);
  reorder_early_rows(self, takes_all ? TIME_MAX : max_i64(clock_limit(self), self->watermark.value));
  if (take_held(self, takes_all ? TIME_MAX : self->watermark.value, intake_ready_room(intake)) && takes_all) {
    watermark_raise(&self->watermark, row_time(intake->ready[intake->ready_count - 1]), CAUSE_EARLIER_RUN);
  }
  while (intake_ready_room(intake) && row_pool_overflows(&intake->pool)) {
    if (self->early.root) {
      reject_furthest(self);
    } else {
      watermark_raise(&self->watermark, reorder_oldest(&self->reorder), CAUSE_BUFFER);
      take_held(self, self->watermark.value, intake_ready_room(intake));
    }
  }
  return intake_ready_room(intake) && !self->is_restarting;
}

static void accept(OneClock *self, Word *row, int64_t time) {
  Intake *intake = self->intake;
  if (self->watermark.newest == TIME_MIN) intake_begin_at(intake, time);
  self->watermark.newest = max_i64(self->watermark.newest, time);
  watermark_accept(&self->watermark, &intake->rules, time, watermark_limit(self));
  if (intake->pool.count == 0 && time <= self->watermark.value) {
    intake_pass(intake, row, time);
    return;
  }
  reorder_early_rows(self, max_i64(clock_limit(self), self->watermark.value));
  hold(self, row_pool_add(&intake->pool, row), time);
}

// The next two functions are fast paths for runs of rows that are neither late nor doubtful. Each stops at the first
// row that needs `judge`.

// With no lateness and nothing held, a row that is in order goes straight on.
static void pass_plain_rows(OneClock *self) {
  Intake *intake = self->intake;
  Watermark *watermark = &self->watermark;
  size_t words = intake->step->schema->words, time_at = intake->time_at, passed = 0;
  size_t most = min_size(intake->staged_count - intake->judged, intake_ready_room(intake));
  Word *row = intake_staged_row(intake, intake->judged);
  const Word **ready = intake->ready + intake->ready_count;
  int64_t reached = watermark->value, latest = min_i64(watermark_limit(self), plain_until(self));
  for (; passed < most; passed++, row += words) {
    int64_t time = row[time_at].integer;
    if (time < reached || time > latest) break;
    row[0].integer = reached = time;
    ready[passed] = row;
  }
  if (passed) watermark_accept(watermark, &intake->rules, reached, reached);
  intake->judged += passed;
  intake->ready_count += passed;
}

static void hold_plain_rows(OneClock *self) {
  Intake *intake = self->intake;
  RowPool *pool = &intake->pool;
  Watermark watermark = self->watermark;
  const TimeRules rules = intake->rules;
  size_t words = intake->step->schema->words, time_at = intake->time_at, held = 0;
  size_t most = min_size(intake->staged_count - intake->judged, pool->capacity - min_size(pool->count, pool->capacity));
  const Word *row = intake_staged_row(intake, intake->judged);
  for (int64_t latest = plain_until(self), limit = watermark_limit(self); held < most; held++, row += words) {
    int64_t time = row[time_at].integer;
    if (time < watermark.value || time > latest) break;
    watermark_accept(&watermark, &rules, time, limit);
    reorder_put(&self->reorder, row_pool_add(pool, row), time);
  }
  self->watermark = watermark;
  intake->judged += held;
}

// Returns whether either fast path took a row.
static bool take_plain_rows(OneClock *self) {
  Intake *intake = self->intake;
  size_t before = intake->judged;
  if (self->watermark.newest == TIME_MIN || intake->is_recorded) return false;
  if (intake->rules.lateness == 0 && intake->pool.count == 0) pass_plain_rows(self);
  if (intake->judged == before) hold_plain_rows(self);
  return intake->judged > before;
}

static void pass_silence(OneClock *self, int64_t listened) {
  Watermark *watermark = &self->watermark;
  const TimeRules *rules = &self->intake->rules;
  if (watermark->silent_since == TIME_MAX) {
    watermark_fall_silent(watermark, rules, listened, min_i64(watermark->newest, clock_limit(self)));
  }
  watermark_accept(watermark, rules, watermark->newest, watermark_limit(self));
  watermark_pass_silence(watermark, rules, listened, watermark_limit(self));
}

// A recording's clock is its arrival times: until this row came, the feed was silent.
static bool replay_silence(OneClock *self, int64_t arrival) {
  if (self->intake->rules.guard == GUARD_CLOCK) self->wall = arrival;
  pass_silence(self, arrival);
  return release_held(self);
}

// Returns false if the row has to wait.
static bool take_row(OneClock *self) {
  Intake *intake = self->intake;
  Word *row = intake_staged_row(intake, intake->judged);
  int64_t arrival = row[0].integer, time = row[intake->time_at].integer;
  if (intake->is_recorded && !replay_silence(self, arrival)) return false;
  Fault fault;
  Verdict verdict = judge(self, time, &fault);
  if (verdict == VERDICT_WAIT) return false;
  if (verdict == VERDICT_ACCEPT) {
    accept(self, row, time);
  } else {
    if (!self->has_mentioned_backwards) self->has_mentioned_backwards = intake_mention_backwards(intake);
    step_reject_output(intake->step, row, &fault);
  }
  intake->judged++;
  if (intake->is_recorded) {
    watermark_fall_silent(&self->watermark, &intake->rules, arrival,
                          min_i64(self->watermark.newest, clock_limit(self)));
  }
  return true;
}

static void restart(OneClock *self) {
  Intake *intake = self->intake;
  step_end_line(intake->step, 0, true);
  ++*intake->restarts;
  self->watermark = WATERMARK_AT_START;
  reorder_init(&self->reorder, &intake->pool);
  self->is_restarting = false;
}

bool one_clock_admit(OneClock *self) {
  Intake *intake = self->intake;
  assert(intake->ready_count == 0);
  bool restarts = self->is_restarting && intake->pool.count == 0;
  if (restarts) restart(self);
  bool was_restarting = self->is_restarting;
  while (release_held(self) && intake_has_unjudged(intake) && (take_plain_rows(self) || take_row(self))) continue;
  if (!intake_has_unjudged(intake)) {
    self->doubted_since = TIME_MAX;
    self->is_impatient = false;
  }
  return restarts || self->is_restarting != was_restarting;
}

// Silence ------------------------------------------------------------------------------------------------------------

// The listening time until which the next row waits for its neighbours.
static int64_t doubted_until(const OneClock *self) {
  bool is_lone = self->intake->rules.guard == GUARD_CLOCK && count_neighbours(self->intake) == 0;
  return time_add(self->doubted_since, is_lone ? LONE_PATIENCE : NEIGHBOUR_PATIENCE);
}

void one_clock_hear_nothing(OneClock *self) {
  Intake *intake = self->intake;
  int64_t listened = intake->listening.time;
  if (!intake_has_unjudged(intake)) {
    pass_silence(self, listened);
    return;
  }
  self->doubted_since = min_i64(self->doubted_since, listened);
  self->is_impatient = listened >= doubted_until(self);
}

// Whether the clock, a lane or a backlog keeps the watermark below the newest time less `lateness`.
static bool is_held_back(const OneClock *self) {
  return self->watermark.value < time_subtract(self->watermark.newest, self->intake->rules.lateness);
}

bool one_clock_will_move(const OneClock *self) {
  return is_held_back(self) || watermark_reaches_at(&self->watermark, &self->intake->rules, TIME_MIN) != TIME_MAX;
}

int64_t one_clock_patience(const OneClock *self, bool is_awaited) {
  const Intake *intake = self->intake;
  const Listening *listening = &intake->listening;
  if (intake_has_unjudged(intake))
    return self->is_impatient ? TIME_MAX : listening_wait_for(listening, doubted_until(self));
  if (self->watermark.silent_since == TIME_MAX) return 0;  // the last row was judged after the tick
  if (!is_awaited && !intake->pool.count) return TIME_MAX;
  if (listening->awaits_backlog) return max_i64(listening_wait_for(listening, listening->backlog_soonest), CLOCK_TICK);
  int64_t wanted = is_awaited ? TIME_MIN : one_clock_oldest_held(self);
  int64_t wait = listening_wait_for(listening, watermark_reaches_at(&self->watermark, &intake->rules, wanted));
  if (is_held_back(self)) wait = is_awaited || self->ceiling != TIME_MAX ? 0 : wait;
  wait = max_i64(wait, CLOCK_TICK);
  int64_t due = time_add(one_clock_oldest_held(self), intake->rules.lateness);
  bool waits_for_clock = is_held_back(self) && due > clock_limit(self);
  return waits_for_clock ? min_i64(wait, time_subtract(due, clock_limit(self))) : wait;
}

// Saving -------------------------------------------------------------------------------------------------------------

static void persist_reorder(OneClock *self, Word *scratch, Archive *archive) {
  RowPool *pool = &self->intake->pool;
  size_t count = archive_count(archive, pool->count - self->early.count, UINT32_MAX);
  if (!archive->loading) reorder_save(&self->reorder, scratch, archive);
  for (Slot slot = 0; archive->loading && count-- && (slot = row_pool_load(pool, scratch, archive));) {
    reorder_put(&self->reorder, slot, row_pool_time(pool, slot));
  }
}

// Format 1 has one list of held rows. All are loaded as early rows, and the first turn moves those that are not to
// `reorder`.
void one_clock_persist(OneClock *self, Word *scratch, Archive *archive) {
  row_tree_persist(&self->early, &self->intake->pool, scratch, archive);
  if (!archive_enter(archive, "one clock")) return;
  persist_reorder(self, scratch, archive);
  watermark_persist_silence(&self->watermark, archive);
  int64_t *const times[] = {&self->wall, &self->unproven_step, &self->doubted_since, &self->lone_time};
  bool *const flags[] = {&self->is_restarting, &self->is_confirmed, &self->is_impatient};
  for (size_t i = 0; i < COUNT_OF(times); i++) archive_i64(archive, times[i]);
  for (size_t i = 0; i < COUNT_OF(flags); i++) archive_bool(archive, flags[i]);
  archive_leave(archive);
  if (self->intake->rules.guard == GUARD_CLOCK) return;
  self->wall = TIME_MAX;
  self->unproven_step = 0;
}
