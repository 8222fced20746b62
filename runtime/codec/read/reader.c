#include "codec/read/reader.h"

#include <inttypes.h>

#include "codec/leaves.h"
#include "codec/read/key_hint.h"
#include "codec/write/json_text.h"

enum {
  REPORT_BYTES = 16 * 1024,  // a longer record is shown by its start, as bytes are
  SHOWN_BYTES = 512,
};

void *reader_create(const DecoderSetup *setup, size_t size, Fault *fault) {
  Reader *reader = arena_take(setup->arena, 1, size);
  reader->decoder.persist = reader_persist;
  reader->setup = *setup;
  reader->report = arena_buffer(setup->arena, REPORT_BYTES);
  return paths_init(&reader->paths, setup, fault) ? reader : NULL;
}

void reader_persist(Decoder *self, Archive *archive) {
  Reader *reader = (Reader *)self;
  archive_u64(archive, &reader->line);
  archive_u64(archive, &reader->record);
  archive_u64(archive, &reader->elements_done);
  archive_bool(archive, &reader->is_in_list);
}

// Rejects ------------------------------------------------------------------------------------------------------------

void fault_too_large(Fault *fault, const DecoderSetup *setup, const char *what) {
  fault_set(fault, REASON_MALFORMED, "%s is over %s; raise `message` in weir.limits", what,
            size_text(setup->message_limit).text);
}

void fault_too_deep(Fault *fault, const DecoderSetup *setup) {
  fault_set(fault, REASON_MALFORMED, "the record nests more than %zu deep; raise `depth` in weir.limits",
            setup->depth_limit);
}

void decoded_reject_bytes(Decoded *out, const Fault *fault, Bytes bytes) {
  char room[SHOWN_BYTES * JSON_TEXT_GROWTH + 2];
  Buffer report = {.data = room, .capacity = sizeof room};
  json_write_text(&report, (Bytes){bytes.data ? bytes.data : "", min_size(bytes.size, SHOWN_BYTES)});
  out->reject(out->context, fault, buffer_bytes(&report));
}

static void name_place(const Reader *reader, Fault *fault) {
  if (!reader->setup.is_file) return;
  if (reader->line == 0) {
    fault_prefix(fault, "record %" PRIu64 ": ", reader->record + 1);
  } else if (reader->is_in_list) {
    fault_prefix(fault, "line %" PRIu64 ", record %" PRIu64 ": ", reader->line, reader->record + 1);
  } else {
    fault_prefix(fault, "line %" PRIu64 ": ", reader->line);
  }
}

static void report(Reader *reader, Fault *fault, Decoded *out) {
  name_place(reader, fault);
  buffer_truncate(&reader->report, 0);
  if (reader->packed.data) {
    Cursor packed = cursor_of(reader->packed);
    json_write_packed(&reader->report, &packed);
  }
  if (reader->report.size && !reader->report.overflowed) {
    out->reject(out->context, fault, buffer_bytes(&reader->report));
  } else {
    decoded_reject_bytes(out, fault, reader->raw);
  }
}

void reader_reject(Reader *reader, Fault *fault, Decoded *out) {
  report(reader, fault, out);
  reader_count(reader, 1);
}

void reader_reject_bytes(Reader *reader, Bytes bytes, Fault *fault, Decoded *out) {
  reader->raw = bytes;
  reader->packed = (Bytes){0};
  reader_reject(reader, fault, out);
}

void reader_reject_message(Reader *reader, const Input *input, Decoded *out) {
  Fault fault;
  fault_set(&fault, REASON_MALFORMED, "the message is empty");
  if (input->size) fault_too_large(&fault, &reader->setup, "the message");
  reader_reject_bytes(reader, (Bytes){input->data, input->size}, &fault, out);
}

static void suggest_key(const Reader *reader, const PathNode *node, Fault *fault) {
  KeyHint hint = key_hint(&reader->paths, node, reader->packed);
  if (!*hint.text) return;
  Fault cause = *fault;
  fault_set(fault, cause.reason, "%s (the record has %s)", cause.detail, hint.text);
}

// From 1982 to 2064, if these are days.
static bool may_count_days(const Binding *binding, const Word *row) {
  const Field *field = &binding->field;
  int64_t amount = row[field->at].integer / field->unit;
  return field->type == TYPE_TIME && !binding->counts_days && amount > 30000 && amount < 60000;
}

// Some mistakes reject nothing, so the first row is searched for them.
static void note_doubts(Reader *reader, const Word *row) {
  const DecoderSetup *setup = &reader->setup;
  reader->has_given_row = true;
  for (const Binding *binding = reader->paths.bindings; binding < reader->paths.bindings + reader->paths.count;
       binding++) {
    KeyHint hint = key_hint(&reader->paths, binding->node, reader->packed);
    if (*hint.text) {
      console_say(setup->console, "%s: the first record has no `%s`, but has %s", setup->source_name, binding->path,
                  hint.text);
    }
    if (!reader->packed.data && may_count_days(binding, row)) {
      console_say(setup->console, "%s: `%s` may be a spreadsheet's count of days; if so, give it `format = \"days\"`",
                  setup->source_name, binding->field.name);
    }
  }
}

