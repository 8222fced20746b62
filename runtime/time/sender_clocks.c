#include "time/sender_clocks.h"

#include "step/keys.h"
#include "time/advice.h"
#include "time/row_tree.h"
#include "time/sequence.h"

enum { RESTART_ROWS = 16 };  // this many consecutive rows far behind their sender's watermark restart its time

#define RESTART_NOTICE_EVERY (10 * SECOND)

// The fields that every row touches come first.
typedef struct Sender {
  RowList queue;    // the held rows that came in order
  int64_t oldest;   // of all its held rows; TIME_MAX if there is none
  RowList doubted;  // in order of arrival: a doubted row, and all that came after it
  uint32_t mark;    // its index in `marks`; stale unless that entry names this sender
  Watermark watermark;
  RowTree stragglers;   // the other held rows
  int64_t accepted_at;  // in listening time: when its last row was accepted
  int64_t check_at;     // its deadline among the keys, which may be sooner than needed; TIME_MAX if it has none
  Sequence sequence;
} Sender;

struct SenderClocks {
  Senders senders;  // first, so that the step's `senders` leads here
  Intake *intake;
  Keys keys;
  const Field *sequence_field;
  int64_t expire;              // TIME_MAX if senders never end
  int64_t quiet_for;           // the lesser of `expire` and `idle`: a shorter silence has no effect
  int64_t wall;                // the machine's clock; TIME_MAX if rows are not checked against it
  int64_t now;                 // the listening time of the row being judged
  int64_t silent_until;        // the last listening time at which all that had come was judged
  LineMark marks[BATCH_ROWS];  // the senders whose watermarks are still to be handed on
  size_t mark_count;
  Word *scratch;
  int64_t quiet_until;  // on the steady clock: no further notice of a restart before then
};

static SenderClocks *clocks_of(const Step *step) { return (SenderClocks *)step->senders; }

static Sender *sender_at(const SenderClocks *self, KeyId id) { return keys_payload(&self->keys, id); }

// Emitting -----------------------------------------------------------------------------------------------------------

static void emit_rows(Intake *intake) {
  step_forward(intake->step, intake->ready, intake->ready_count);
  intake->ready_count = 0;
  row_pool_recycle(&intake->pool);
}

static inline void make_ready_room(Intake *intake) {
  if (!intake_ready_room(intake)) emit_rows(intake);
}

// Emits the ready rows, and then the watermarks that released them.
static void emit_all(SenderClocks *self) {
  emit_rows(self->intake);
  size_t count = self->mark_count;
  self->mark_count = 0;
  if (count) step_advance_lines(self->intake->step, self->marks, count);
}

static Slot pop_oldest(Sender *sender, const RowPool *pool) {
  bool is_queued =
      sender->queue.head && (!sender->stragglers.root || row_pool_time(pool, sender->queue.head) == sender->oldest);
  Slot slot = is_queued ? row_list_pop(&sender->queue, pool) : row_tree_pop_oldest(&sender->stragglers, pool);
  int64_t queued = sender->queue.head ? row_pool_time(pool, sender->queue.head) : TIME_MAX;
  sender->oldest = min_i64(queued, row_tree_oldest(&sender->stragglers));
  return slot;
}

static bool holds_rows(const Sender *sender) { return sender->queue.head || sender->stragglers.root; }

static inline void release_until(Intake *intake, Sender *sender, int64_t time) {
  while (sender->oldest <= time && holds_rows(sender)) {
    make_ready_room(intake);
    intake_release(intake, pop_oldest(sender, &intake->pool));
  }
}

// Releases the rows that the sender's watermark has reached, and notes that watermark for the steps below.
static inline void release(SenderClocks *self, KeyId id, Sender *sender) {
  release_until(self->intake, sender, sender->watermark.value);
  if (sender->mark >= self->mark_count || self->marks[sender->mark].line != id) {
    assert(self->mark_count < BATCH_ROWS);
    sender->mark = (uint32_t)self->mark_count++;
  }
  self->marks[sender->mark] = (LineMark){id, sender->watermark.value};
}

// Judging ------------------------------------------------------------------------------------------------------------

// Once a row is a straggler, so is every later row of the same time. At equal times the queue's rows came first.
static inline void hold(Sender *sender, const RowPool *pool, Slot slot, int64_t time) {
  if (time >= sender->watermark.newest) {
    row_list_append(&sender->queue, pool, slot);
  } else {
    row_tree_put(&sender->stragglers, pool, slot);
  }
  sender->oldest = min_i64(sender->oldest, time);
}

