#include "engine/engine.h"

#include "engine/loop.h"
#include "input/measure.h"
#include "input/retime.h"
#include "step/catalog.h"

static Engine *engine_of(StepHost *host) { return (Engine *)host; }

static void reject_row(StepHost *host, Step *step, const Schema *schema, const Word *row, const Fault *fault) {
  rejects_add_row(&engine_of(host)->rejects, step, fault, schema, row);
}

// Several sinks may share a channel. Its messages do not say whose they are, so they count for the first.
static Sink *first_sink_of(const Engine *engine, const Channel *channel) {
  const Plan *steps = plan_get(channel->plan, "steps");
  return steps->count ? (Sink *)engine_step(engine, &steps->items[0]) : NULL;
}

static void count_refusal(Context *context, Channel *channel, Bytes payload, const Fault *fault) {
  Sink *sink = first_sink_of((Engine *)context, channel);
  if (!sink) return;
  if (context->around->journal) {
    Bytes detail = bytes_of(fault->detail);
    EntryHead head;
    head_begin(&head, ENTRY_UNDELIVERED);
    head_put(&head, channel->number);
    head_put(&head, detail.size);
    journal_note(context->around->journal, &head, detail, payload);
  }
  sink_count_refused(sink, payload, fault);
}

static bool is_overdue(StepHost *host) { return context_is_overdue(&engine_of(host)->context); }

static const StepKind *kind_named(const char *name) {
  static const StepKind *const own[] = {&source_step, &retime_step,        &sink_step,
                                        &timer_step,  &reject_stream_step, &measure_step};
  for (size_t i = 0; i < COUNT_OF(own); i++) {
    if (strcmp(own[i]->name, name) == 0) return own[i];
  }
  return step_kind_named(name);
}

static void wire(Engine *engine, Step *step) {
  const Plan *inputs = plan_get(step->plan, "inputs");
  for (; step->input_count < inputs->count; step->input_count++) {
    Step *from = engine_step(engine, &inputs->items[step->input_count]);
    step->inputs[step->input_count] =
        (StepInput){.from = from, .schema = schema_as_seen(from->schema), .watermark = TIME_MIN, .last_time = TIME_MIN};
    StepOutput **last = &from->outputs;
    while (*last) last = &(*last)->next;
    *last = ARENA_NEW(engine->arena, StepOutput);
    **last = (StepOutput){.to = step, .port = step->input_count};
  }
}

Channel *engine_channel(const Engine *engine, const Plan *plan, const char *key) {
  return plan_has(plan, key) ? &engine->channels[plan_size(plan, key) - 1] : NULL;
}

// Adds a timer, sink or source to the engine's list of its kind, and connects a sink's encoder or a source's decoder.
static bool enlist(Engine *engine, Step *step, const StepSetup *setup, Fault *fault) {
  Channel *channel = engine_channel(engine, step->plan, "channel");
  if (step->kind == &timer_step) engine->timers[engine->timer_count++] = (Timer *)step;
  if (step->kind == &sink_step) {
    engine->sinks[engine->sink_count++] = (Sink *)step;
    sink_connect((Sink *)step, setup, channel);
  }
  if (step->kind != &source_step) return true;
  engine->sources[engine->source_count++] = (Source *)step;
  return source_connect((Source *)step, setup, channel->is_stream, fault) ||
         fault_prefix(fault, "%s: ", plan_text(step->plan, "where"));
}

static bool add_step(Engine *engine, const StepSetup *setup, Fault *fault) {
  const StepKind *kind = kind_named(plan_text(setup->plan, "kind"));
  uint64_t before = engine->arena->bytes;
  Step *step = arena_take(engine->arena, 1, kind->bytes);
  *step = (Step){.kind = kind,
                 .plan = setup->plan,
                 .name = plan_text(setup->plan, "name"),
                 .host = &engine->context.host,
                 .schema = schema_from_plan(engine->arena, plan_get(setup->plan, "fields")),
                 .watermark = TIME_MIN,
                 .waits = plan_flag(setup->plan, "waits"),
                 .batch_limit = engine->is_lockstep ? 1 : BATCH_ROWS};
  engine->steps[engine->step_count] = step;
  wire(engine, step);
  if (kind->init) kind->init(step, setup);
  if (!enlist(engine, step, setup, fault)) return false;
  engine->step_bytes[engine->step_count++] = engine->arena->bytes - before;
  return true;
}

