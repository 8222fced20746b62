#include "step/row/fill.h"

#include <math.h>

#include "step/row/blank.h"
#include "step/saved.h"

typedef struct Fill {
  const Field *from, *to;
  Function *function;  // NULL for a fill that uses a FillMemory instead
  bool is_linear;
  size_t memory_at;  // in a track's words
} Fill;

typedef struct FillMemory {
  int64_t time;
  WaitingId searched;  // no waiting row before this one has a value; 0 if none has been looked at
  bool has_value;
  Word value[];
} FillMemory;

static void init_fills(Filler *filler, const StepSetup *setup) {
  const Plan *fills = plan_get(setup->plan, "fills");
  const Schema *input = filler->step->inputs[0].schema;
  size_t words = input->words;
  filler->fill_count = fills->count;
  filler->fills = ARENA_ARRAY(setup->arena, Fill, fills->count);
  for (size_t i = 0; i < fills->count; i++) {
    const Plan *plan = &fills->items[i];
    Fill *fill = &filler->fills[i];
    *fill = (Fill){.from = schema_find(input, plan_text(plan, "name")),
                   .to = schema_find(filler->step->schema, plan_text(plan, "name")),
                   .function = functions_get(setup->functions, plan, "fn"),
                   .is_linear = plan_text_is(plan, "method", "linear"),
                   .memory_at = words};
    if (!fill->function) words += words_for(sizeof(FillMemory)) + fill->from->value_words;
  }
  filler->track_bytes = sizeof(Track) + words * sizeof(Word);
}

void filler_init(Filler *filler, Step *step, const StepSetup *setup, size_t pool_rows) {
  const Plan *by = plan_get(setup->plan, "by");
  *filler = (Filler){.step = step,
                     .waiting_words = words_for(sizeof(WaitingRow)) + step->inputs[0].schema->words,
                     .gap = plan_integer(setup->plan, "gap"),
                     .unit = plan_int(setup->plan, "unit", 1),
                     .time_field = schema_find(step->schema, plan_text(setup->plan, "time_field")),
                     .blank = row_blank(step->schema, setup->arena)};
  filler->pool = arena_take(setup->arena, pool_rows, (uint64_t)filler->waiting_words * sizeof(Word));
  init_fills(filler, setup);
  projection_init(&filler->key, setup->arena, by->count);
  for (size_t i = 0; i < by->count; i++) {
    const char *name = by->items[i].text.data;
    projection_add(&filler->key, schema_find(step->inputs[0].schema, name), schema_find(step->schema, name));
  }
}

static FillMemory *memory_of(const Fill *fill, Track *track) { return (FillMemory *)(track->words + fill->memory_at); }

void filler_remember(const Filler *filler, Track *track, const Word *row) {
  if (row != track->words) words_copy(track->words, row, filler->step->inputs[0].schema->words);
  for (const Fill *fill = filler->fills; fill < filler->fills + filler->fill_count; fill++) {
    if (fill->function) continue;
    FillMemory *memory = memory_of(fill, track);
    if (memory->searched && filler_waiting(filler, memory->searched)->row == row) memory->searched = 0;
    if (field_is_missing(fill->from, row)) continue;
    memory->time = row_time(row);
    memory->has_value = true;
    words_copy(memory->value, row + fill->from->at, fill->from->value_words);
  }
}

// The first waiting row with a value, or NULL. The search resumes where it last stopped, so no row is skipped twice.
static const Word *next_with_value(const Filler *filler, const Fill *fill, Track *track) {
  FillMemory *memory = memory_of(fill, track);
  if (!memory->searched) memory->searched = track->first;
  for (;;) {
    const WaitingRow *waiting = filler_waiting(filler, memory->searched);
    if (!field_is_missing(fill->from, waiting->row)) return waiting->row;
    if (!waiting->next) return NULL;
    memory->searched = waiting->next;
  }
}

static bool reaches(const Filler *filler, const FillMemory *memory, int64_t time) {
  return memory->has_value && time <= time_add(memory->time, filler->gap);
}

bool filler_is_ready(const Filler *filler, Track *track, int64_t watermark) {
  for (const Fill *fill = filler->fills; fill < filler->fills + filler->fill_count; fill++) {
    if (fill->is_linear && reaches(filler, memory_of(fill, track), watermark) &&
        !next_with_value(filler, fill, track)) {
      return false;
    }
  }
  return true;
}

int64_t filler_awaits_until(const Filler *filler, Track *track, int64_t watermark) {
  int64_t earliest = TIME_MAX;
  for (const Fill *fill = filler->fills; fill < filler->fills + filler->fill_count; fill++) {
    if (!fill->is_linear || !reaches(filler, memory_of(fill, track), watermark)) continue;
    earliest = min_i64(earliest, time_add(memory_of(fill, track)->time, filler->gap));
  }
  return earliest;
}

static double between(double from, double to, double share) {
  double rise = to - from;
  return isfinite(rise) ? from + rise * share : from * (1 - share) + to * share;
}

