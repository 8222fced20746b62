#include "output/sink.h"

#include <inttypes.h>

#include "output/rejects.h"

enum { FILE_RUN_BYTES = 16 * 1024, TOPIC_BYTES = 1024 };

static void init(Step *step, const StepSetup *setup) {
  Sink *sink = (Sink *)step;
  const Plan *batch = plan_get(setup->plan, "batch");
  sink->batch_rows = (size_t)plan_int(batch, "rows", 1);
  sink->batch_wait = context_of(step)->around->clock.is_manual ? TIME_MAX : plan_int(batch, "wait", TIME_MAX);
  sink->due_at = TIME_MAX;
  sink->may_wait = !plan_text_is(setup->plan, "when_full", "reject");
  sink->topic_function = functions_get(setup->functions, setup->plan, "topic_fn");
  sink->topic = arena_buffer(setup->arena, TOPIC_BYTES);
  sink->has_topic = sink->topic_function || plan_flag(setup->plan, "has_topic");
  buffer_append(&sink->topic, plan_get(setup->plan, "topic")->text);
  sink->written = step_counter(step, "written");
  sink->unheard = step_counter(step, "unheard");
  if (plan_flag(setup->plan, "may_overrun")) sink->overrun = step_counter(step, "overrun");
}

void sink_connect(Sink *sink, const StepSetup *setup, Channel *channel) {
  sink->channel = channel;
  if (!channel || !plan_has(setup->plan, "encoder")) return;
  Encoder *encoder = encoder_create(&(EncoderSetup){.arena = setup->arena,
                                                    .plan = plan_get(setup->plan, "encoder"),
                                                    .schema = sink->step.inputs[0].schema,
                                                    .functions = setup->functions,
                                                    .is_stream = channel->is_stream,
                                                    .is_batched = plan_has(setup->plan, "batch"),
                                                    .message_limit = channel->context->message_limit});
  // A batch is sent early rather than grow much past the size that a reader like weir would take.
  uint64_t others = (uint64_t)(sink->batch_rows - 1) * encoder->max_record_bytes;
  if (others > channel->context->message_limit) others = channel->context->message_limit;
  if (channel->is_file) others = FILE_RUN_BYTES;
  const Schema *schema = sink->step.inputs[0].schema;
  if (schema && sink->batch_rows > 1)
    sink->pending = arena_take(setup->arena, sink->batch_rows, schema->words * sizeof(Word));
  sink->encoder = encoder;
  sink->encoded = arena_buffer(setup->arena, others + encoder->max_record_bytes + encoder->max_frame_bytes);
}

static bool has_room(const Sink *sink) {
  return sink->encoded.capacity - sink->encoded.size >=
         sink->encoder->max_record_bytes + sink->encoder->max_frame_bytes;
}

static void write_encoded(Sink *sink) {
  channel_write(sink->channel, buffer_bytes(&sink->encoded));
  buffer_truncate(&sink->encoded, 0);
}

void sink_begin(Sink *sink) {
  if (!sink->encoder || !sink->channel->is_stream) return;
  sink->encoder->begin(sink->encoder, &sink->encoded);
  channel_set_header(sink->channel, buffer_bytes(&sink->encoded), !sink->is_resumed);
  buffer_truncate(&sink->encoded, 0);
}

static bool takes_records(const Sink *sink) { return sink->channel->outlet->send_record; }

// Hands over the one record that has just been encoded.
static bool write_record(Sink *sink, int64_t time, Fault *fault) {
  bool is_taken = channel_write_record(sink->channel, time, buffer_bytes(&sink->encoded), fault);
  buffer_truncate(&sink->encoded, 0);
  return is_taken;
}

static void write_rows(Sink *sink, const Word *const *rows, size_t count) {
  bool is_by_record = takes_records(sink);
  Fault fault;
  for (size_t i = 0; i < count; i++) {
    if (!has_room(sink)) write_encoded(sink);
    if (sink->encoder->row(sink->encoder, rows[i], &sink->encoded, &fault) &&
        (!is_by_record || write_record(sink, row_time(rows[i]), &fault))) {
      ++*sink->written;
    } else {
      step_reject(&sink->step, 0, rows[i], &fault);
    }
  }
  write_encoded(sink);
}

// `rows` are those in the message, back to back; NULL for the values of a `weir.output`.
static bool send_message(Sink *sink, Bytes payload, const Word *rows, size_t count) {
  Bytes topic = sink->has_topic ? buffer_bytes(&sink->topic) : (Bytes){0};
  Fault fault;
  Delivery delivery = channel_send(sink->channel, sink->step.name, topic, payload, sink->may_wait, &fault);
  if (delivery == DELIVERY_UNHEARD) *sink->unheard += count;
  if (delivery == DELIVERY_OVERRUN) ++*sink->overrun;
  if (delivery_is_taken(delivery)) {
    *sink->written += count;
    sent_rows_add(&sink->channel->sent_rows, count);
    return true;
  }
  fault.reason = REASON_UNDELIVERED;
  for (size_t i = 0; i < count; i++) {
    if (rows) {
      step_reject(&sink->step, 0, rows + i * sink->step.inputs[0].schema->words, &fault);
    } else {
      rejects_add_value(sink->channel->context->rejects, &sink->step, &fault, count == 1 ? sink->value : (Bytes){0});
    }
  }
  return false;
}

// Without a batch, `row` is the message's only one.
static bool send_pending(Sink *sink, const Word *row) {
  size_t count = sink->pending_rows;
  sink->pending_rows = 0;
  sink->due_at = TIME_MAX;
  Bytes payload =
      sink->channel->is_stream ? buffer_bytes(&sink->encoded) : sink->encoder->end(sink->encoder, &sink->encoded);
  return send_message(sink, payload, sink->pending ? sink->pending : row, count);
}