static void init_context(Engine *engine, Surroundings *around) {
  const Plan *limits = plan_get(engine->plan, "limits");
  engine->context = (Context){.host = {reject_row, loop_newest, is_overdue, .console = &around->console},
                              .around = around,
                              .rejects = &engine->rejects,
                              .on_refusal = count_refusal,
                              .message_limit = plan_size(limits, "message"),
                              .depth_limit = plan_size(limits, "depth")};
  engine->context.host.spill_directory = around->state_directory;
  engine->rejects.context = &engine->context;
}

static void take_lists(Engine *engine, size_t steps, size_t channels) {
  Arena *arena = engine->arena;
  engine->channels = ARENA_ARRAY(arena, Channel, channels);
  engine->feeds = ARENA_ARRAY(arena, Feed, channels);
  engine->steps = ARENA_ARRAY(arena, Step *, steps);
  engine->step_bytes = ARENA_ARRAY(arena, uint64_t, steps);
  engine->sources = ARENA_ARRAY(arena, Source *, steps);
  engine->sinks = ARENA_ARRAY(arena, Sink *, steps);
  engine->timers = ARENA_ARRAY(arena, Timer *, steps);
}

static void find_ports(Engine *engine, Source *source) {
  const Plan *ports = plan_get(source->step.plan, "ports");
  source->ports = ARENA_ARRAY(engine->arena, Port, ports->count);
  for (const Plan *port = ports->items; source->port_count < ports->count; port++) {
    source->ports[source->port_count++] =
        (Port){engine_step(engine, plan_get(port, "step")), plan_size(port, "number") - 1, plan_get(port, "others")};
  }
}

static void init_rejects(Engine *engine) {
  size_t widest = 0;
  for (size_t i = 0; i < engine->step_count; i++)
    widest = max_size(widest, json_row_max_bytes(engine->steps[i]->schema));
  engine->rejects.file = engine_channel(engine, engine->plan, "rejects_channel");
  rejects_init(&engine->rejects, engine->arena, widest);
}

bool engine_create(Engine *engine, Arena *arena, const Plan *plan, const Functions *functions, Surroundings *around,
                   Fault *fault) {
  const Plan *steps = plan_get(plan, "steps"), *channels = plan_get(plan, "channels");
  engine->plan = plan;
  engine->arena = arena;
  engine->is_lockstep = plan_has(plan, "lockstep");
  engine->is_timeline = plan_flag(plan, "is_timeline");
  init_context(engine, around);
  take_lists(engine, steps->count, channels->count);
  for (size_t i = 0; i < channels->count; i++) {
    channel_create(&engine->channels[engine->channel_count++], &engine->context, &channels->items[i], arena);
  }
  for (size_t i = 0; i < steps->count; i++) {
    if (!add_step(engine, &(StepSetup){arena, &steps->items[i], functions}, fault)) return false;
  }
  for (size_t i = 0; i < channels->count && plan_flag(&channels->items[i], "is_input"); i++) {
    feed_init(&engine->feeds[engine->feed_count++], arena, &engine->channels[i], engine->steps);
  }
  for (size_t i = 0; i < engine->source_count; i++) find_ports(engine, engine->sources[i]);
  init_rejects(engine);
  loop_init(engine);
  return true;
}

uint64_t engine_step_bytes(const Engine *engine, size_t index) {
  const Step *step = engine->steps[index];
  const Channel *channel = engine_channel(engine, step->plan, "channel");
  uint64_t bytes = engine->step_bytes[index];
  if (channel && engine_step(engine, plan_get(channel->plan, "steps")->items) == step) bytes += channel->arena.bytes;
  return bytes + (step->kind == &source_step ? ((const Source *)step)->decoder->library_bytes : 0);
}