// Rows ---------------------------------------------------------------------------------------------------------------

Value reader_meta(const Reader *reader, Meta meta, const Input *input) {
  if (input->origin) input = input->origin;
  bool is_message = !reader->setup.is_file;
  switch (meta) {
    case META_TOPIC:
      return is_message ? (Value){VALUE_TEXT, .text = input->topic} : (Value){.kind = VALUE_MISSING};
    case META_ARRIVAL:
      return (Value){VALUE_INSTANT, .instant = instant_of_time(input->arrival)};
    case META_INDEX:
      return (Value){VALUE_INTEGER,
                     .integer = (int64_t)((reader->paths.unnested ? reader->elements_done : reader->record) + 1)};
    case META_PAYLOAD:
      return (Value){VALUE_TEXT, .text = is_message ? (Bytes){input->data, input->size} : reader->raw};
    default:
      return (Value){.kind = VALUE_MISSING};
  }
}

void reader_accept_row(Reader *reader, Decoded *out) {
  if (!reader->has_given_row) note_doubts(reader, reader_next_row(reader, out));
  out->count++;
}

static void emit_row(Reader *reader, const Input *input, Decoded *out) {
  Word *row = reader_next_row(reader, out);
  Fault fault;
  for (Binding *binding = reader->paths.bindings, *end = binding + reader->paths.count; binding < end; binding++) {
    if (!binding->node) binding->found.value = reader_meta(reader, binding->meta, input);
    if (binding_store(binding, row, &binding->found.value, &fault)) continue;
    suggest_key(reader, binding->node, &fault);
    if (reader->paths.unnested) fault_prefix(&fault, "element %" PRIu64 ": ", reader->elements_done + 1);
    report(reader, &fault, out);
    return;
  }
  reader_accept_row(reader, out);
}

// Finds the unnested list, and in it the first element that is not done. Lua cannot tell an empty map from a list.
static bool open_elements(Reader *reader, Fault *fault) {
  const PathNode *node = reader->paths.unnested;
  const char *path = plan_text(reader->setup.plan, "unnest_text");
  Cursor elements = {node->at, reader->packed.data + reader->packed.size};
  Token list = {0};
  if (node->at) packed_next(&elements, &list);
  if (list.value.kind == VALUE_MISSING) {
    fault_set(fault, REASON_MISSING, "`%s`, the list to `unnest`, is missing", path);
    suggest_key(reader, node, fault);
    return false;
  }
  if (list.kind == TOKEN_SCALAR || (list.kind == TOKEN_MAP && list.count)) {
    return fault_set(fault, REASON_TYPE, "`%s` is no list, so `unnest` cannot take it", path);
  }
  for (uint64_t i = 0; i < reader->elements_done && i < list.count; i++) packed_take(&elements);
  reader->elements = elements;
  reader->element_count = list.count;
  return true;
}

static bool emit_elements(Reader *reader, const Input *input, Decoded *out) {
  Fault fault;
  if (!reader->elements.at && !open_elements(reader, &fault)) {
    report(reader, &fault, out);
  } else {
    size_t rows = out->count;
    bool is_whole = reader->elements_done == 0;
    out->is_in_unnested = true;
    for (; reader->elements_done < reader->element_count && out->count < out->capacity; reader->elements_done++) {
      paths_find_element(&reader->paths, &reader->elements);
      emit_row(reader, input, out);
    }
    out->is_in_unnested = false;
    if (reader->elements_done < reader->element_count) return false;
    if (is_whole && out->count == rows && out->pass) out->pass(out->context);
  }
  reader->elements.at = NULL;
  reader->elements_done = 0;
  return true;
}

bool reader_emit(Reader *reader, const Input *input, Decoded *out) {
  if (!paths_fit_record(&reader->paths)) {
    Fault fault;
    fault_set(&fault, REASON_MALFORMED, NO_RECORD);
    report(reader, &fault, out);
  } else if (reader->setup.leaves) {
    leaves_visit_record(reader->setup.leaves, reader->packed);
  } else if (!reader->paths.unnested) {
    emit_row(reader, input, out);
  } else if (!emit_elements(reader, input, out)) {
    return false;
  }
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
    // UTF-16 with no mark shows by the zero beside its first letter.
    bool has_zero = i < 2 && start.size >= 2 && start.data[1 - i] == '\0' && start.data[i] != '\0';
    if (has_zero || bytes_start_with(start, bytes_of(others[i].start))) {
      return fault_set(fault, REASON_MALFORMED, "the input looks like %s", others[i].what);
    }
  }
  if (bytes_start_with(start, bytes_of(BYTE_ORDER_MARK))) text->at += strlen(BYTE_ORDER_MARK);
  return true;
}
