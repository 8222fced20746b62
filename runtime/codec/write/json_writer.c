#include "codec/write/json_text.h"
#include "codec/write/writer.h"

size_t json_row_max_bytes(const Schema *schema) {
  return writer_max_bytes(schema, JSON_TEXT_GROWTH, JSON_PACKED_GROWTH);
}

static void write_label(Buffer *label, const Schema *schema, size_t index) {
  if (index) buffer_append(label, bytes_of(","));
  json_write_text(label, bytes_of(schema->fields[index].name));
  buffer_append(label, bytes_of(":"));
}

static bool write_row(Encoder *self, const Word *row, Buffer *out, Fault *fault) {
  Writer *writer = (Writer *)self;
  char *to = out->data + out->size;
  if (writer->is_list && writer->count) *to++ = ',';
  *to++ = '{';
  for (const Column *column = writer->columns, *end = column + writer->column_count; column < end; column++) {
    Value value = writer_load(writer, &column->field, row);
    to = writer_put_label(to, column);
    to = value.kind == VALUE_TEXT     ? json_put_string(to, value.text)
         : value.kind == VALUE_PACKED ? json_put_packed(to, value.text)
                                      : json_put_scalar(to, &value);
    if (!to) return json_refuse_field(&column->field, fault);
  }
  *to++ = '}';
  if (writer->is_stream) *to++ = '\n';
  return writer_accept(writer, out, to);
}

static bool write_value(Encoder *self, Bytes packed, Buffer *out, Fault *fault) {
  Writer *writer = (Writer *)self;
  size_t start = out->size;
  Cursor cursor = cursor_of(packed);
  if (writer->is_list && writer->count) buffer_append(out, bytes_of(","));
  if (!json_write_packed(out, &cursor)) {
    buffer_truncate(out, start);
    return fault_set(fault, REASON_TYPE,
                     "a string is not UTF-8 or a value is an extension, so JSON cannot hold it; msgpack can");
  }
  if (writer->is_stream) buffer_append(out, bytes_of("\n"));
  return writer_accept_appended(writer, out, start, fault);
}

static void open_list(Writer *writer, Buffer *out) { buffer_append(out, bytes_of("[")); }
static void close_list(Writer *writer, Buffer *out) { buffer_append(out, bytes_of("]")); }

Writer *json_writer_create(const EncoderSetup *setup) {
  Writer *writer = writer_create(setup, sizeof *writer, write_label);
  writer->encoder.row = write_row;
  writer->encoder.value = write_value;
  if (setup->schema) writer->encoder.max_record_bytes = json_row_max_bytes(setup->schema);
  if (writer->is_list) {
    writer->open = open_list;
    writer->close = close_list;
    writer->encoder.max_frame_bytes = strlen("[]");
  }
  return writer;
}