static inline void accept(SenderClocks *self, Sender *sender, int64_t time) {
  watermark_accept(&sender->watermark, &self->intake->rules, time, TIME_MAX);
  if (self->intake->rules.guard == GUARD_CLOCK) sender->accepted_at = self->now;
}

static inline bool is_far_behind(const TimeRules *rules, const Sender *sender, int64_t time) {
  return time < time_subtract(sender->watermark.value, rules->max_ahead) && rules->guard != GUARD_NONE;
}

// A sender's first row sets its time, whatever that is. On a live input, a jump forward is accepted if as much time has
// passed since the sender's last row, or if the row is at most `max_ahead` past the machine's clock.
static inline bool is_far_ahead(const SenderClocks *self, const Sender *sender, int64_t time) {
  const TimeRules *rules = &self->intake->rules;
  int64_t near = time_add(sender->watermark.newest, time_rules_leap(rules));
  if (time <= near || sender->watermark.newest == TIME_MIN || rules->guard == GUARD_NONE) return false;
  return rules->guard == GUARD_NEIGHBOURS || (time > time_add(near, time_subtract(self->now, sender->accepted_at)) &&
                                              time > time_add(self->wall, rules->max_ahead));
}

static void restart(SenderClocks *self, KeyId id, Sender *sender, int64_t time) {
  Intake *intake = self->intake;
  release_until(intake, sender, TIME_MAX);
  emit_all(self);
  step_end_line(intake->step, id, true);
  sender->watermark = WATERMARK_AT_START;
  ++*intake->restarts;
  if (clock_steady() < self->quiet_until) return;
  self->quiet_until = clock_steady() + RESTART_NOTICE_EVERY;
  console_say(intake->step->host->console,
              "%s: a sender's rows have gone far back, so its time restarts at %s and its open windows close",
              intake->step->name, advice_time(&intake->rules, time).text);
}

typedef enum Finding { FINDING_UNKNOWN, FINDING_ORDINARY, FINDING_FUTURE, FINDING_RESTART } Finding;

// Classifies the first doubted row by the rows after it. With `is_final`, no more rows will come.
static Finding examine(const SenderClocks *self, const Sender *sender, bool is_final) {
  const TimeRules *rules = &self->intake->rules;
  const RowPool *pool = &self->intake->pool;
  int64_t times[1 + NEIGHBOURS] = {0};
  size_t count = 0, behind = 0;
  for (Slot slot = sender->doubted.head; slot && count < COUNT_OF(times); slot = row_list_next(pool, slot)) {
    times[count++] = row_pool_time(pool, slot);
  }
  while (behind < count && is_far_behind(rules, sender, times[behind])) behind++;
  if (behind >= RESTART_ROWS) return FINDING_RESTART;
  if (behind == count && !is_final) return FINDING_UNKNOWN;
  if (!is_far_ahead(self, sender, times[0])) return FINDING_ORDINARY;
  // On a live input one following row decides, as sixteen may take hours. With none, the row is rejected, as it is
  // ahead of the machine's clock.
  bool has_clock = rules->guard == GUARD_CLOCK;
  if (count <= (has_clock ? 1 : NEIGHBOURS) && !is_final) return FINDING_UNKNOWN;
  bool is_wrong = count == 1 ? has_clock : is_ahead_of_neighbours(rules, times[0], times + 1, count - 1);
  return is_wrong ? FINDING_FUTURE : FINDING_ORDINARY;
}

static void settle_doubts(SenderClocks *self, KeyId id, Sender *sender, bool is_final) {
  Intake *intake = self->intake;
  for (Finding finding = 0; sender->doubted.head && (finding = examine(self, sender, is_final)) != FINDING_UNKNOWN;) {
    int64_t time = row_pool_time(&intake->pool, sender->doubted.head);
    if (finding == FINDING_RESTART) restart(self, id, sender, time);
    Slot slot = row_list_pop(&sender->doubted, &intake->pool);
    if (finding != FINDING_FUTURE && time >= sender->watermark.value) {
      hold(sender, &intake->pool, slot, time);
      accept(self, sender, time);
      continue;
    }
    Fault fault;
    if (finding == FINDING_FUTURE) advise_ahead_of_neighbours(&fault, &intake->rules, time);
    if (finding != FINDING_FUTURE) advise_late(&fault, &intake->rules, &sender->watermark, time);
    intake_reject_held(intake, slot, &fault);
  }
}

