#include "metrics/sheet.h"

#include <inttypes.h>
#include <stdlib.h>

#include "connector/spool/spool.h"
#include "input/retime.h"

typedef _Atomic uint64_t Figure;

typedef struct StepFigures {
  const Step *step;
  bool has_real_time, has_int_time;
  bool is_live;            // so its watermark can be compared with the clock
  const Channel *channel;  // of a source or a sink; only the updating thread looks into it
  bool has_peer;
  uint64_t spool_limit;  // 0 without a spool
  Figure is_connected, connections, spool_bytes, spool_messages;
  Figure rows_in, rows_out, rejected, watermark, meters[STEP_MAX_METERS];
} StepFigures;

struct Sheet {
  const Engine *engine;
  uint64_t memory;
  int64_t started_at;
  Figure journal_bytes, journal_limit, journal_has_gap, journal_missed, checkpoint_at, unkept_rejects;
  Figure lua_bytes, is_waiting, rejects[REASON_COUNT];
  StepFigures steps[];
};

static inline void put(Figure *figure, uint64_t value) { atomic_store_explicit(figure, value, memory_order_relaxed); }
static inline uint64_t get(const Figure *figure) { return atomic_load_explicit(figure, memory_order_relaxed); }

// NULL unless the step gives its rows their time.
static const Sorter *sorter_of(const Step *step) {
  if (step->kind == &source_step) return &((const Source *)step)->sorter;
  return step->kind == &retime_step ? &((const Retime *)step)->sorter : NULL;
}

// Any other step has the kind of time of its first input, which comes before it in the list.
static void learn_time(const Sheet *sheet, StepFigures *figures) {
  const Step *step = figures->step;
  const Sorter *sorter = sorter_of(step);
  if (sorter) {
    figures->has_int_time = !sorter->intake.rules.is_real_time;
    figures->has_real_time = sorter->timing != TIMING_NONE && !figures->has_int_time;
    figures->is_live = sorter->is_live;
    return;
  }
  for (const StepFigures *earlier = sheet->steps; step->input_count && earlier < figures; earlier++) {
    if (earlier->step != step->inputs[0].from) continue;
    figures->has_int_time = earlier->has_int_time;
    figures->has_real_time = earlier->has_real_time;
    figures->is_live = earlier->is_live;
  }
}

static void learn_channel(const Engine *engine, StepFigures *figures) {
  const Step *step = figures->step;
  bool has_channel = step->kind == &source_step || step->kind == &sink_step;
  const Channel *channel = has_channel ? engine_channel(engine, step->plan, "channel") : NULL;
  figures->channel = channel;
  if (channel && channel->has_spool) figures->spool_limit = (uint64_t)plan_int(channel->plan, "disk", 0);
  figures->has_peer =
      channel && ((channel->inlet && channel->inlet->contact) || (channel->outlet && channel->outlet->contact));
}

Sheet *sheet_create(const Engine *engine, uint64_t memory, int64_t started_at) {
  Sheet *sheet = calloc(1, sizeof *sheet + engine->step_count * sizeof(StepFigures));
  if (!sheet) return NULL;
  sheet->engine = engine;
  sheet->memory = memory;
  sheet->started_at = started_at;
  for (size_t i = 0; i < engine->step_count; i++) {
    sheet->steps[i].step = engine->steps[i];
    learn_time(sheet, &sheet->steps[i]);
    learn_channel(engine, &sheet->steps[i]);
  }
  return sheet;
}

static void update_contact(StepFigures *figures) {
  const Channel *channel = figures->channel;
  Contact contact = {0};
  if (channel->is_open) {
    // Ask the real inlet: a gatherer reports the connection as it was at the message that the feed is reading.
    Inlet *inlet = channel_real_inlet(channel);
    contact = inlet ? inlet->contact(inlet) : channel->outlet->contact(channel->outlet);
  }
  put(&figures->is_connected, contact.is_up);
  put(&figures->connections, contact.connections);
}

static void update_step(StepFigures *figures) {
  const Step *step = figures->step;
  if (figures->has_peer) update_contact(figures);
  if (figures->spool_limit && figures->channel->is_open) {
    put(&figures->spool_bytes, spool_bytes(figures->channel->outlet));
    put(&figures->spool_messages, spool_messages(figures->channel->outlet));
  }
  put(&figures->rows_in, step->rows_in);
  put(&figures->rows_out, step->rows_out);
  put(&figures->rejected, step->rejected);
  put(&figures->watermark, (uint64_t)step->watermark);
  for (size_t i = 0; i < step->meter_count; i++) {
    // A sink's `written` falls when its peer refuses a row, which Prometheus would take for a restart.
    const Meter *meter = &step->meters[i];
    put(&figures->meters[i], meter->used ? *meter->used : max_u64(meter->count, get(&figures->meters[i])));
  }
}