static void fill_from_memory(const Filler *filler, const Fill *fill, Track *track, Word *output) {
  const FillMemory *memory = memory_of(fill, track);
  if (!reaches(filler, memory, row_time(output))) return;
  if (fill->is_linear) {
    const Word *next = next_with_value(filler, fill, track);
    if (!next || !reaches(filler, memory, row_time(next)) || row_time(next) <= memory->time) return;
    double share =
        (double)time_subtract(row_time(output), memory->time) / (double)time_subtract(row_time(next), memory->time);
    output[fill->to->at].real = between(memory->value->real, next[fill->from->at].real, share);
  } else {
    words_copy(output + fill->to->at, memory->value, fill->to->value_words);
  }
  field_set_present(fill->to, output);
}

static bool fill_from_function(const Filler *filler, const Fill *fill, const Track *track, Word *output, Fault *fault) {
  Argument arguments[] = {{ARGUMENT_ROW, .row = track->words},
                          {ARGUMENT_ROW, .row = filler_waiting(filler, track->first)->row},
                          {ARGUMENT_VALUE, .value = value_of_time(row_time(output), filler->unit)}};
  Value result;
  bool is_filled = fill->function->call(fill->function, arguments, COUNT_OF(arguments), &result, fault) &&
                   field_store(fill->to, output, &result, fault);
  if (!is_filled) field_set_missing(fill->to, output);
  return is_filled;
}

Word *filler_start_row(const Filler *filler, const Track *track, int64_t time) {
  Word *output = step_row(filler->step);
  words_copy(output, filler->blank, filler->step->schema->words);
  projection_apply(&filler->key, track->words, output);
  output[0].integer = time;
  if (filler->time_field) {
    output[filler->time_field->at].integer = time;
    field_set_present(filler->time_field, output);
  }
  return output;
}

void filler_emit(const Filler *filler, Track *track, int64_t time) {
  Word *output = filler_start_row(filler, track, time);
  Fault fault;
  bool is_good = true;
  for (const Fill *fill = filler->fills; fill < filler->fills + filler->fill_count; fill++) {
    if (!fill->function) fill_from_memory(filler, fill, track, output);
    if (fill->function && is_good) is_good = fill_from_function(filler, fill, track, output, &fault);
  }
  if (is_good) {
    step_emit(filler->step);
  } else {
    step_reject_output(filler->step, output, &fault);
  }
}

// Saved state ---------------------------------------------------------------------------------------------------------

typedef struct SavedFill {
  Field field;       // as it was saved, with no flag for a missing value
  const Fill *fill;  // NULL if that field has no memory now
  FillMemory *memory;
} SavedFill;

static void load_name(Filler *filler, const char *name, Archive *archive) {
  const Field *field = saved_field_find(archive, filler->step->inputs[0].schema, name);
  if (!archive_require(archive, field) || !field) return;
  SavedFill *saved = &filler->saved[filler->saved_count++];
  *saved =
      (SavedFill){*field, NULL, archive_scratch(archive, 1, sizeof(FillMemory) + field->value_words * sizeof(Word))};
  saved->field.optional = false;
  for (const Fill *fill = filler->fills; fill < filler->fills + filler->fill_count; fill++) {
    if (!fill->function && strcmp(fill->from->name, name) == 0) saved->fill = fill;
  }
}

void filler_persist_names(Filler *filler, Archive *archive) {
  enum { MAX_FILLS = 1 << 16 };
  size_t count = archive->is_format_1 ? filler->fill_count : archive_count(archive, filler->fill_count, MAX_FILLS);
  if (archive->loading) filler->saved = archive_scratch(archive, count, sizeof(SavedFill));
  for (size_t i = 0; i < count && !archive->failed; i++) {
    const char *own = i < filler->fill_count && !filler->fills[i].function ? filler->fills[i].from->name : "";
    Bytes name = {own, strlen(own) + 1};
    if (!archive->is_format_1) archive_bytes(archive, &name);
    if (archive->loading && archive_require(archive, name.size && !name.data[name.size - 1]) && name.size > 1) {
      load_name(filler, name.data, archive);
    }
  }
}

static void persist_memory(FillMemory *memory, const Field *field, const Track *track, Archive *archive) {
  archive_bool(archive, &memory->has_value);
  archive_i64(archive, &memory->time);
  archive_words(archive, memory->value, field->value_words);
  archive_require(archive, cell_is_valid(field, memory->value));
  archive_require(archive, !memory->has_value || memory->time <= row_time(track->words));
}

static void load_memory(const SavedFill *saved, Track *track, Archive *archive) {
  persist_memory(saved->memory, &saved->field, track, archive);
  if (!saved->fill || archive->failed) return;
  Field field = *saved->fill->from;
  field.optional = false;
  FillMemory *memory = memory_of(saved->fill, track);
  memory->time = saved->memory->time;
  memory->has_value =
      saved->memory->has_value && saved_cell_convert(&saved->field, saved->memory->value, &field, memory->value);
}

void filler_persist(const Filler *filler, Track *track, Archive *archive) {
  saved_row_persist(filler->step->inputs[0].schema, track->words, archive);
  if (archive->loading) {
    filler_remember(filler, track, track->words);
    for (size_t i = 0; i < filler->saved_count && !archive->failed; i++) load_memory(&filler->saved[i], track, archive);
    return;
  }
  for (const Fill *fill = filler->fills; fill < filler->fills + filler->fill_count; fill++) {
    if (!fill->function) persist_memory(memory_of(fill, track), fill->from, track, archive);
  }
}
