#include "input/source.h"

#include "codec/write/json_text.h"
#include "output/rejects.h"
#include "row/time_text.h"

enum {
  STAGED_BYTES = 64 * 1024,  // wide rows are staged in shorter batches
  REFUSED_BYTES = 256,       // what a reject shows of a message that could not be framed
};

static void stamp(Source *source);

// The record gave no row, but it arrived, so its number is not lost.
static void pass_record(void *context) {
  Source *source = context;
  if (source->is_repeating) return;
  stamp(source);
  source->next_sequence = time_add(source->next_sequence, 1);
}

static void refuse(Source *source, const Fault *fault, Bytes record) {
  if (!source->staged.is_in_unnested) pass_record(source);
  ++*source->received;
  rejects_add(context_of(&source->step)->rejects, &source->step, fault, record);
}

// A bad record is one of the `max_records` too, so the decoder is left room for one row less.
static void reject_record(void *context, const Fault *fault, Bytes record) {
  Source *source = context;
  if (source->staged.capacity > source->staged.count) source->staged.capacity--;
  if (source->repeats) {
    source->repeats--;
  } else {
    refuse(source, fault, record);
  }
}

static void init(Step *step, const StepSetup *setup) {
  Source *source = (Source *)step;
  const Plan *plan = setup->plan;
  size_t row_bytes = step->schema->words * sizeof(Word);
  size_t capacity = min_size(BATCH_ROWS, max_size(STAGED_BYTES / row_bytes, (size_t)2 * NEIGHBOURS));
  source->channel_index = plan_size(plan, "channel") - 1;
  source->time_field = schema_find(step->schema, plan_text(plan, "time"));
  if (source->time_field) ((Field *)source->time_field)->is_event_time = true;
  source->sequence_field = schema_find(step->schema, plan_text(plan, "sequence"));
  source->is_live = plan_flag(plan, "is_live");
  source->is_recorded = plan_flag(plan, "is_recorded");
  source->is_finite = plan_flag(plan, "is_finite");
  source->is_awaited = plan_flag(plan, "is_awaited");
  source->timing = plan_flag(plan, "has_arrival_time") ? TIMING_ARRIVAL : TIMING_NONE;
  if (source->time_field) source->timing = TIMING_EVENT;
  watermark_init(&source->watermark, plan, source->time_field);
  reorder_init(&source->reorder, setup->arena, step->schema, source->time_field, plan_size(plan, "buffer"));
  source->staged = (Decoded){.capacity = capacity, .reject = reject_record, .context = source, .pass = pass_record};
  source->capacity = capacity;
  source->staged.rows = arena_take(setup->arena, capacity, row_bytes);
  source->restored = arena_take(setup->arena, capacity, row_bytes);
  source->received = step_counter(step, "received");
  source->lost = step_counter(step, "lost");
  source->unclaimed = step_counter(step, "unclaimed");
  step_gauge(step, "buffer", &source->reorder.count, source->reorder.capacity);
}

bool source_connect(Source *source, const StepSetup *setup, bool is_file, Fault *fault) {
  const Context *context = context_of(&source->step);
  source->decoder = decoder_create(&(DecoderSetup){.arena = setup->arena,
                                                   .plan = plan_get(setup->plan, "decoder"),
                                                   .schema = source->step.schema,
                                                   .functions = setup->functions,
                                                   .console = context->host.console,
                                                   .source_name = source->step.name,
                                                   .is_file = is_file,
                                                   .message_limit = context->message_limit,
                                                   .depth_limit = context->depth_limit},
                                   fault);
  return source->decoder;
}

// A number below the one expected is a sender that has restarted, or another row of the same message.
void source_follow_sequence(Source *source, const Word *row) {
  if (field_is_missing(source->sequence_field, row)) return;
  int64_t number = row[source->sequence_field->at].integer;
  if (source->knows_sequence && number > source->next_sequence) {
    *source->lost += (uint64_t)number - (uint64_t)source->next_sequence;
  }
  source->next_sequence = time_add(number, 1);
  source->knows_sequence = true;
}

