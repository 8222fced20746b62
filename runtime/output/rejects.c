#include "output/rejects.h"

#include <inttypes.h>

#include "codec/codec.h"
#include "codec/json.h"
#include "codec/write/json_text.h"
#include "connector/kept_rejects.h"
#include "row/packed.h"

enum {
  NAMED_AT_ONCE = 5,
  NAMED_RECORD_BYTES = 200,
  NAME_BYTES = 256,           // the longest name of a step that is written
  VALUE_RECORD_BYTES = 4096,  // a larger value that a handler sent is rejected without its record
  STREAM_ROWS = 512,
};

#define NAMED_EVERY (10 * SECOND)

// A reject is raised in the middle of a step's work, so its row waits here for the end of the turn.
typedef struct RejectStream {
  Step step;
  Word *rows;
  size_t count;
  Buffer packed;  // a record on its way into a row
  bool is_emitting;
  uint64_t *dropped;
} RejectStream;

static void init_stream(Step *step, const StepSetup *setup) {
  RejectStream *stream = (RejectStream *)step;
  stream->rows = arena_take(setup->arena, STREAM_ROWS, step->schema->words * sizeof(Word));
  stream->packed = arena_buffer(setup->arena, json_packed_max_bytes(schema_find(step->schema, "record")->max_bytes));
  stream->dropped = step_counter(step, "dropped");
  context_of(step)->rejects->stream = step;
}

const StepKind reject_stream_step = {.name = "rejects", .bytes = sizeof(RejectStream), .init = init_stream};

bool rejects_emit(Rejects *rejects) {
  RejectStream *stream = (RejectStream *)rejects->stream;
  if (!stream || stream->count == 0) return false;
  stream->is_emitting = true;
  for (size_t i = 0; i < stream->count; i++) {
    const Word *row = stream->rows + i * stream->step.schema->words;
    step_advance(&stream->step, row_time(row));
    step_forward(&stream->step, &row, 1);
  }
  stream->count = 0;
  stream->is_emitting = false;
  return true;
}

// Stores as much of `text` as fits, as text that any sink can write.
static void store_text(const Step *stream, const char *name, Word *row, const char *text) {
  const Field *field = schema_find(stream->schema, name);
  char escaped[sizeof(Fault)];
  Buffer buffer = {.data = escaped, .capacity = min_size(sizeof escaped, field->max_bytes)};
  console_escape(&buffer, bytes_of(text));
  field_set_text(field, row, buffer_bytes(&buffer));
}

// A record that is too long for the field is missing.
static void store_record(RejectStream *stream, Word *row, Bytes record) {
  const Field *field = schema_find(stream->step.schema, "record");
  Fault fault;
  buffer_truncate(&stream->packed, 0);
  bool is_stored = json_to_packed(record, &stream->packed, PACKED_MAX_DEPTH, &fault) &&
                   field_store(field, row, &(Value){VALUE_PACKED, .text = buffer_bytes(&stream->packed)}, &fault);
  if (!is_stored) field_store(field, row, &(Value){0}, &fault);
}

static void offer(Rejects *rejects, const Step *at, const Fault *fault, Bytes record) {
  RejectStream *stream = (RejectStream *)rejects->stream;
  if (stream->is_emitting || stream->step.ended || plan_flag(at->plan, "follows_rejects")) return;
  // A full stream can be emitted now if only rejects feed the steps below it (`is_apart`), as none of them is running.
  if (stream->count == STREAM_ROWS && plan_flag(stream->step.plan, "is_apart") && !rejects->is_within_outlet)
    rejects_emit(rejects);
  if (stream->count == STREAM_ROWS) {
    ++*stream->dropped;
    return;
  }
  Word *row = stream->rows + stream->count++ * stream->step.schema->words;
  row[0].integer = max_i64(time_floor(rejects->context->now.arrival, MILLISECOND, 0), stream->step.watermark);
  store_text(&stream->step, "at", row, at->name);
  store_text(&stream->step, "reason", row, reason_name(fault->reason));
  store_text(&stream->step, "detail", row, fault->detail);
  store_record(stream, row, record);
}

void rejects_init(Rejects *rejects, Arena *arena, size_t widest_row) {
  rejects->record = arena_buffer(arena, max_size(widest_row, VALUE_RECORD_BYTES));
  bool is_kept = rejects->file && !rejects->file->is_stream;
  rejects->line =
      arena_buffer(arena, is_kept ? KEPT_REJECT_MAX_BYTES : (uint64_t)JSON_TEXT_GROWTH * (NAME_BYTES + sizeof(Fault)));
}

static bool may_name(Allowance *allowance) {
  int64_t now = clock_steady();
  if (!allowance->refilled_at || now - allowance->refilled_at >= NAMED_EVERY) {
    allowance->left = allowance->refilled_at ? 1 : NAMED_AT_ONCE;
    allowance->refilled_at = now;
  }
  return allowance->left > 0;
}

static void name_on_console(Rejects *rejects, const Step *at, const Fault *fault, Bytes record) {
  Allowance *allowance = &rejects->allowances[fault->reason];
  if (!may_name(allowance)) {
    allowance->unnamed++;
    return;
  }
  char text[64] = "";
  Buffer others = {.data = text, .capacity = sizeof text};
  if (allowance->unnamed) buffer_print(&others, " (after %" PRIu64 " more like it)", allowance->unnamed);
  console_say(rejects->context->host.console, "%s (%s) rejected a row as %s%s: %s: %.*s%s", at->name,
              plan_text(at->plan, "where"), reason_name(fault->reason), text, fault->detail,
              (int)min_size(record.size, NAMED_RECORD_BYTES), record.data,
              record.size > NAMED_RECORD_BYTES ? "..." : "");
  allowance->left--;
  allowance->unnamed = 0;
}

