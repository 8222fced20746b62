// CSV for codec/leaves.h.
#include "codec/leaves.h"
#include "codec/read/csv_header.h"
#include "codec/read/csv_layout.h"
#include "codec/read/csv_number.h"
#include "codec/read/formats.h"
#include "codec/read/reader.h"

typedef struct CsvLeaves {
  Reader reader;
  CsvCells header, cells;
  Buffer header_text;  // the header's cells point into this; empty until the header is found
  char delimiter;
  bool has_names;  // the header has names, and is not a row of data that stands in for one
  NumberStyle numbers;
  char *packed;
} CsvLeaves;

static size_t width_of(const CsvLeaves *self) { return min_size(self->header.count, MAX_CELLS); }

static Leaf leaf_at(CsvLeaves *self, size_t column, Value *key) {
  Bytes name = self->header.items[column], text = column < self->cells.count ? self->cells.items[column] : (Bytes){0};
  *key = name.size ? (Value){VALUE_TEXT, .text = name} : (Value){VALUE_INTEGER, .integer = (int64_t)column + 1};
  Leaf leaf = {key, 1, {text.size ? VALUE_TEXT : VALUE_MISSING, .text = text}, text};
  bool is_code = text.size > 1 && text.data[0] == '0' && is_digit(text.data[1]);  // such as a postcode
  const Plan *flags = self->reader.setup.leaves->text_columns;
  bool stays_text = is_code || (flags && column < flags->count && flags->items[column].integer);
  Fault unused;
  if (text.size && !stays_text) csv_number_read(&self->numbers, &(Field){"", .type = TYPE_FLOAT}, &leaf.value, &unused);
  return leaf;
}

static void visit_record(CsvLeaves *self) {
  const LeafVisitor *visitor = self->reader.setup.leaves;
  char *to = packed_write_head(self->packed, TOKEN_MAP, width_of(self));
  if (!visitor->whole) visitor->record(visitor->context);
  for (size_t i = 0; i < width_of(self); i++) {
    Value key;
    Leaf leaf = leaf_at(self, i, &key);
    to = packed_write(packed_write(to, &key), &leaf.value);
    if (!visitor->whole) visitor->leaf(visitor->context, &leaf);
  }
  if (visitor->whole) visitor->whole(visitor->context, text_between(self->packed, to));
}

// Moves past the header and any rows of units, if there is a header yet.
static void find_header(CsvLeaves *self, Cursor *text, bool is_last) {
  CsvLayout layout = csv_layout_of(&self->cells, *text, is_last);
  if (!layout.header) return;
  self->delimiter = layout.delimiter;
  self->has_names = layout.has_names;
  self->numbers.prefers_comma = layout.delimiter == ';';
  csv_cut(&self->cells, (Cursor){layout.header, text->end}, is_last, layout.delimiter);
  buffer_append(&self->header_text, self->cells.record);
  csv_cut(&self->header, cursor_of(buffer_bytes(&self->header_text)), true, layout.delimiter);
  self->reader.line = 1 + text_line_ends(text_between(text->at, layout.data));
  text->at = layout.data;
}

// Only a real header is skipped when it repeats. A row of data that stands in for a header may recur as data.
static bool is_header_again(const CsvLeaves *self) {
  Bytes header = buffer_bytes(&self->header_text);
  return self->has_names && csv_repeats_header(self->cells.record, header);
}

static void read_records(CsvLeaves *self, Cursor *text, bool is_last, Decoded *out) {
  while (text->at < text->end) {
    Cut cut = csv_cut(&self->cells, *text, is_last, self->delimiter);
    if (cut == CUT_SHORT) return;
    Fault fault;
    if (!csv_cells_fit(&self->cells, cut, self->header.count, self->delimiter, &fault)) {
      reader_reject_bytes(&self->reader, self->cells.record, &fault, out);
    } else if (!csv_cells_are_blank(&self->cells, self->header.count) && !is_header_again(self)) {
      visit_record(self);
    }
    self->reader.line += self->cells.lines;
    text->at = self->cells.next;
  }
}

static DecodeResult decode(Decoder *decoder, Input *input, Decoded *out, Fault *fault) {
  CsvLeaves *self = (CsvLeaves *)decoder;
  Cursor text = input_rest(input);
  if (!self->header_text.size && !text_start(&text, fault)) return DECODE_FAILED;
  if (!self->header_text.size) find_header(self, &text, input->is_last);
  if (self->header_text.size) read_records(self, &text, input->is_last, out);
  input_move(input, text.at);
  if (cursor_left(&text) <= self->reader.setup.message_limit) return input->is_last ? DECODE_DONE : DECODE_STARVED;
  fault_too_large(fault, &self->reader.setup, "a quote is not closed, or a record");
  return DECODE_FAILED;
}

// Records are cut from the whole window, so the buffers are sized for that.
Decoder *csv_leaves_create(const DecoderSetup *setup, Fault *fault) {
  CsvLeaves *self = reader_create(setup, sizeof *self, fault);
  if (!self) return NULL;
  size_t window = setup->message_limit + INPUT_CHUNK_BYTES;
  csv_cells_init(&self->header, setup->arena, window);
  csv_cells_init(&self->cells, setup->arena, window);
  self->header_text = arena_buffer(setup->arena, window);
  self->packed = arena_take(setup->arena, 2, window + (uint64_t)(MAX_CELLS + 1) * PACKED_NUMBER_BYTES);
  self->reader.decoder.decode = decode;
  return &self->reader.decoder;
}
