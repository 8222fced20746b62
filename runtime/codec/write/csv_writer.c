#include <csv.h>

#include "codec/write/json_text.h"
#include "codec/write/writer.h"
#include "row/byte_masks.h"
#include "row/time_text.h"

enum { TEXT_GROWTH = 2 };  // quotes are doubled

typedef struct CsvWriter {
  Writer writer;
  Buffer header;
  char delimiter;
  bool escapes_formulas;
} CsvWriter;

static bool starts_formula(Bytes text) {
  char first = (char)(text.size ? text.data[0] : 0);
  return first == '=' || first == '+' || first == '-' || first == '@' || first == '\t' || first == '\r';
}

// Marks the bytes that need quotes. These include every delimiter that a reader might guess, not only the one in use.
static inline Bytes16 special_bytes(const CsvWriter *csv, Bytes16 bytes) {
  return (bytes == '"') | (bytes == ',') | (bytes == ';') | (bytes == '|') | (bytes == (signed char)csv->delimiter) |
         ((bytes < ' ') & (bytes >= 0));
}

// Empty text also needs quotes, to tell it from a missing value, and so does text with leading or trailing spaces.
static bool needs_quotes(const CsvWriter *csv, Bytes text) {
  if (text.size == 0 || text.data[0] == ' ' || text.data[text.size - 1] == ' ') return true;
  Bytes16 special = {0};
  if (text.size < sizeof special) {
    char padded[sizeof special];
    memset(padded, text.data[0], sizeof padded);
    memcpy(padded, text.data, text.size);
    return mask_of_16(special_bytes(csv, load_16(padded)));
  }
  const char *last = text.data + text.size - sizeof special;
  for (const char *at = text.data; at < last; at += sizeof special) special |= special_bytes(csv, load_16(at));
  return mask_of_16(special | special_bytes(csv, load_16(last)));
}

static char *put_text(const CsvWriter *csv, char *to, Bytes text) {
  bool is_formula = csv->escapes_formulas && starts_formula(text);
  if (!is_formula && !needs_quotes(csv, text)) {
    return mempcpy(to, text.data, text.size);
  }
  // A leading apostrophe makes a spreadsheet take the cell as text. The quoted text is written one byte late, so that
  // the apostrophe can replace its opening quote, with a new quote in front.
  char *end = to + is_formula;
  end += csv_write(end, text.size * TEXT_GROWTH + 2, text.data, text.size);
  if (is_formula) memcpy(to, (char[]){'"', '\''}, 2);
  return end;
}

// Writes the JSON where its cell starts, then expands it in place from the end to double the quotes. It needs no
// formula escape: JSON looks like a formula only as a negative number, which a spreadsheet should read as a number.
static char *put_any(const CsvWriter *csv, char *to, Bytes packed) {
  char *end = json_put_packed(to, packed);
  if (!end) return NULL;
  Bytes json = text_between(to, end);
  if (!needs_quotes(csv, json)) return end;
  char *cell_end = to + csv_write(NULL, 0, json.data, json.size), *at = cell_end;
  *--at = '"';
  while (end > to) {
    *--at = *--end;
    if (*at == '"') *--at = '"';
  }
  *to = '"';
  return cell_end;
}

static bool write_row(Encoder *self, const Word *row, Buffer *out, Fault *fault) {
  CsvWriter *csv = (CsvWriter *)self;
  Writer *writer = &csv->writer;
  char *start = out->data + out->size, *to = start;
  for (size_t i = 0; i < writer->column_count; i++) {
    const Field *field = &writer->columns[i].field;
    Value value = writer_load(writer, field, row);
    if (i) *to++ = csv->delimiter;
    if (value.kind == VALUE_TEXT) {
      to = put_text(csv, to, value.text);
    } else if (value.kind == VALUE_PACKED) {
      to = put_any(csv, to, value.text);
      if (!to) return json_refuse_field(field, fault);
    } else if (value.kind == VALUE_INSTANT) {
      to = time_write(to, row[field->at].integer);
    } else if (value.kind != VALUE_MISSING) {
      to = json_put_scalar(to, &value);
    }
  }
  if (to == start) to = stpcpy(to, "\"\"");  // a reader would skip an empty line
  *to++ = '\n';
  return writer_accept(writer, out, to);
}

static void write_header(Writer *writer, Buffer *out) {
  buffer_append(out, buffer_bytes(&((CsvWriter *)writer)->header));
}

// lua/weir/format.lua allows CSV only where there is a schema.
Writer *csv_writer_create(const EncoderSetup *setup) {
  CsvWriter *csv = writer_create(setup, sizeof *csv, NULL);
  Writer *writer = &csv->writer;
  csv->delimiter = *plan_text(setup->plan, "delimiter");
  csv->escapes_formulas = plan_flag(setup->plan, "escape_formulas");
  csv->header = arena_buffer(setup->arena, writer_max_bytes(setup->schema, 0, 0));
  char *to = csv->header.data;
  for (size_t i = 0; i < writer->column_count; i++) {
    if (i) *to++ = csv->delimiter;
    to = put_text(csv, to, bytes_of(writer->columns[i].field.name));
  }
  *to++ = '\n';
  csv->header.size = (size_t)(to - csv->header.data);
  writer->open = write_header;
  writer->encoder.row = write_row;
  writer->encoder.max_record_bytes = writer_max_bytes(setup->schema, TEXT_GROWTH, TEXT_GROWTH * JSON_PACKED_GROWTH);
  writer->encoder.max_frame_bytes = csv->header.size;
  return writer;
}