static void write_to_file(Rejects *rejects, const Step *at, const Fault *fault, Bytes record) {
  Buffer *line = &rejects->line;
  buffer_truncate(line, 0);
  buffer_print(line, "{\"at\":");
  json_write_text(line, (Bytes){at->name, strnlen(at->name, NAME_BYTES)});
  buffer_print(line, ",\"reason\":\"%s\",\"detail\":", reason_name(fault->reason));
  json_write_text(line, bytes_of(fault->detail));
  buffer_print(line, ",\"record\":");
  Bytes end = bytes_of("}\n");
  if (rejects->file->is_stream) {
    channel_write_whole(rejects->file, (Bytes[]){buffer_bytes(line), record, end}, 3);
    return;
  }
  buffer_append(line, record.size + end.size <= line->capacity - line->size ? record : bytes_of("null"));
  buffer_append(line, end);
  channel_send(rejects->file, "rejects", (Bytes){0}, buffer_bytes(line), false, &(Fault){0});
}

void rejects_add(Rejects *rejects, Step *at, const Fault *fault, Bytes record) {
  if (plan_flag(at->plan, "is_static")) {
    context_fail(rejects->context, at->name, fault);
    return;
  }
  const Surroundings *around = rejects->context->around;
  rejects->counts[fault->reason]++;
  at->rejected++;
  if (plan_flag(at->plan, "follows_rejects") && plan_get(at->plan, "origins")->count == 1) return;
  name_on_console(rejects, at, fault, record);
  if (rejects->file) write_to_file(rejects, at, fault, record);
  if (around->on_reject) around->on_reject(around->owner, at->name, fault, record);
  if (rejects->stream) offer(rejects, at, fault, record);
}

void rejects_add_row(Rejects *rejects, Step *at, const Fault *fault, const Schema *schema, const Word *row) {
  buffer_truncate(&rejects->record, 0);
  if (rejects->file || rejects->stream || rejects->context->around->on_reject ||
      may_name(&rejects->allowances[fault->reason])) {
    json_write_row(&rejects->record, schema, row);
  }
  rejects_add(rejects, at, fault, buffer_bytes(&rejects->record));
}

void rejects_add_value(Rejects *rejects, Step *at, const Fault *fault, Bytes packed) {
  Buffer *record = &rejects->record;
  buffer_truncate(record, 0);
  if (packed.size) json_write_packed(record, &(Cursor){packed.data, packed.data + packed.size});
  rejects_add(rejects, at, fault, record->size && !record->overflowed ? buffer_bytes(record) : bytes_of("null"));
}

// Appends the message as JSON, if it is one list or map in msgpack or in JSON.
static bool write_structured(Buffer *record, Bytes message) {
  char bytes[VALUE_RECORD_BYTES];
  Buffer packed = {.data = bytes, .capacity = sizeof bytes};
  if (json_to_packed(message, &packed, PACKED_MAX_DEPTH, &(Fault){0})) message = buffer_bytes(&packed);
  Cursor whole = {message.data, message.data + message.size}, first = whole, rest = whole;
  Token token;
  if (packed_skip(&rest, PACKED_MAX_DEPTH) != SCAN_OK || rest.at != rest.end) return false;
  if (packed_next(&first, &token) != SCAN_OK || token.kind == TOKEN_SCALAR) return false;
  json_write_packed(record, &whole);
  return !record->overflowed;
}

void rejects_add_message(Rejects *rejects, Step *at, const Fault *fault, Bytes message) {
  Buffer *record = &rejects->record;
  buffer_truncate(record, 0);
  if (message.data && !write_structured(record, message)) {
    buffer_truncate(record, 0);
    json_write_text(record, (Bytes){message.data, min_size(message.size, record->capacity / (JSON_TEXT_GROWTH + 1))});
  }
  rejects->is_within_outlet = true;
  rejects_add(rejects, at, fault, message.data ? buffer_bytes(record) : bytes_of("null"));
  rejects->is_within_outlet = false;
}

uint64_t rejects_total(const Rejects *rejects) {
  uint64_t total = 0;
  for (Reason reason = 0; reason < REASON_COUNT; reason++) total += rejects->counts[reason];
  return total;
}

void rejects_summarize(const Rejects *rejects) {
  char text[(REASON_COUNT + 4) * 40] = "";
  Buffer list = {.data = text, .capacity = sizeof text};
  for (Reason reason = 0; reason < REASON_COUNT; reason++) {
    uint64_t count = rejects->counts[reason];
    if (count) buffer_print(&list, "%s%" PRIu64 " %s", list.size ? ", " : "", count, reason_name(reason));
  }
  uint64_t total = rejects_total(rejects);
  if (!total) return;
  if (rejects->earlier) buffer_print(&list, "; %" PRIu64 " of them in earlier runs", rejects->earlier);
  const Surroundings *around = rejects->context->around;
  if (around->unkept_rejects) buffer_print(&list, "; %" PRIu64 " could not be kept", around->unkept_rejects);
  const char *hint = !rejects->file             ? " (--rejects FILE keeps them)"
                     : rejects->file->is_stream ? ""
                                                : " (`weir rejects DIR` lists them)";
  console_say(&around->console, "%" PRIu64 " %s rejected: %s%s", total, total == 1 ? "row was" : "rows were", text,
              hint);
}
