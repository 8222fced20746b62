#include "input/source.h"

#include "codec/write/json_text.h"
#include "output/rejects.h"

enum { REFUSED_BYTES = 256 };  // what a reject shows of a message that could not be framed

// Counts and stages the rows that the decoder has written since the last call.
static void stage_decoded(Source *source) {
  size_t count = source->staged.count - source->sorter.intake.staged_count, words = source->step.schema->words;
  Word *rows = sorter_next_row(&source->sorter);
  int64_t arrival = source->arrival;
  for (size_t i = 0; i < count; i++) rows[i * words].integer = arrival;
  for (size_t i = 0; source->sequence_field && i < count; i++) {
    *source->lost += sequence_follow(&source->sequence, source->sequence_field, rows + i * words);
  }
  *source->received += count;
  sorter_stage(&source->sorter, count);
}

// A record that gave no row has still arrived, so its number is not lost.
static void skip_number(Source *source) { source->sequence.next = time_add(source->sequence.next, 1); }

static void count_reject(Source *source, const Fault *fault, Bytes record) {
  ++*source->received;
  rejects_add(context_of(&source->step)->rejects, &source->step, fault, record);
}

static void pass_record(void *context) {
  Source *source = context;
  if (source->is_repeating) return;
  stage_decoded(source);
  skip_number(source);
}

// A bad record is one of the `max_records` too, so the decoder is left room for one row less.
static void reject_record(void *context, const Fault *fault, Bytes record) {
  Source *source = context;
  if (source->staged.capacity > source->staged.count) source->staged.capacity--;
  if (source->repeats) {
    source->repeats--;
    return;
  }
  if (!source->staged.is_in_unnested) pass_record(source);
  count_reject(source, fault, record);
}

void source_begin_decoding(Source *source, size_t max_records, int64_t arrival) {
  source->is_repeating = source->repeats;
  if (source->is_repeating && source->repeats < max_records) max_records = (size_t)source->repeats;
  source->staged.count = source->sorter.intake.staged_count;
  source->staged.capacity = source->staged.count + min_size(max_records, source_room(source));
  source->arrival = arrival;
}

void source_end_decoding(Source *source, DecodeResult result) {
  size_t count = source->staged.count - source->sorter.intake.staged_count;
  if (source->is_repeating) {
    source->repeats = result == DECODE_FULL && source->repeats > count ? source->repeats - count : 0;
  } else {
    stage_decoded(source);
  }
  source->is_repeating = false;
}

void source_refuse(Source *source, const Fault *fault, Bytes payload) {
  char text[REFUSED_BYTES * JSON_TEXT_GROWTH + 8];
  Buffer record = {.data = text, .capacity = sizeof text};
  if (payload.data) json_write_text(&record, (Bytes){payload.data, min_size(payload.size, REFUSED_BYTES)});
  skip_number(source);
  count_reject(source, fault, payload.data ? buffer_bytes(&record) : bytes_of("null"));
}

static void init(Step *step, const StepSetup *setup) {
  Source *source = (Source *)step;
  const Plan *plan = setup->plan;
  if (plan_flag(plan, "keeps_order")) step->schema = schema_with_order(setup->arena, step->schema);
  Field *time_field = (Field *)schema_find(step->schema, plan_text(plan, "time"));
  if (time_field) time_field->is_event_time = true;
  source->channel_index = plan_size(plan, "channel") - 1;
  if (!plan_has(plan, "clock_by")) source->sequence_field = schema_find(step->schema, plan_text(plan, "sequence"));
  source->is_live = plan_flag(plan, "is_live");
  source->is_recorded = plan_flag(plan, "is_recorded");
  source->is_finite = plan_flag(plan, "is_finite");
  source->received = step_counter(step, "received");
  source->lost = step_counter(step, "lost");
  source->unclaimed = step_counter(step, "unclaimed");
  Timing otherwise = plan_flag(plan, "has_arrival_time") ? TIMING_ARRIVAL : TIMING_NONE;
  sorter_init(&source->sorter, step, setup->arena, time_field ? TIMING_EVENT : otherwise);
  source->sorter.intake.lost = source->lost;
  source->staged =
      (Decoded){.rows = source->sorter.intake.staged, .reject = reject_record, .context = source, .pass = pass_record};
}

bool source_connect(Source *source, const StepSetup *setup, bool is_stream, Fault *fault) {
  const Context *context = context_of(&source->step);
  source->decoder = decoder_create(&(DecoderSetup){.arena = setup->arena,
                                                   .plan = plan_get(setup->plan, "decoder"),
                                                   .schema = source->step.schema,
                                                   .functions = setup->functions,
                                                   .console = context->host.console,
                                                   .source_name = source->step.name,
                                                   .is_stream = is_stream,
                                                   .is_live = source->is_live,
                                                   .message_limit = context->message_limit,
                                                   .depth_limit = context->depth_limit},
                                   fault);
  return source->decoder;
}

static void persist(Step *step, Archive *archive) {
  Source *source = (Source *)step;
  bool is_closing = source->phase == SOURCE_CLOSING;
  archive_bool(archive, &is_closing);
  if (is_closing) source->phase = SOURCE_CLOSING;
  sorter_persist_watermark(&source->sorter, archive);
  sequence_persist(&source->sequence, archive);
  sorter_persist_rows(&source->sorter, archive);
}

static void close_source(Step *step) { sorter_close(&((Source *)step)->sorter); }

const StepKind source_step = {
    .name = "source", .bytes = sizeof(Source), .init = init, .persist = persist, .close = close_source};