void sink_flush(Sink *sink) {
  if (sink->pending_rows) send_pending(sink, NULL);
}

// A batch holds rows of one topic.
static bool set_topic(Sink *sink, Bytes topic, Fault *fault) {
  if (topic.size > TOPIC_BYTES) return fault_set(fault, REASON_RANGE, "a topic is at most %d bytes", TOPIC_BYTES);
  if (bytes_equal(topic, buffer_bytes(&sink->topic))) return true;
  char copy[TOPIC_BYTES];  // flushing may call other functions, which ends the life of `topic`
  Buffer kept = {.data = copy, .capacity = sizeof copy};
  buffer_append(&kept, topic);
  sink_flush(sink);
  buffer_truncate(&sink->topic, 0);
  buffer_append(&sink->topic, buffer_bytes(&kept));
  return true;
}

static bool choose_topic(Sink *sink, const Word *row, Fault *fault) {
  Value topic;
  Argument argument = {ARGUMENT_ROW, .row = row};
  if (!sink->topic_function->call(sink->topic_function, &argument, 1, &topic, fault)) return false;
  char digits[24];
  Buffer number = {.data = digits, .capacity = sizeof digits};
  if (topic.kind == VALUE_TEXT) return set_topic(sink, topic.text, fault);
  if (topic.kind != VALUE_INTEGER) return fault_set(fault, REASON_TYPE, "a topic or key must be text or an integer");
  buffer_print(&number, "%" PRId64, topic.integer);
  return set_topic(sink, buffer_bytes(&number), fault);
}

static void open_message(Sink *sink) {
  if (sink->pending_rows) return;
  buffer_truncate(&sink->encoded, 0);
  if (!sink->channel->is_stream) sink->encoder->begin(sink->encoder, &sink->encoded);
}

static bool count_record(Sink *sink, const Word *row) {
  if (++sink->pending_rows == sink->batch_rows || !has_room(sink)) return send_pending(sink, row);
  if (sink->pending_rows == 1) sink->due_at = time_add(sink->channel->context->now.steady, sink->batch_wait);
  return true;
}

static bool send_row(Sink *sink, const Word *row, Fault *fault) {
  if (sink->topic_function && !choose_topic(sink, row, fault)) return false;
  open_message(sink);
  if (!sink->encoder->row(sink->encoder, row, &sink->encoded, fault)) return false;
  size_t words = sink->step.inputs[0].schema->words;
  if (sink->pending) words_copy(sink->pending + sink->pending_rows * words, row, words);
  count_record(sink, row);
  return true;
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Sink *sink = (Sink *)step;
  Fault fault;
  if (!sink->channel) {
    *sink->written += count;
  } else if (sink->channel->is_file) {
    write_rows(sink, rows, count);
  } else {
    for (size_t i = 0; i < count; i++) {
      if (!send_row(sink, rows[i], &fault)) step_reject(step, port, rows[i], &fault);
    }
  }
}

static bool write_value(Sink *sink, Bytes value, Fault *fault) {
  if (sink->channel && sink->encoder) {
    buffer_truncate(&sink->encoded, 0);
    if (!sink->encoder->value(sink->encoder, value, &sink->encoded, fault)) return false;
    value = buffer_bytes(&sink->encoded);
  }
  if (sink->channel && takes_records(sink)) {
    if (!channel_write_record(sink->channel, sink->channel->context->now.arrival, value, fault)) return false;
  } else if (sink->channel) {
    channel_write(sink->channel, value);
  }
  ++*sink->written;
  return true;
}

static bool send_value(Sink *sink, Bytes topic, Bytes value) {
  Fault fault;
  if (!sink->channel || sink->channel->is_file) {
    if (write_value(sink, value, &fault)) return true;
  } else if (set_topic(sink, topic, &fault)) {
    sink->value = sink->encoder ? value : (Bytes){0};
    if (!sink->encoder) return send_message(sink, value, NULL, 1);
    open_message(sink);
    if (sink->encoder->value(sink->encoder, value, &sink->encoded, &fault)) return count_record(sink, NULL);
  }
  rejects_add_value(context_of(&sink->step)->rejects, &sink->step, &fault, sink->encoder ? value : (Bytes){0});
  return false;
}

bool sink_send(Sink *sink, Bytes topic, Bytes value) {
  sink->step.rows_in++;
  bool is_sent = send_value(sink, topic, value);
  sink->value = (Bytes){0};
  return is_sent;
}

void sink_count_undelivered(Sink *sink, uint64_t rows) {
  Fault fault;
  fault_set(&fault, REASON_UNDELIVERED, "it was still queued for %s when that was closed; a `spool` would keep it",
            channel_text(sink->channel));
  for (uint64_t i = 0; i < rows; i++) {
    sink_count_refused(sink, (Bytes){0}, &fault);
  }
}

void sink_count_refused(Sink *sink, Bytes payload, const Fault *fault) {
  if (*sink->written) --*sink->written;
  rejects_add_message(sink->channel->context->rejects, &sink->step, fault, payload);
}

SinkCounts sink_counts(const Sink *sink) {
  return (SinkCounts){sink->step.rows_in, sink->step.rejected, *sink->written, *sink->unheard,
                      sink->overrun ? *sink->overrun : 0};
}

void sink_set_counts(Sink *sink, SinkCounts counts) {
  sink->step.rows_in = counts.rows_in;
  sink->step.rejected = counts.rejected;
  *sink->written = counts.written;
  *sink->unheard = counts.unheard;
  if (sink->overrun) *sink->overrun = counts.overrun;
}

static void finish(Step *step, size_t port) { sink_flush((Sink *)step); }

const StepKind sink_step = {.name = "sink", .bytes = sizeof(Sink), .init = init, .push = push, .finish = finish};