// The sender whose row found the buffer full releases its oldest row early.
static void make_room(SenderClocks *self, KeyId id, Sender *sender) {
  if (!holds_rows(sender)) settle_doubts(self, id, sender, true);
  if (holds_rows(sender)) watermark_raise(&sender->watermark, sender->oldest, CAUSE_BUFFER);
  release(self, id, sender);
}

static inline void judge(SenderClocks *self, KeyId id, Sender *sender, Word *row) {
  Intake *intake = self->intake;
  int64_t time = row[intake->time_at].integer;
  if (__builtin_expect(sender->doubted.head || time < sender->watermark.value || is_far_ahead(self, sender, time), 0)) {
    row_list_append(&sender->doubted, &intake->pool, row_pool_add(&intake->pool, row));
    settle_doubts(self, id, sender, false);
  } else if (intake->rules.lateness == 0 && !holds_rows(sender)) {
    accept(self, sender, time);
    make_ready_room(intake);
    intake_pass(intake, row, time);
  } else {
    hold(sender, &intake->pool, row_pool_add(&intake->pool, row), time);
    accept(self, sender, time);
  }
  release(self, id, sender);
  if (row_pool_overflows(&intake->pool)) make_room(self, id, sender);
}

// Silence ------------------------------------------------------------------------------------------------------------

// Senders that are due together go in the order in which they were first heard.
static void check_at(SenderClocks *self, KeyId id, int64_t time) {
  sender_at(self, id)->check_at = time;
  if (time != TIME_MAX) keys_set_deadline_ordered(&self->keys, id, time, (uint64_t)self->keys.table.ranks[id]);
}

static void drain_sender(SenderClocks *self, KeyId id, Sender *sender) {
  settle_doubts(self, id, sender, true);
  release_until(self->intake, sender, TIME_MAX);
}

static int64_t expires_at(const SenderClocks *self, const Sender *sender) {
  return self->expire == TIME_MAX ? TIME_MAX : time_add(sender->watermark.silent_since, self->expire);
}

// The listening time at which the sender's silence next releases a row, reaches a deadline in a step below, or expires
// the sender.
static int64_t next_due(const SenderClocks *self, KeyId id, const Sender *sender) {
  const Intake *intake = self->intake;
  int64_t wanted = min_i64(sender->oldest, step_line_due(intake->step, id, sender->watermark.value));
  return min_i64(watermark_reaches_at(&sender->watermark, &intake->rules, wanted), expires_at(self, sender));
}

// Called at a sender's deadline. If nothing is due yet, it only sets a later deadline, so that senders act in the order
// in which they are really due.
static void check_sender(Step *step, KeyId id, int64_t deadline) {
  SenderClocks *self = clocks_of(step);
  Sender *sender = sender_at(self, id);
  int64_t quiet_until = time_add(sender->watermark.silent_since, self->quiet_for);
  int64_t due = quiet_until > deadline ? quiet_until : next_due(self, id, sender);
  if (due > deadline) {
    check_at(self, id, due);
    return;
  }
  int64_t now = min_i64(self->silent_until, expires_at(self, sender));
  watermark_pass_silence(&sender->watermark, &self->intake->rules, now, TIME_MAX);
  release(self, id, sender);
  emit_all(self);
  if (now < expires_at(self, sender)) {
    check_at(self, id, max_i64(next_due(self, id, sender), time_add(now, 1)));
    return;
  }
  drain_sender(self, id, sender);
  emit_all(self);
  step_end_line(step, id, false);
  keys_remove(&self->keys, id);
}

static void pass_silence(SenderClocks *self, int64_t listened) {
  self->silent_until = max_i64(self->silent_until, listened);
  if (keys_due(&self->keys) > time_add(self->silent_until, 1)) return;
  emit_all(self);
  keys_expire(&self->keys, time_add(self->silent_until, 1));
}

void sender_clocks_attend(SenderClocks *self, int64_t wall) { self->wall = wall; }

void sender_clocks_hear_nothing(SenderClocks *self) {
  const Listening *listening = &self->intake->listening;
  self->now = listening->time;
  if (!listening->awaits_backlog) pass_silence(self, listening->time);
}

int64_t sender_clocks_patience(const SenderClocks *self) {
  const Listening *listening = &self->intake->listening;
  int64_t due = keys_due(&self->keys);
  if (due == TIME_MAX) return TIME_MAX;
  return max_i64(listening_wait_for(listening, due), CLOCK_TICK);
}

// Taking rows --------------------------------------------------------------------------------------------------------