uint64_t engine_bytes(const Engine *engine) {
  uint64_t bytes = engine->arena->bytes;
  for (size_t i = 0; i < engine->channel_count; i++) bytes += engine->channels[i].arena.bytes;
  for (size_t i = 0; i < engine->source_count; i++) bytes += engine->sources[i]->decoder->library_bytes;
  return bytes;
}

static bool open_channel(Engine *engine, Channel *channel, bool is_resuming, Fault *fault) {
  if (channel_open(channel, is_resuming, fault)) return true;
  const Plan *steps = plan_get(channel->plan, "steps");
  return steps->count && fault_prefix(fault, "%s: ", engine_step(engine, &steps->items[0])->name);
}

static bool read_table(Engine *engine, Feed *feed, Fault *fault) {
  Source *source = feed->router.routes[0].source;
  if (!open_channel(engine, feed->channel, false, fault)) return false;
  while (!feed->has_ended && !engine->context.has_failed) {
    feed_pump(feed, engine->context.now);
    source_release(source);
    source_emit(source, BATCH_ROWS);
  }
  source->phase = SOURCE_CLOSING;
  if (!engine->context.has_failed) step_end(&source->step);
  *fault = engine->context.failure;
  return !engine->context.has_failed;
}

bool engine_open_decoders(Engine *engine, Fault *fault) {
  for (size_t i = 0; i < engine->source_count; i++) {
    Decoder *decoder = engine->sources[i]->decoder;
    if (decoder->open && !decoder->open(decoder, fault)) return false;
  }
  return true;
}

bool engine_read_tables(Engine *engine, Fault *fault) {
  for (Feed *feed = engine->feeds; feed < engine->feeds + engine->feed_count; feed++) {
    if (feed->is_static && !read_table(engine, feed, fault)) return false;
  }
  return true;
}

bool engine_prepare(Engine *engine, Fault *fault) {
  return engine_open_decoders(engine, fault) && engine_read_tables(engine, fault);
}

bool engine_open(Engine *engine, bool (*resumes)(const void *context, const Channel *channel), const void *context,
                 Fault *fault) {
  for (Channel *channel = engine->channels; channel < engine->channels + engine->channel_count; channel++) {
    if (!open_channel(engine, channel, resumes && resumes(context, channel), fault)) return false;
  }
  return true;
}

void engine_begin(Engine *engine) {
  for (size_t i = 0; i < engine->sink_count; i++) sink_begin(engine->sinks[i]);
}

void engine_flush(Engine *engine) {
  for (size_t i = 0; i < engine->sink_count; i++) sink_flush(engine->sinks[i]);
  for (size_t i = 0; i < engine->channel_count; i++) channel_flush(&engine->channels[i]);
}

uint64_t engine_drain(Engine *engine, Channel *channel, bool may_wait) {
  Sink *sink = channel->outlet ? first_sink_of(engine, channel) : NULL;
  uint64_t left = sink ? channel_drain(channel, may_wait && sink->may_wait && !sink->overrun) : 0;
  if (left) sink_count_undelivered(sink, left);
  return left;
}

void engine_close(Engine *engine) {
  for (size_t i = 0; i < engine->source_count; i++) {
    Decoder *decoder = engine->sources[i]->decoder;
    if (decoder && decoder->close) decoder->close(decoder);
  }
  for (size_t i = 0; i < engine->step_count; i++) {
    if (engine->steps[i]->kind->close) engine->steps[i]->kind->close(engine->steps[i]);
  }
  for (size_t i = 0; i < engine->feed_count; i++) router_close(&engine->feeds[i].router);
  for (size_t i = 0; i < engine->channel_count; i++) channel_close(&engine->channels[i]);
  engine->step_count = engine->source_count = engine->feed_count = engine->channel_count = 0;
}

Step *engine_find(const Engine *engine, const StepKind *kind, const char *name) {
  for (size_t i = 0; i < engine->step_count; i++) {
    if (engine->steps[i]->kind == kind && strcmp(engine->steps[i]->name, name) == 0) return engine->steps[i];
  }
  return NULL;
}