void sheet_update(Sheet *sheet, RunFigures run) {
  for (size_t i = 0; i < sheet->engine->step_count; i++) update_step(&sheet->steps[i]);
  for (size_t i = 0; i < REASON_COUNT; i++) put(&sheet->rejects[i], sheet->engine->rejects.counts[i]);
  const Surroundings *around = sheet->engine->context.around;
  put(&sheet->unkept_rejects, around->unkept_rejects);
  put(&sheet->journal_has_gap, around->journal && around->journal->health == JOURNAL_GAP);
  put(&sheet->journal_missed, around->journal ? around->journal->missed : 0);
  put(&sheet->lua_bytes, run.lua_bytes);
  put(&sheet->is_waiting, run.is_waiting);
  put(&sheet->journal_bytes, run.journal_bytes);
  put(&sheet->journal_limit, run.journal_limit);
  put(&sheet->checkpoint_at, (uint64_t)run.checkpoint_at);
}

// As text ------------------------------------------------------------------------------------------------------------

// The samples of one metric, for one step.
typedef struct Samples {
  FILE *page;
  const char *name;
  const StepFigures *figures;
} Samples;

// Writes all but the value. `label` may be NULL; its `text` is weir's own, and needs no escapes.
static void begin_sample(const Samples *samples, const char *label, const char *text) {
  fprintf(samples->page, "%s{step=\"", samples->name);
  for (const char *at = samples->figures->step->name; *at; at++) {
    if (strchr("\\\"\n", *at)) fputc('\\', samples->page);
    fputc(*at == '\n' ? 'n' : *at, samples->page);
  }
  if (label) fprintf(samples->page, "\",%s=\"%s", label, text);
  fputs("\"} ", samples->page);
}

static void write_count(const Samples *samples, const char *label, const char *text, uint64_t count) {
  begin_sample(samples, label, text);
  fprintf(samples->page, "%" PRIu64 "\n", count);
}

// %f would write a decimal comma in a host program that has set such a locale.
static void write_seconds(FILE *page, int64_t time) {
  int64_t milliseconds = llabs(time / MILLISECOND);
  fprintf(page, "%s%" PRId64 ".%03d\n", time < 0 ? "-" : "", milliseconds / 1000, (int)(milliseconds % 1000));
}

static void write_kind(const Samples *samples) { write_count(samples, "kind", samples->figures->step->kind->name, 1); }

static void write_rows_in(const Samples *samples) {
  if (samples->figures->step->input_count) write_count(samples, NULL, NULL, get(&samples->figures->rows_in));
}

static void write_rows_out(const Samples *samples) {
  if (samples->figures->step->outputs) write_count(samples, NULL, NULL, get(&samples->figures->rows_out));
}

static void write_rejected(const Samples *samples) {
  write_count(samples, NULL, NULL, get(&samples->figures->rejected));
}

static void write_events(const Samples *samples) {
  const Step *step = samples->figures->step;
  for (size_t i = 0; i < step->meter_count; i++) {
    if (!step->meters[i].used) write_count(samples, "event", step->meters[i].name, get(&samples->figures->meters[i]));
  }
}

static void write_used(const Samples *samples) {
  const Step *step = samples->figures->step;
  for (size_t i = 0; i < step->meter_count; i++) {
    if (step->meters[i].used) write_count(samples, "resource", step->meters[i].name, get(&samples->figures->meters[i]));
  }
}

static void write_bounds(const Samples *samples) {
  const Step *step = samples->figures->step;
  for (size_t i = 0; i < step->meter_count; i++) {
    if (step->meters[i].used) write_count(samples, "resource", step->meters[i].name, step->meters[i].bound);
  }
}

static void write_connected(const Samples *samples) {
  if (samples->figures->has_peer) write_count(samples, NULL, NULL, get(&samples->figures->is_connected));
}

static void write_connections(const Samples *samples) {
  if (samples->figures->has_peer) write_count(samples, NULL, NULL, get(&samples->figures->connections));
}

static void write_spool(const Samples *samples) {
  if (samples->figures->spool_limit) write_count(samples, NULL, NULL, get(&samples->figures->spool_bytes));
}

static void write_spool_messages(const Samples *samples) {
  if (samples->figures->spool_limit) write_count(samples, NULL, NULL, get(&samples->figures->spool_messages));
}

static void write_spool_limit(const Samples *samples) {
  if (samples->figures->spool_limit) write_count(samples, NULL, NULL, samples->figures->spool_limit);
}

// Begins the sample if it `applies` and the step has a watermark, which it lacks before its first row and at the end.
static bool begin_watermark(const Samples *samples, bool applies, int64_t *watermark) {
  *watermark = (int64_t)get(&samples->figures->watermark);
  if (!applies || *watermark == TIME_MIN || *watermark == TIME_MAX) return false;
  begin_sample(samples, NULL, NULL);
  return true;
}

static void write_watermark(const Samples *samples) {
  int64_t watermark = 0;
  if (begin_watermark(samples, samples->figures->has_real_time, &watermark)) write_seconds(samples->page, watermark);
}

