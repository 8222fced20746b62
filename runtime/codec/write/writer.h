// What the encoders share. Each format fills in a Writer; writer.c frames, batches and compresses for all of them.
#ifndef WEIR_CODEC_WRITE_WRITER_H
#define WEIR_CODEC_WRITE_WRITER_H

#include "codec/codec.h"
#include "codec/write/deflate.h"

// Short text is copied in one move of this size, so rows need that much slack after them.
enum { LABEL_STRIDE = 16 };

// A field, with the constant bytes that come before its value.
typedef struct Column {
  Field field;
  Bytes label;  // readable for at least LABEL_STRIDE bytes
} Column;

typedef struct Writer {
  Encoder encoder;
  Column *columns;
  size_t column_count;
  bool is_stream, is_list;  // a list is a batched message
  bool has_text_times;
  size_t start, count;    // of the message being written: its place in `out`, and its records so far
  Deflater *deflater;     // NULL without compression
  struct Overlay *merge;  // NULL without `merge`
  // What a format puts around the records of a file or message. Either may be NULL.
  void (*open)(struct Writer *self, Buffer *out);
  void (*close)(struct Writer *self, Buffer *out);
} Writer;

// Takes `size` bytes for a structure that starts with a Writer. `write_label`, if any, gets room for 6 bytes per byte
// of the field's name and 16 more.
void *writer_create(const EncoderSetup *setup, size_t size,
                    void (*write_label)(Buffer *, const Schema *, size_t index));

// The most bytes of a row's labels and values, if a string and an `any` may grow by those factors.
size_t writer_max_bytes(const Schema *schema, size_t text_growth, size_t any_growth);

Writer *influx_writer_create(const EncoderSetup *setup);
Writer *msgpack_writer_create(const EncoderSetup *setup);
Writer *json_writer_create(const EncoderSetup *setup);
Writer *csv_writer_create(const EncoderSetup *setup);
Writer *function_writer_create(const EncoderSetup *setup);

// A time that is to be written as text comes as a VALUE_INSTANT.
static inline Value writer_load(const Writer *writer, const Field *field, const Word *row) {
  if (field->type == TYPE_TIME && writer->has_text_times && !field_is_missing(field, row)) {
    return (Value){VALUE_INSTANT, .instant = instant_of_time(row[field->at].integer)};
  }
  return field_load(field, row);
}

// Writes what `writer_load` gave as msgpack, and returns the end.
char *writer_put_packed(char *to, const Value *value);

static inline char *writer_put_label(char *to, const Column *column) {
  memcpy(to, column->label.data, LABEL_STRIDE);
  if (column->label.size > LABEL_STRIDE) memcpy(to, column->label.data, column->label.size);
  return to + column->label.size;
}

// Accepts a record that has been written up to `end`.
static inline bool writer_accept(Writer *writer, Buffer *out, const char *end) {
  out->size = (size_t)(end - out->data);
  writer->count++;
  return true;
}

// Accepts what has been appended since `start`, unless that overflowed or exceeds `max_record_bytes`.
bool writer_accept_appended(Writer *writer, Buffer *out, size_t start, Fault *fault);

#endif
