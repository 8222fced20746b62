#include "codec/read/reader.h"

#include <assert.h>
#include <inttypes.h>

#include "codec/leaves.h"
#include "codec/write/json_text.h"

enum { REPORT_BYTES = 16 * 1024 };  // for a longer record, a reject shows only its first bytes

// The plan describes the first source itself, and lists the `others` that share its decoder.
static bool add_selections(Reader *reader, Fault *fault) {
  const DecoderSetup *setup = &reader->setup;
  const Plan *others = plan_get(setup->plan, "others");
  reader->selection_count = 1 + others->count;
  reader->selections = ARENA_ARRAY(setup->arena, Selection, reader->selection_count);
  for (size_t i = 0; i < reader->selection_count; i++) {
    SelectionSetup own = {setup->plan, setup->source_name, setup->schema, i * TOPIC_PARTS};
    if (i > 0) {
      own.plan = &others->items[i - 1];
      own.name = plan_text(own.plan, "name");
      own.schema = schema_from_plan(setup->arena, plan_get(own.plan, "schema"));
      if (plan_flag(own.plan, "keeps_order")) own.schema = schema_with_order(setup->arena, own.schema);
    }
    if (!selection_init(&reader->selections[i], &own, setup, &reader->paths, fault)) return false;
  }
  return true;
}

static void persist_between_messages(Decoder *decoder, Archive *archive) {
  Reader *reader = (Reader *)decoder;
  for (Selection *own = reader->selections; own < reader->selections + reader->selection_count; own++) {
    if (!own->repeated_hour || !archive_enter(archive, own->name)) continue;
    repeated_hour_persist(own->repeated_hour, archive);
    archive_leave(archive);
  }
}

void *reader_create(const DecoderSetup *setup, size_t size, Fault *fault) {
  Reader *reader = arena_take(setup->arena, 1, size);
  reader->decoder = (Decoder){
      .persist = reader_persist, .persist_between_messages = persist_between_messages, .restart = reader_restart};
  reader->setup = *setup;
  reader->report = arena_buffer(setup->arena, REPORT_BYTES);
  reader->paths.has_positions = setup->leaves;
  reader->paths.has_nested_first = plan_flag(setup->plan, "has_nested_first");
  if (!add_selections(reader, fault)) return NULL;
  paths_index(&reader->paths, setup->arena);
  reader->found = ARENA_ARRAY(setup->arena, const char *, reader->paths.slot_count);
  reader->record = (Record){.load = record_load_packed, .found = reader->found, .is_in_stream = setup->is_stream};
  return reader;
}

void reader_persist(Decoder *decoder, Archive *archive) {
  Reader *reader = (Reader *)decoder;
  archive_u64(archive, &reader->line);
  archive_u64(archive, &reader->record_count);
  archive_u64(archive, &reader->progress.elements_done);
  archive_bool(archive, &reader->is_in_list);
  if (archive->is_format_1) return;
  archive_u64(archive, &reader->progress.leaves_done);
  archive_u64(archive, &reader->serving);
  archive_bool(archive, &reader->is_claimed);
  archive_bool(archive, &reader->is_numbered);
  // Format 2 has a list here, of items of four words, that nothing reads.
  size_t unused = archive->is_format_1 ? 0 : 4 * archive_count(archive, 0, UINT16_MAX);
  while (unused--) archive_u64(archive, &(uint64_t){0});
}

static void let_go_of_record(Reader *reader) {
  reader->is_at_hand = reader->is_claimed = false;
  reader->serving = 0;
  reader->progress = (Progress){0};
}

void reader_restart(Decoder *decoder) {
  Reader *reader = (Reader *)decoder;
  let_go_of_record(reader);
  reader->record_count = 0;
  reader->is_in_list = false;
}

// Rejects ------------------------------------------------------------------------------------------------------------

bool fault_too_large(Fault *fault, const DecoderSetup *setup, const char *what) {
  return fault_set(fault, REASON_MALFORMED, "%s is over %s; raise `message` in weir.limits", what,
                   size_text(setup->message_limit).text);
}

