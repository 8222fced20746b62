// InfluxDB's line protocol: `measurement,tag=value field=value timestamp`, one line for each row.
// lua/weir/connector/influx.lua has chosen the tags and fields, and escaped their names.
#include "base/clock.h"
#include "codec/write/writer.h"
#include "row/number_text.h"

enum { TEXT_GROWTH = 2 };  // a backslash before each byte

typedef struct InfluxWriter {
  Writer writer;
  Column measurement;  // only its label is used
  Column *tags, *values;
  size_t tag_count, value_count;
  bool has_time;
  size_t time_at;  // the word of the row that holds the timestamp
  int64_t second;  // of the last timestamp, whose digits the next one mostly starts with
  char second_digits[LABEL_STRIDE];
  size_t second_size;
} InfluxWriter;

// What follows the backslash in each byte's escape; 0 for a byte that stands for itself. The protocol has no escape for
// a line end. It is written as the two characters `\n` or `\r`, as Telegraf does, and InfluxDB stores those.
typedef char Escapes[UINT8_MAX + 1];
static const Escapes TAG_ESCAPES = {[','] = ',', ['='] = '=', [' '] = ' ', ['\n'] = 'n', ['\r'] = 'r'};
static const Escapes STRING_ESCAPES = {['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r'};

// Returns the end, or NULL if the text is not UTF-8.
static inline char *put_escaped(char *to, Bytes text, const Escapes escapes) {
  unsigned seen = 0;
  for (size_t i = 0; i < text.size; i++) {
    unsigned char byte = (unsigned char)text.data[i];
    seen |= byte;
    if (escapes[byte]) *to++ = '\\';
    *to++ = (char)(escapes[byte] ? escapes[byte] : byte);
  }
  return seen < 0x80 || cxx_is_utf8(text.data, text.size) ? to : NULL;
}

// A tag's backslash cannot be escaped. One that ends the tag, or comes before a separator, would be read as the escape
// of that separator, and the rest of the line as part of the tag or the other way round.
static inline bool has_ambiguous_backslash(Bytes tag) {
  for (size_t i = 0; i < tag.size; i++) {
    if (tag.data[i] != '\\') continue;
    if (i + 1 == tag.size || tag.data[i + 1] == ',' || tag.data[i + 1] == '=' || tag.data[i + 1] == ' ') return true;
  }
  return false;
}

// InfluxDB fixes a field's type at its first value, so a time is always an integer, in nanoseconds.
static inline char *put_scalar(char *to, Type type, Word cell) {
  if (type == TYPE_FLOAT) return number_write_real(to, cell.real);
  return type == TYPE_BOOL ? stpcpy(to, cell.integer ? "true" : "false") : cxx_write_integer(to, cell.integer);
}

static char *refuse(const Column *column, const char *problem, Fault *fault) {
  fault_set(fault, REASON_TYPE, "`%s` %s, so line protocol cannot hold it", column->field.name, problem);
  return NULL;
}

// The protocol has no empty tags, so an empty tag is left out, like a missing tag. Returns the end, or NULL with a
// fault.
static inline char *put_tag(char *to, const Column *tag, const Word *row, Fault *fault) {
  const Field *field = &tag->field;
  if (field_is_missing(field, row)) return to;
  if (field->type != TYPE_STRING) return put_scalar(writer_put_label(to, tag), field->type, row[field->at]);
  Bytes text = field_text(field, row);
  if (text.size == 0) return to;
  if (has_ambiguous_backslash(text)) {
    return refuse(tag, "is a tag with a backslash at its end or before a space, a comma or =", fault);
  }
  to = put_escaped(writer_put_label(to, tag), text, TAG_ESCAPES);
  return to ? to : refuse(tag, "is not UTF-8", fault);
}

// Returns the end, or NULL with a fault.
static inline char *put_value(char *to, const Column *column, const Word *row, Fault *fault) {
  const Field *field = &column->field;
  if (field_is_missing(field, row)) return to;
  to = writer_put_label(to, column);
  if (field->type != TYPE_STRING) {
    to = put_scalar(to, field->type, row[field->at]);
    if (field->type == TYPE_INT || field->type == TYPE_TIME) *to++ = 'i';
    return to;
  }
  *to++ = '"';
  to = put_escaped(to, field_text(field, row), STRING_ESCAPES);
  if (!to) return refuse(column, "is not UTF-8", fault);
  *to++ = '"';
  return to;
}

static inline char *put_timestamp(InfluxWriter *self, char *to, int64_t time) {
  if (time < SECOND) return cxx_write_integer(to, time);
  if (time / SECOND != self->second) {
    self->second = time / SECOND;
    self->second_size = (size_t)(cxx_write_integer(to, self->second) - to);
    memcpy(self->second_digits, to, self->second_size);
  }
  memcpy(to, self->second_digits, sizeof self->second_digits);
  to += self->second_size;
  // A leading 1 keeps the fraction's zeros. It is written over the last digit of the seconds, which is then put back.
  char *end = cxx_write_integer(to - 1, SECOND + time % SECOND);
  to[-1] = self->second_digits[self->second_size - 1];
  return end;
}

static bool write_row(Encoder *encoder, const Word *row, Buffer *out, Fault *fault) {
  InfluxWriter *self = (InfluxWriter *)encoder;
  char *to = writer_put_label(out->data + out->size, &self->measurement);
  for (size_t i = 0; to && i < self->tag_count; i++) to = put_tag(to, &self->tags[i], row, fault);
  char *first_value = to;
  for (size_t i = 0; to && i < self->value_count; i++) to = put_value(to, &self->values[i], row, fault);
  if (!to) return false;
  if (to == first_value) return fault_set(fault, REASON_MISSING, "line protocol needs a value, and all are missing");
  *first_value = ' ';  // replaces the comma that starts the first value's label
  if (self->has_time) {
    *to++ = ' ';
    to = put_timestamp(self, to, row[self->time_at].integer);
  }
  *to++ = '\n';
  return writer_accept(&self->writer, out, to);
}

static Bytes make_label(Arena *arena, const char *before, const char *name, const char *after) {
  Buffer label = arena_buffer(arena, strlen(name) + LABEL_STRIDE);
  buffer_print(&label, "%s%s%s", before, name, after);
  return buffer_bytes(&label);
}

static Column *make_columns(const EncoderSetup *setup, const Plan *list) {
  Column *columns = ARENA_ARRAY(setup->arena, Column, list->count);
  for (size_t i = 0; i < list->count; i++) {
    columns[i].field = *schema_find(setup->schema, plan_text(&list->items[i], "name"));
    columns[i].label = make_label(setup->arena, ",", plan_text(&list->items[i], "key"), "=");
  }
  return columns;
}

Writer *influx_writer_create(const EncoderSetup *setup) {
  InfluxWriter *self = writer_create(setup, sizeof *self, NULL);
  const Plan *plan = plan_get(setup->plan, "influx");
  const char *time_field = plan_text(plan, "time_field");
  self->measurement.label = make_label(setup->arena, "", plan_text(plan, "measurement"), "");
  self->tags = make_columns(setup, plan_get(plan, "tags"));
  self->tag_count = plan_get(plan, "tags")->count;
  self->values = make_columns(setup, plan_get(plan, "values"));
  self->value_count = plan_get(plan, "values")->count;
  self->has_time = time_field || plan_flag(plan, "has_time");
  self->time_at = time_field ? schema_find(setup->schema, time_field)->at : 0;
  self->writer.encoder.row = write_row;
  self->writer.encoder.max_record_bytes = self->measurement.label.size +
                                          writer_max_bytes(setup->schema, TEXT_GROWTH, 0) +
                                          2 * (size_t)NUMBER_TEXT_BYTES + strlen(" \n");
  return &self->writer;
}