static KeyId add_sender(SenderClocks *self, size_t index, const Word *row) {
  Intake *intake = self->intake;
  if (keys_are_full(&self->keys)) {
    Fault fault;
    fault_set(&fault, REASON_MAX_KEYS, "no room for a new sender: raise `max_keys` (now %zu)%s",
              self->keys.table.capacity,
              self->expire == TIME_MAX && intake->rules.guard == GUARD_CLOCK ? ", or let silent ones `expire`" : "");
    step_reject_output(intake->step, row, &fault);
    return 0;
  }
  KeyId id = keys_add(&self->keys, index, row);
  *sender_at(self, id) = (Sender){.oldest = TIME_MAX, .watermark = WATERMARK_AT_START, .check_at = TIME_MAX};
  return id;
}

// Moves the watermark by the silence before the row, judges the row, and starts to count a new silence.
static void judge_after_silence(SenderClocks *self, KeyId id, Sender *sender, Word *row) {
  const TimeRules *rules = &self->intake->rules;
  watermark_pass_silence(&sender->watermark, rules, self->silent_until, TIME_MAX);
  judge(self, id, sender, row);
  watermark_fall_silent(&sender->watermark, rules, self->now, sender->watermark.newest);
  int64_t quiet_until = time_add(self->now, self->quiet_for);
  if (quiet_until < sender->check_at) check_at(self, id, quiet_until);
}

// A recording's clock is its arrival times.
static void replay_silence(SenderClocks *self, int64_t arrival) {
  self->wall = self->now = arrival;
  pass_silence(self, arrival);
}

static inline void take_row(SenderClocks *self, size_t index, Word *row) {
  if (self->intake->is_recorded) replay_silence(self, row[0].integer);
  KeyId id = keys_find(&self->keys, index);
  if (!id && !(id = add_sender(self, index, row))) return;
  Sender *sender = sender_at(self, id);
  if (self->sequence_field) *self->intake->lost += sequence_follow(&sender->sequence, self->sequence_field, row);
  if (self->quiet_for == TIME_MAX) {
    judge(self, id, sender, row);
  } else {
    judge_after_silence(self, id, sender, row);
  }
}

// With many senders, all that is kept for one has left the cache by the time that its next row comes. The next two
// functions prefetch that state for a whole batch, so that the misses overlap. They are always inlined, as the compiler
// would drop a call that does nothing but prefetch.
static inline __attribute__((always_inline)) void prefetch_senders(const SenderClocks *self, size_t count) {
  const RowPool *pool = &self->intake->pool;
  for (size_t i = 0; i < count; i++) {
    const Sender *sender = sender_at(self, self->keys.batch[i].id);
    const Word *row = row_pool_row(pool, sender->queue.head);
    __builtin_prefetch(&sender->watermark.newest);
    __builtin_prefetch(row);
    __builtin_prefetch(row + pool->slot_words - 1);
  }
}

static inline __attribute__((always_inline)) void prefetch_lines(const Keys *below, const KeyLookup *batch,
                                                                 size_t count) {
  for (size_t i = 0; i < count; i++) {
    __builtin_prefetch(&below->lines[batch[i].id]);
    __builtin_prefetch(&below->lines[batch[i].id].is_begun);
    __builtin_prefetch(keys_line_at(below, batch[i].id));
    __builtin_prefetch((char *)keys_line_at(below, batch[i].id + 1) - 1);
  }
  for (size_t i = 0; i < count; i++) {
    KeyId key = below->lines[batch[i].id].oldest;
    __builtin_prefetch(key_table_key(&below->table, key));
    __builtin_prefetch(key_table_key(&below->table, key + 1) - 1);
    __builtin_prefetch(&below->table.links[key]);
  }
}

// The keys of the first step below that has any, by way of each step's first output; or NULL.
static const Keys *first_keys_below(const Step *step) {
  while (step->outputs && !step->outputs->to->marks && !step->outputs->to->kind->starts_time) step = step->outputs->to;
  return step->outputs && step->outputs->to->marks ? step->outputs->to->keys : NULL;
}

void sender_clocks_admit(SenderClocks *self, size_t count) {
  Intake *intake = self->intake;
  self->now = intake->is_recorded ? self->now : intake->listening.time;
  for (size_t end = intake->judged + min_size(count, intake->staged_count - intake->judged); intake->judged < end;) {
    const Word *rows[BATCH_ROWS];
    size_t batch = min_size(end - intake->judged, intake->step->batch_limit);
    for (size_t i = 0; i < batch; i++) rows[i] = intake_staged_row(intake, intake->judged + i);
    keys_prepare(&self->keys, rows, batch);
    bool is_crowded = key_table_outgrows_cache(&self->keys.table);
    if (is_crowded) prefetch_senders(self, batch);
    const Keys *below = is_crowded ? first_keys_below(intake->step) : NULL;
    if (below) prefetch_lines(below, self->keys.batch, batch);
    for (size_t i = 0; i < batch; i++) take_row(self, i, (Word *)rows[i]);
    intake->judged += batch;
    emit_all(self);
  }
}

