#include "codec/write/writer.h"
#include "row/packed.h"

static void write_label(Buffer *label, const Schema *schema, size_t index) {
  char *to = index == 0 ? packed_write_head(label->data, TOKEN_MAP, schema->count) : label->data;
  to = packed_write(to, &(Value){VALUE_TEXT, .text = bytes_of(schema->fields[index].name)});
  label->size = (size_t)(to - label->data);
}

static bool write_row(Encoder *self, const Word *row, Buffer *out, Fault *fault) {
  Writer *writer = (Writer *)self;
  char *to = out->data + out->size;
  if (writer->column_count == 0) to = packed_write_head(to, TOKEN_MAP, 0);
  for (const Column *column = writer->columns, *end = column + writer->column_count; column < end; column++) {
    const Field *field = &column->field;
    to = writer_put_label(to, column);
    Value value = writer_load(writer, field, row);
    if (value.kind == VALUE_PACKED) {
      to = packed_export(to, value.text);
    } else if (value.kind == VALUE_INSTANT) {
      to = writer_put_packed(to, &value);
    } else {
      to = packed_write(to, &value);
    }
  }
  return writer_accept(writer, out, to);
}

static bool write_value(Encoder *self, Bytes packed, Buffer *out, Fault *fault) {
  size_t start = out->size;
  out->overflowed |= packed.size > out->capacity - start;
  if (!out->overflowed) out->size = (size_t)(packed_export(out->data + start, packed) - out->data);
  return writer_accept_appended((Writer *)self, out, start, fault);
}

static void open_list(Writer *writer, Buffer *out) { out->size += PACKED_HEAD_BYTES; }

static void close_list(Writer *writer, Buffer *out) {
  packed_write_wide_head(out->data + writer->start, TOKEN_LIST, writer->count);
}

Writer *msgpack_writer_create(const EncoderSetup *setup) {
  Writer *writer = writer_create(setup, sizeof *writer, write_label);
  writer->encoder.row = write_row;
  writer->encoder.value = write_value;
  if (setup->schema) writer->encoder.max_record_bytes = writer_max_bytes(setup->schema, 1, 1);
  if (writer->is_list) {
    writer->open = open_list;
    writer->close = close_list;
    writer->encoder.max_frame_bytes = PACKED_HEAD_BYTES;
  }
  return writer;
}