static void stamp(Source *source) {
  size_t count = source->staged.count - source->stamped, words = source->step.schema->words;
  Word *rows = source_staged_row(source, source->stamped);
  int64_t arrival = source->arrival;
  for (size_t i = 0; i < count; i++) rows[i * words].integer = arrival;
  for (size_t i = 0; source->sequence_field && i < count; i++) source_follow_sequence(source, rows + i * words);
  *source->received += count;
  source->stamped += count;
}

void source_begin_decoding(Source *source, size_t max_records, int64_t arrival) {
  source->is_repeating = source->repeats;
  if (source->is_repeating && source->repeats < max_records) max_records = (size_t)source->repeats;
  source->staged.capacity = source->staged.count + min_size(max_records, source_room(source));
  source->arrival = arrival;
}

// These rows were taken before the state was saved.
static void drop_repeated_rows(Source *source, DecodeResult result) {
  size_t repeated = source->staged.count - source->stamped;
  source->repeats = result == DECODE_FULL && source->repeats > repeated ? source->repeats - repeated : 0;
  source->staged.count = source->stamped;
  source->is_repeating = false;
}

void source_end_decoding(Source *source, DecodeResult result) {
  source->staged.capacity = source->capacity;
  if (source->is_repeating) drop_repeated_rows(source, result);
  stamp(source);
  if (source->is_live) source->watermark.silent_since = TIME_MAX;
}

DecodeResult source_decode(Source *source, Input *input, size_t max_records, int64_t arrival, Fault *fault) {
  source_begin_decoding(source, max_records, arrival);
  DecodeResult result = source->decoder->decode(source->decoder, input, &source->staged, fault);
  source_end_decoding(source, result);
  return result;
}

void source_refuse(Source *source, const Fault *fault, Bytes payload) {
  char text[REFUSED_BYTES * JSON_TEXT_GROWTH + 8];
  Buffer record = {.data = text, .capacity = sizeof text};
  if (payload.data) json_write_text(&record, (Bytes){payload.data, min_size(payload.size, REFUSED_BYTES)});
  refuse(source, fault, payload.data ? buffer_bytes(&record) : bytes_of("null"));
}

// Judging rows by their times -----------------------------------------------------------------------------------------

typedef enum Verdict { VERDICT_ACCEPT, VERDICT_REJECT, VERDICT_WAIT } Verdict;

static int64_t staged_time(const Source *source, size_t index) {
  return source_staged_row(source, index)[source->time_field->at].integer;
}

static bool has_ready_room(const Source *source) { return source->ready_count < source->staged.capacity; }

// Seconds that are read as a finer unit land in the first weeks of 1970, yet are too large to be a count from zero.
static void mention_1970(const Source *source, int64_t time) {
  const Field *field = source->time_field;
  if (field->type != TYPE_TIME || time > 365 * (86400 * SECOND) || time / field->unit < 300000000) return;
  console_say(source->step.host->console, "%s: the times are in 1970 (the first is %s); is `%s` in a coarser unit?",
              source->step.name, time_text(time).text, field->name);
}

static void mention_backwards(Source *source) {
  size_t count = source->staged.count;
  if (source->notices.backwards || source->is_live || source->is_recorded || count < 3) return;
  for (size_t i = 1; i < count; i++) {
    if (staged_time(source, i) > staged_time(source, i - 1)) return;
  }
  if (staged_time(source, count - 1) == staged_time(source, 0)) return;
  source->notices.backwards = true;
  console_say(source->step.host->console,
              "%s: the file runs backwards, newest row first; sort it by `%s`, or make `lateness` as long as the time "
              "that it covers and `buffer` as large as its number of rows",
              source->step.name, source->time_field->name);
}

static Verdict judge_by_neighbours(const Source *source, int64_t time, Fault *fault) {
  size_t count = min_size(source->staged.count - source->admitted - 1, NEIGHBOURS);
  if (count < NEIGHBOURS && source->phase == SOURCE_READING && !source->is_impatient) return VERDICT_WAIT;
  int64_t next[NEIGHBOURS];
  for (size_t i = 0; i < count; i++) next[i] = staged_time(source, source->admitted + 1 + i);
  return watermark_check_neighbours(&source->watermark, time, next, count, fault) ? VERDICT_ACCEPT : VERDICT_REJECT;
}

