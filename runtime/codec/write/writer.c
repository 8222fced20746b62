#include "codec/write/writer.h"

#include "row/packed.h"
#include "row/time_text.h"

enum { LABEL_GROWTH = 6, LABEL_EXTRA_BYTES = 16 };

static size_t label_bytes(const Field *field) { return strlen(field->name) * LABEL_GROWTH + LABEL_EXTRA_BYTES; }

size_t writer_max_bytes(const Schema *schema, size_t text_growth, size_t any_growth) {
  uint64_t bytes = LABEL_STRIDE;
  for (size_t i = 0; i < schema->count; i++) {
    const Field *field = &schema->fields[i];
    bytes += label_bytes(field) + sizeof(TimeText) +
             (uint64_t)field->max_bytes * (field->type == TYPE_ANY ? any_growth : text_growth);
  }
  return bytes < SIZE_MAX / 2 ? (size_t)bytes : SIZE_MAX / 2;
}

static void begin(Encoder *self, Buffer *out) {
  Writer *writer = (Writer *)self;
  writer->start = out->size;
  writer->count = 0;
  if (writer->open) writer->open(writer, out);
}

static Bytes end(Encoder *self, Buffer *out) {
  Writer *writer = (Writer *)self;
  if (writer->close) writer->close(writer, out);
  if (writer->deflater) deflater_compress(writer->deflater, out, writer->start);
  return (Bytes){out->data + writer->start, out->size - writer->start};
}

void *writer_create(const EncoderSetup *setup, size_t size,
                    void (*write_label)(Buffer *, const Schema *, size_t index)) {
  Writer *writer = arena_take(setup->arena, 1, size);
  *writer = (Writer){.encoder = {.begin = begin, .end = end, .max_record_bytes = setup->message_limit},
                     .column_count = setup->schema ? setup->schema->count : 0,
                     .is_stream = setup->is_stream,
                     .is_list = setup->is_batched && !setup->is_stream,
                     .has_text_times = plan_text_is(setup->plan, "times", "text")};
  writer->columns = ARENA_ARRAY(setup->arena, Column, writer->column_count);
  for (size_t i = 0; i < writer->column_count; i++) {
    Buffer label = arena_buffer(setup->arena, label_bytes(&setup->schema->fields[i]));
    if (write_label) write_label(&label, setup->schema, i);
    writer->columns[i] = (Column){setup->schema->fields[i], buffer_bytes(&label)};
  }
  return writer;
}

bool writer_accept_appended(Writer *writer, Buffer *out, size_t start, Fault *fault) {
  if (!out->overflowed && out->size - start <= writer->encoder.max_record_bytes) {
    return writer_accept(writer, out, out->data + out->size);
  }
  buffer_truncate(out, start);
  return fault_set(fault, REASON_RANGE, "the record is over %s; raise `message` in weir.limits",
                   size_text(writer->encoder.max_record_bytes).text);
}

char *writer_put_packed(char *to, const Value *value) {
  int64_t time = 0;
  if (value->kind != VALUE_INSTANT || !instant_to_time(value->instant, &time)) return packed_write(to, value);
  TimeText text = time_text(time);
  return packed_write(to, &(Value){VALUE_TEXT, .text = bytes_of(text.text)});
}