void sender_clocks_advance(SenderClocks *self, int64_t time) {
  for (KeyId id = 0; (id = key_table_newer(&self->keys.table, id));) {
    keys_will_change(&self->keys, id);
    watermark_raise(&sender_at(self, id)->watermark, time, CAUSE_HOST);
    release(self, id, sender_at(self, id));
    emit_all(self);
  }
}

void sender_clocks_drain(SenderClocks *self) {
  for (KeyId id = 0; (id = key_table_newer(&self->keys.table, id));) {
    keys_will_change(&self->keys, id);
    drain_sender(self, id, sender_at(self, id));
  }
  emit_all(self);
}

// Saving -------------------------------------------------------------------------------------------------------------

static void persist_list(SenderClocks *self, RowList *list, Archive *archive) {
  RowPool *pool = &self->intake->pool;
  size_t count = 0;
  for (Slot slot = list->head; slot; slot = row_list_next(pool, slot)) count++;
  count = archive_count(archive, count, UINT32_MAX);
  if (!archive->loading) row_list_save(list, pool, self->scratch, archive);
  for (Slot slot = 0; archive->loading && count-- && (slot = row_pool_load(pool, self->scratch, archive));) {
    row_list_append(list, pool, slot);
  }
}

// The deadline is set anew, as an edit may have changed `idle`, `expire` or the steps below.
static void persist_sender(Step *step, KeyId id, Archive *archive) {
  SenderClocks *self = clocks_of(step);
  Sender *sender = sender_at(self, id);
  RowPool *pool = &self->intake->pool;
  archive_i64(archive, &sender->watermark.value);
  archive_i64(archive, &sender->watermark.newest);
  watermark_persist_silence(&sender->watermark, archive);
  archive_i64(archive, &sender->accepted_at);
  sequence_persist(&sender->sequence, archive);
  persist_list(self, &sender->queue, archive);
  persist_list(self, &sender->doubted, archive);
  row_tree_persist(&sender->stragglers, pool, self->scratch, archive);
  if (!archive->loading) return;
  sender->oldest = min_i64(sender->queue.head ? row_pool_time(pool, sender->queue.head) : TIME_MAX,
                           row_tree_oldest(&sender->stragglers));
  keys_clear_deadline(&self->keys, id);
  sender->check_at = TIME_MAX;
  if (self->quiet_for == TIME_MAX) {
    sender->watermark.silent_since = TIME_MAX;
    return;
  }
  if (sender->watermark.silent_since == TIME_MAX) {
    watermark_fall_silent(&sender->watermark, &self->intake->rules, self->now, sender->watermark.newest);
  }
  check_at(self, id, time_add(sender->watermark.silent_since, self->quiet_for));
}

void sender_clocks_persist(SenderClocks *self, Archive *archive) {
  archive_i64(archive, &self->now);
  archive_i64(archive, &self->silent_until);
  keys_persist(&self->keys, archive, persist_sender);
}

static int64_t newest_of(const Step *step, LineId line) {
  const Watermark *watermark = &sender_at(clocks_of(step), line)->watermark;
  return max_i64(watermark->newest, watermark->value);
}

SenderClocks *sender_clocks_create(Intake *intake, Arena *arena) {
  Step *step = intake->step;
  SenderClocks *self = ARENA_NEW(arena, SenderClocks);
  self->senders = (Senders){.keys = &self->keys, .newest = newest_of};
  self->intake = intake;
  self->sequence_field = schema_find(step->schema, plan_text(step->plan, "sequence"));
  self->expire = plan_int(step->plan, "expire", TIME_MAX);
  self->quiet_for = min_i64(self->expire, intake->rules.idle);
  self->wall = TIME_MAX;
  self->silent_until = TIME_MIN;
  self->scratch = ARENA_ARRAY(arena, Word, step->schema->words);
  keys_init_as(&self->keys, step, arena,
               &(KeysSetup){.schema = step->schema,
                            .by = plan_get(step->plan, "clock_by"),
                            .capacity = plan_size(step->plan, "max_keys"),
                            .payload_bytes = sizeof(Sender),
                            .gauge = "senders"});
  if (self->quiet_for != TIME_MAX) keys_use_deadlines(&self->keys, arena, check_sender);
  step->senders = &self->senders;
  return self;
}