// For the few rows whose time is not plainly good.
static Verdict judge(Source *source, int64_t time, int64_t wall) {
  const Watermark *watermark = &source->watermark;
  Fault fault;
  Verdict verdict = VERDICT_REJECT;
  if (watermark_check_late(watermark, time, &fault)) {
    if (watermark->guard == GUARD_NEIGHBOURS) {
      verdict = judge_by_neighbours(source, time, &fault);
    } else if (watermark_check_clock(watermark, time, wall, source->reorder.count >= source->reorder.capacity,
                                     &fault)) {
      verdict = VERDICT_ACCEPT;
    }
  }
  if (verdict == VERDICT_REJECT) {
    mention_backwards(source);
    step_reject_output(&source->step, source_staged_row(source, source->admitted), &fault);
  }
  return verdict;
}

// Returns whether the ready list still has room.
static bool release_held(Source *source) {
  Reorder *reorder = &source->reorder;
  Watermark *watermark = &source->watermark;
  while (reorder->count && has_ready_room(source)) {
    int64_t oldest = reorder->oldest;
    if (oldest > watermark->value) {
      if (reorder->count <= reorder->capacity && source->phase != SOURCE_CLOSING) break;
      watermark->value = oldest;
    }
    source->ready[source->ready_count++] = reorder_take(reorder);
  }
  return has_ready_room(source);
}

// A recording's clock is its arrival times: until this row came, the feed was silent.
static bool replay_silence(Source *source, int64_t arrival) {
  watermark_hear_nothing(&source->watermark, moment_recorded(arrival));
  return release_held(source);
}

static void accept(Source *source, Word *row, int64_t time, int64_t wall) {
  Watermark *watermark = &source->watermark;
  if (watermark->newest == TIME_MIN) mention_1970(source, time);
  watermark_accept(watermark, time, wall);
  row[0].integer = time;
  if (source->reorder.count == 0 && time <= watermark->value) {
    source->ready[source->ready_count++] = row;
  } else {
    reorder_put(&source->reorder, row);
  }
}

// With no lateness and nothing held, a row that is in order goes straight on. Such runs are taken in one sweep.
static void pass_rows_in_order(Source *source) {
  Watermark *watermark = &source->watermark;
  size_t words = source->step.schema->words, time_at = source->time_field->at, passed = 0;
  size_t most = min_size(source->staged.count - source->admitted, source->staged.capacity - source->ready_count);
  Word *row = source_staged_row(source, source->admitted);
  const Word **ready = source->ready + source->ready_count;
  for (int64_t reached = watermark->value, latest = TIME_MIN; passed < most; passed++, row += words) {
    int64_t time = row[time_at].integer;
    if (time < reached) break;
    if (time > latest) {
      if (passed) watermark->newest = reached;
      latest = min_i64(watermark->ceiling, watermark_plausible(watermark, row[0].integer));
      if (time > latest) break;
    }
    row[0].integer = reached = time;
    ready[passed] = row;
  }
  if (passed) watermark->value = watermark->newest = row_time(ready[passed - 1]);
  source->admitted += passed;
  source->ready_count += passed;
}

static void admit_by_event_time(Source *source) {
  Watermark *watermark = &source->watermark;
  bool may_sweep = watermark->lateness == 0 && !source->is_recorded;
  while (release_held(source) && source_has_staged(source)) {
    if (may_sweep && source->reorder.count == 0 && watermark->newest != TIME_MIN) pass_rows_in_order(source);
    if (!source_has_staged(source) || !has_ready_room(source)) return;
    Word *row = source_staged_row(source, source->admitted);
    int64_t wall = row[0].integer, time = row[source->time_field->at].integer;
    if (source->is_recorded && !replay_silence(source, wall)) return;
    bool is_plain = time >= watermark->value && time <= watermark_plausible(watermark, wall);
    Verdict verdict = is_plain ? VERDICT_ACCEPT : judge(source, time, wall);
    if (verdict == VERDICT_WAIT) return;
    if (verdict == VERDICT_ACCEPT) accept(source, row, time, wall);
    source->admitted++;
    if (source->is_recorded) {
      watermark->silent_since = wall;
      watermark->idle_start = watermark->value;
    }
  }
}