static void write_lag(const Samples *samples) {
  int64_t watermark = 0;
  if (!begin_watermark(samples, samples->figures->has_real_time && samples->figures->is_live, &watermark)) return;
  write_seconds(samples->page, time_subtract(clock_wall(), watermark));
}

static void write_position(const Samples *samples) {
  int64_t watermark = 0;
  if (begin_watermark(samples, samples->figures->has_int_time, &watermark)) {
    fprintf(samples->page, "%" PRId64 "\n", watermark);
  }
}

static const struct StepMetric {
  const char *name, *help;
  void (*write)(const Samples *samples);
} STEP_METRICS[] = {
    {"weir_step_info", "The steps, in the order of the script.", write_kind},
    {"weir_step_rows_in_total", "Rows that the step was given.", write_rows_in},
    {"weir_step_rows_out_total", "Rows that the step handed on.", write_rows_out},
    {"weir_step_rejected_total", "Rows that the step rejected.", write_rejected},
    {"weir_step_events_total", "What else the step counts, such as received, lost, evicted or written.", write_events},
    {"weir_step_used", "Keys or rows that the step holds.", write_used},
    {"weir_step_bound", "Keys or rows that the step has room for.", write_bounds},
    {"weir_step_watermark_seconds", "The step's watermark, since 1970.", write_watermark},
    {"weir_step_watermark_lag_seconds", "How far a live step's watermark is behind the clock.", write_lag},
    {"weir_step_watermark_position", "The step's watermark, where time is an int.", write_position},
    {"weir_step_connected", "1 while a source or sink reaches its peer.", write_connected},
    {"weir_step_connections_total", "Times that a source or sink has connected, or started its program.",
     write_connections},
    {"weir_step_spool_messages", "Messages that wait in a sink's spool.", write_spool_messages},
    {"weir_step_spool_bytes", "The bytes of those messages.", write_spool},
    {"weir_step_spool_limit_bytes", "The size of a sink's spool.", write_spool_limit},
};

static void write_heading(FILE *page, const char *name, const char *help) {
  fprintf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, strstr(name, "_total") ? "counter" : "gauge");
}

static void write_figure(FILE *page, const char *name, const char *help, uint64_t value) {
  write_heading(page, name, help);
  fprintf(page, "%s %" PRIu64 "\n", name, value);
}

static void write_storage(const Sheet *sheet, FILE *page) {
  if (get(&sheet->journal_limit)) {
    write_figure(page, "weir_journal_bytes", "The size of the journal.", get(&sheet->journal_bytes));
    write_figure(page, "weir_journal_limit_bytes", "The most that the journal may take.", get(&sheet->journal_limit));
    write_figure(page, "weir_journal_gap", "1 while the disk does not take the journal.", get(&sheet->journal_has_gap));
    write_figure(page, "weir_journal_missed", "Messages that the journal has not stored in this gap.",
                 get(&sheet->journal_missed));
  }
  write_figure(page, "weir_rejects_unkept_total", "Rejects that a full disk kept out of their file.",
               get(&sheet->unkept_rejects));
  int64_t checkpoint_at = (int64_t)get(&sheet->checkpoint_at);
  if (!checkpoint_at) return;
  write_heading(page, "weir_checkpoint_age_seconds", "Time since the last checkpoint was written or loaded.");
  fputs("weir_checkpoint_age_seconds ", page);
  write_seconds(page, clock_steady() - checkpoint_at);
}

static void write_run(const Sheet *sheet, FILE *page) {
  write_heading(page, "weir_info", "The version.");
  fputs("weir_info{version=\"" WEIR_VERSION "\"} 1\n", page);
  write_figure(page, "weir_start_time_seconds", "When the run began, since 1970.",
               (uint64_t)(sheet->started_at / SECOND));
  write_figure(page, "weir_memory_bytes", "The memory that the run has committed.", sheet->memory);
  write_figure(page, "weir_lua_heap_bytes", "The Lua heap in use.", get(&sheet->lua_bytes));
  write_figure(page, "weir_lua_heap_limit_bytes", "The most that the Lua heap may take.",
               (uint64_t)plan_int(plan_get(sheet->engine->plan, "limits"), "lua_memory", 0));
  write_figure(page, "weir_waiting", "1 while the sources are held back by an output.", get(&sheet->is_waiting));
  write_heading(page, "weir_rejects_total", "Rejected rows, by reason.");
  for (Reason reason = 0; reason < REASON_COUNT; reason++) {
    fprintf(page, "weir_rejects_total{reason=\"%s\"} %" PRIu64 "\n", reason_name(reason), get(&sheet->rejects[reason]));
  }
}

void sheet_write(const Sheet *sheet, FILE *page) {
  write_run(sheet, page);
  write_storage(sheet, page);
  for (const struct StepMetric *metric = STEP_METRICS; metric < STEP_METRICS + COUNT_OF(STEP_METRICS); metric++) {
    write_heading(page, metric->name, metric->help);
    for (size_t i = 0; i < sheet->engine->step_count; i++) {
      metric->write(&(Samples){page, metric->name, &sheet->steps[i]});
    }
  }
}