bool fault_too_deep(Fault *fault, const DecoderSetup *setup) {
  return fault_set(fault, REASON_MALFORMED, "the record nests more than %zu deep; raise `depth` in weir.limits",
                   setup->depth_limit);
}

static void name_place(const Reader *reader, Fault *fault) {
  if (!reader->setup.is_stream) {
    if (reader->line_of_message) fault_prefix(fault, "line %" PRIu64 ": ", reader->line_of_message);
  } else if (reader->line == 0) {
    fault_prefix(fault, "record %" PRIu64 ": ", reader->record_count + 1);
  } else if (reader->is_in_list) {
    fault_prefix(fault, "line %" PRIu64 ", record %" PRIu64 ": ", reader->line, reader->record_count + 1);
  } else {
    fault_prefix(fault, "line %" PRIu64 ": ", reader->line);
  }
}

// The current record as JSON, or a string with the start of its bytes.
static Bytes show_record(Reader *reader) {
  const Record *record = &reader->record;
  Buffer *report = &reader->report;
  buffer_truncate(report, 0);
  if (record->packed.data)
    json_write_packed(report, &(Cursor){record->packed.data, record->packed.data + record->packed.size});
  if (report->size == 0 || report->overflowed) {
    buffer_truncate(report, 0);
    json_write_text(report, (Bytes){record->raw.data ? record->raw.data : "", min_size(record->raw.size, SHOWN_BYTES)});
  }
  return buffer_bytes(report);
}

void decoded_reject_unreadable(Decoded *first, const Fault *fault, Bytes shown) {
  assert(first);
  bool is_told = false;
  for (Decoded *out = first; out; out = out->next) {
    if (out->has_where) continue;
    out->reject(out->context, fault, shown);
    is_told = true;
  }
  if (!is_told) first->reject(first->context, fault, shown);
}

static void reject_unreadable(Reader *reader, Fault *fault, Decoded *first) {
  name_place(reader, fault);
  decoded_reject_unreadable(first, fault, show_record(reader));
}

void reader_reject_bytes(Reader *reader, Bytes bytes, Fault *fault, Decoded *out) {
  reader->record.raw = bytes;
  reader->record.packed = (Bytes){0};
  reject_unreadable(reader, fault, out);
  let_go_of_record(reader);
  reader_count(reader, 1);
}

bool reader_admits(Reader *reader, const Input *input, Decoded *out) {
  reader->line_of_message = input->line;
  if (reader->setup.is_stream || (input->size && input->size <= reader->setup.message_limit)) return true;
  Fault fault;
  fault_set(&fault, REASON_MALFORMED, "the message is empty");
  if (input->size) fault_too_large(&fault, &reader->setup, "the message");
  reader_reject_bytes(reader, (Bytes){input->data, input->size}, &fault, out);
  return false;
}

static void reject_row(Reader *reader, bool is_portion, Fault *fault, Decoded *out) {
  name_place(reader, fault);
  out->is_in_unnested = is_portion;
  out->reject(out->context, fault, show_record(reader));
  out->is_in_unnested = false;
}

// Rows ---------------------------------------------------------------------------------------------------------------

Scan reader_find(Reader *reader, Cursor *packed, size_t depth_limit) {
  const char *start = packed->at;
  Scan scan = paths_find(&reader->paths, packed, depth_limit, reader->found);
  reader->record.packed = scan == SCAN_OK ? text_between(start, packed->at) : (Bytes){0};
  return scan;
}

void reader_accept_row(Reader *reader, Decoded *out) {
  Selection *selection = reader_selection(reader, out);
  Word *row = reader_next_row(reader, out);
  if (!selection->has_given_row) selection_mention_doubts(selection, &reader->record, row);
  if (selection->repeated_hour) repeated_hour_settle(selection->repeated_hour, row);
  out->count++;
}

