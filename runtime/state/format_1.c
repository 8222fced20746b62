#include "state/format_1.h"

#include "step/saved.h"

enum { MAX_METERS = 8, RECORD_MIN_BYTES = 9 * sizeof(Word) };

// The reasons for rejects that there were, in their order.
static const Reason REASONS[] = {REASON_MALFORMED, REASON_MISSING, REASON_TYPE,       REASON_RANGE,
                                 REASON_LATE,      REASON_FUTURE,  REASON_MAX_KEYS,   REASON_MAX_ROWS,
                                 REASON_DUPLICATE, REASON_ERROR,   REASON_UNDELIVERED};

// A record of format 1 has three bounds. These are the names of the gauges that each one limited.
static const char *const GAUGES[][3] = {{"keys"}, {"rows", "left_rows", "right_rows"}, {"buffer"}};

// Format 1 did not save the gauges' values. Each is estimated from above: by its bound, or by all the keys and rows
// that the step held if that is less.
static void read_record(SnapshotRecord *record, Archive *archive) {
  uint64_t bounds[COUNT_OF(GAUGES)] = {0};
  archive_u64(archive, &record->traits[TRAIT_SIGNATURE]);
  archive_u64(archive, &record->traits[TRAIT_SOURCES]);
  archive_bytes(archive, &record->name);
  for (size_t i = 0; i < COUNT_OF(bounds); i++) archive_u64(archive, &bounds[i]);
  archive_bool(archive, &record->has_state);
  archive_u64(archive, &record->held);
  for (size_t i = 0; i < COUNT_OF(bounds); i++) {
    for (const char *const *name = GAUGES[i]; name < GAUGES[i] + COUNT_OF(GAUGES[i]) && *name; name++) {
      record->gauges[record->gauge_count++] =
          (SavedGauge){bytes_of(*name), bounds[i] < record->held ? bounds[i] : record->held};
    }
  }
  Bytes body = {0};
  archive_bytes(archive, &body);
  record->body = *archive;
  record->body.data = (char *)body.data;
  record->body.at = 0;
  record->body.end = body.size;
}

bool format_1_read(Snapshot *snapshot) {
  ArchiveIndex *index = &snapshot->mapped.index;
  Archive archive = {
      .data = (char *)index->body.data, .end = index->body.size, .loading = true, .is_format_1 = true, .index = index};
  archive_bytes(&archive, &snapshot->tables);
  archive_i64(&archive, &snapshot->format_1_clock);
  for (size_t i = 0; i < COUNT_OF(REASONS); i++) archive_u64(&archive, &snapshot->reject_counts[REASONS[i]]);
  size_t count = archive_count(&archive, 0, index->body.size / RECORD_MIN_BYTES);
  snapshot->records = archive_scratch(&archive, count, sizeof(SnapshotRecord));
  while (snapshot->count < count && !archive.failed) read_record(&snapshot->records[snapshot->count++], &archive);
  return archive_require(&archive, !archive_has_more(&archive));
}

// Rows of format 1 lack the hidden field that `schema_with_order` adds, so each schema is first bound without it. Where
// the plan has `format_1_fields`, those bindings then replace the first ones.
void format_1_bind_schemas(const Step *step, Archive *archive) {
  saved_schema_bind(step->schema, schema_as_seen(step->schema), archive);
  for (const StepInput *input = step->inputs; input < step->inputs + step->input_count; input++) {
    saved_schema_bind(input->schema, schema_as_seen(input->schema), archive);
  }
  const Plan *lists = plan_get(step->plan, "format_1_fields");
  for (size_t number = 0; number < lists->count; number++) {
    const Plan *list = &lists->items[number];
    Schema *saved = archive_scratch(archive, 1, sizeof *saved);
    Field *fields = archive_scratch(archive, list->count, sizeof *fields);
    if (archive->failed) return;
    *saved = (Schema){.fields = fields, .count = list->count, .words = 1};
    for (size_t i = 0; i < list->count; i++) {
      fields[i] = field_from_plan(&list->items[i], saved->words);
      saved->words += field_words(&fields[i]);
    }
    saved_schema_bind(number ? step->inputs[number - 1].schema : step->schema, saved, archive);
  }
}

// Format 1 saved one number for each meter, by position. Those of gauges are 0, and are skipped.
void format_1_load_counters(Step *step, Archive *archive) {
  for (size_t i = 0, count = archive_count(archive, 0, MAX_METERS); i < count; i++) {
    uint64_t value = 0;
    archive_u64(archive, &value);
    if (i < step->meter_count && !step->meters[i].used) step->meters[i].count = value;
  }
}
