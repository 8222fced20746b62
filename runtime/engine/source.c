#include "engine/source.h"

#include "codec/write/json_text.h"
#include "engine/admit.h"
#include "engine/rejects.h"

enum {
  STAGED_BYTES = 64 * 1024,  // wide rows are staged in shorter batches
  REFUSED_BYTES = 256,       // what a reject shows of a message that could not be framed
};

static void stamp(Source *source);

// The record gave no row, but it arrived, so its number is not lost.
static void pass_record(void *context) {
  Source *source = context;
  if (source->repeats) return;
  stamp(source);
  source->next_sequence = time_add(source->next_sequence, 1);
}

static void refuse(Source *source, const Fault *fault, Bytes record) {
  if (!source->staged.is_in_unnested) pass_record(source);
  ++*source->received;
  rejects_add(context_of(&source->step)->rejects, &source->step, fault, record);
}

static void reject_record(void *context, const Fault *fault, Bytes record) {
  Source *source = context;
  // Where records are being counted off, a bad one counts toward the `max_records` of this call.
  bool is_counting = source->repeats || context_of(&source->step)->around->messages_left != UINT64_MAX;
  if (is_counting && source_room(source)) source->staged.capacity--;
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

DecodeResult source_decode(Source *source, Input *input, size_t max_records, int64_t arrival, Fault *fault) {
  size_t capacity = source->staged.capacity, before = source->staged.count;
  bool is_repeating = source->repeats;
  if (is_repeating && source->repeats < max_records) max_records = (size_t)source->repeats;
  source->staged.capacity = source->staged.count + min_size(max_records, source_room(source));
  source->arrival = arrival;
  DecodeResult result = source->decoder->decode(source->decoder, input, &source->staged, fault);
  source->staged.capacity = capacity;
  if (is_repeating) {
    size_t repeated = source->staged.count - before;
    source->repeats = result == DECODE_FULL && source->repeats > repeated ? source->repeats - repeated : 0;
    source->staged.count = before;
  }
  stamp(source);
  if (source->is_live) source->watermark.silent_since = TIME_MAX;
  return result;
}

void source_refuse(Source *source, const Fault *fault, Bytes payload) {
  char text[REFUSED_BYTES * JSON_TEXT_GROWTH + 8];
  Buffer record = {.data = text, .capacity = sizeof text};
  if (payload.data) json_write_text(&record, (Bytes){payload.data, min_size(payload.size, REFUSED_BYTES)});
  refuse(source, fault, payload.data ? buffer_bytes(&record) : bytes_of("null"));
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