// Gives the source the rows of the record that `selection_open` has opened. False if the source fills up first.
static bool give_rows(Reader *reader, Selection *selection, Decoded *out) {
  Fault fault;
  while (selection_has_more(selection, &reader->progress)) {
    if (out->count == out->capacity) return false;
    Yield yield = selection_next(selection, &reader->record, &reader->progress, reader_next_row(reader, out), &fault);
    if (yield == YIELD_ROW) {
      reader_accept_row(reader, out);
      out->count +=
          selection_take_leaves(selection, &reader->progress, reader_next_row(reader, out), out->capacity - out->count);
    }
    if (yield >= YIELD_BAD_RECORD) reject_row(reader, yield == YIELD_BAD_PORTION, &fault, out);
    reader->is_numbered |= yield == YIELD_ROW || yield == YIELD_BAD_RECORD;
  }
  if (!reader->is_numbered && out->pass) out->pass(out->context);
  return true;
}

// Returns whether the source is done with the record.
static bool offer(Reader *reader, Decoded *out) {
  Selection *selection = reader_selection(reader, out);
  if (reader->is_at_hand) return give_rows(reader, selection, out);
  reader->record.number = reader->record.index = reader->record_count;
  if (selection->condition_count && selection_test(selection, &reader->record) != MATCH_YES) {
    reader_pass_over(reader, out);
    return true;
  }
  reader->is_claimed = true;
  Fault fault;
  if (selection_open(selection, &reader->record, &reader->progress, &fault)) return give_rows(reader, selection, out);
  reject_row(reader, false, &fault, out);
  return true;
}

static bool offer_to_all(Reader *reader, Decoded *first) {
  assert(first);
  for (Decoded *out = first; out; out = out->next) {
    if (out->source < reader->serving) continue;
    reader->serving = out->source;
    reader->is_at_hand = !offer(reader, out);
    if (reader->is_at_hand) return false;
    reader->progress = (Progress){0};
    reader->is_numbered = false;
  }
  const Record *record = &reader->record;
  if (!reader->is_claimed)
    decoded_unclaimed(first, record->packed.data ? record->packed : record->raw, record->packed.data);
  return true;
}

static bool is_record(const Reader *reader) {
  if (!reader->record.packed.data) return true;
  Cursor packed = cursor_of(reader->record.packed);
  Token head = {0};
  packed_next(&packed, &head);
  return head.kind == TOKEN_MAP || (head.kind == TOKEN_LIST && reader->paths.has_positions);
}

bool reader_emit(Reader *reader, const Input *input, Decoded *out) {
  reader->record.input = input;
  if (!is_record(reader)) {
    Fault fault;
    fault_set(&fault, REASON_MALFORMED, NO_RECORD);
    reject_unreadable(reader, &fault, out);
  } else if (reader->setup.leaves) {
    leaves_visit_record(reader->setup.leaves, reader->record.packed);
  } else if (!offer_to_all(reader, out)) {
    return false;
  }
  let_go_of_record(reader);
  reader_count(reader, 1);
  return true;
}

// Text ---------------------------------------------------------------------------------------------------------------

bool text_start(Cursor *text, Fault *fault) {
  static const struct {
    const char *start, *what;
  } others[] = {{"\xff\xfe", "UTF-16; say `encoding = \"utf-16le\"`"},
                {"\xfe\xff", "UTF-16; say `encoding = \"utf-16be\"`"},
                {"\x1f\x8b", "gzip; messages need `compression = \"gzip\"`, and a file can be piped in through zcat"},
                {"PK\x03\x04", "a ZIP archive or a workbook; save the sheet as CSV"}};
  Bytes start = text_between(text->at, text->end);
  for (size_t i = 0; i < COUNT_OF(others); i++) {
    // UTF-16 without a byte-order mark is recognised by the zero byte beside its first letter.
    bool has_zero = i < 2 && start.size >= 2 && start.data[1 - i] == '\0' && start.data[i] != '\0';
    if (has_zero || bytes_start_with(start, bytes_of(others[i].start))) {
      return fault_set(fault, REASON_MALFORMED, "the input looks like %s", others[i].what);
    }
  }
  if (bytes_start_with(start, bytes_of(BYTE_ORDER_MARK))) text->at += strlen(BYTE_ORDER_MARK);
  return true;
}