// Arrival times are in order by construction, and without time every row is at 0.
static void admit_in_order(Source *source) {
  Watermark *watermark = &source->watermark;
  for (; source_has_staged(source); source->admitted++) {
    Word *row = source_staged_row(source, source->admitted);
    int64_t time = source->timing == TIMING_NONE ? 0 : time_floor(row[0].integer, MILLISECOND, 0);
    row[0].integer = watermark->newest = watermark->value = max_i64(time, watermark->value);
    source->ready[source->ready_count++] = row;
  }
}

// Fills the empty ready list. Stops when that is full, or at a row that cannot be judged before more have been read.
static void admit_rows(Source *source) {
  if (source->timing == TIMING_EVENT) {
    admit_by_event_time(source);
  } else {
    admit_in_order(source);
  }
}

static void drop_admitted(Source *source) {
  size_t left = source->staged.count - source->admitted;
  memmove(source->staged.rows, source_staged_row(source, source->admitted),
          left * source->step.schema->words * sizeof(Word));
  source->staged.count = source->stamped = left;
  source->admitted = 0;
}

// Frees what the emitted rows took.
static void tidy(Source *source) {
  source->ready_at = source->ready_count = 0;
  reorder_recycle(&source->reorder);
  if (source->admitted) drop_admitted(source);
}

bool source_release(Source *source) {
  if (source_has_ready(source)) return false;
  admit_rows(source);
  bool has_moved = source->admitted || source->ready_count;
  if (!source->ready_count) tidy(source);
  return has_moved;
}

void source_hear_nothing(Source *source, Moment now) {
  if (source_has_staged(source)) return;
  if (source->timing == TIMING_EVENT) watermark_hear_nothing(&source->watermark, now);
  if (source->timing == TIMING_ARRIVAL) {
    source->watermark.value = max_i64(source->watermark.value, time_floor(now.arrival, MILLISECOND, 0));
  }
}

int64_t source_next_time(const Source *source) {
  if (source_has_ready(source)) return row_time(source->ready[source->ready_at]);
  return min_i64(source->watermark.value, source->reorder.oldest);
}

void source_emit(Source *source, size_t count) {
  count = min_size(count, source->ready_count - source->ready_at);
  step_forward(&source->step, source->ready + source->ready_at, count);
  source->ready_at += count;
  if (!source_has_ready(source)) tidy(source);
}

static void persist_rows(Source *source, Archive *archive) {
  const Schema *schema = source->step.schema;
  size_t ready = archive_count(archive, source->ready_count - source->ready_at, source->staged.capacity);
  for (size_t i = 0; i < ready; i++) {
    if (archive->loading) source->ready[source->ready_count++] = source->restored + i * schema->words;
    row_persist(schema, (Word *)source->ready[source->ready_at + i], archive);
  }
  size_t staged = archive_count(archive, source->staged.count - source->admitted, source->staged.capacity);
  for (size_t i = 0; i < staged; i++) row_persist(schema, source_staged_row(source, source->admitted + i), archive);
  if (archive->loading) source->staged.count = source->stamped = staged;
}

static void persist(Step *step, Archive *archive) {
  Source *source = (Source *)step;
  bool is_closing = source->phase == SOURCE_CLOSING;
  archive_bool(archive, &is_closing);
  if (is_closing) source->phase = SOURCE_CLOSING;
  archive_i64(archive, &source->watermark.value);
  archive_i64(archive, &source->watermark.newest);
  archive_i64(archive, &source->next_sequence);
  archive_bool(archive, &source->knows_sequence);
  reorder_persist(&source->reorder, source->restored, archive);
  persist_rows(source, archive);
}

const StepKind source_step = {.name = "source", .bytes = sizeof(Source), .init = init, .persist = persist};
