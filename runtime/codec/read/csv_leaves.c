// CSV for codec/leaves.h. With no fields to look for, the header is told by the shape of the first rows.
#include "codec/leaves.h"
#include "codec/read/csv_cells.h"
#include "codec/read/csv_number.h"
#include "codec/read/reader.h"

enum { SAMPLED_ROWS = 100 };

typedef struct CsvLeaves {
  Reader reader;
  CsvCells header, cells;
  Buffer header_text;  // that the header's cells point into; empty until it is found
  char delimiter;
  NumberStyle numbers;
  char *packed;
} CsvLeaves;

// False at the end of the text. Blank and bad records are passed over.
static bool next_record(CsvCells *cells, Cursor *text, bool is_last, char delimiter) {
  while (text->at < text->end) {
    Cut cut = csv_cut(cells, *text, is_last, delimiter);
    if (cut == CUT_SHORT) return false;
    text->at = cells->next;
    if (cut == CUT_RECORD && csv_cells_filled(cells)) return true;
  }
  return false;
}

typedef struct Shape {
  char delimiter;
  size_t filled;  // the most cells that a row fills
  size_t score;
} Shape;

// The right delimiter cuts the longest run of rows, the header among them, into the same number of cells.
static Shape shape_by(CsvCells *cells, Cursor text, bool is_last, char delimiter) {
  Shape shape = {.delimiter = delimiter};
  size_t width = 0, run = 0;
  for (size_t row = 0; row < SAMPLED_ROWS && next_record(cells, &text, is_last, delimiter); row++) {
    run = cells->count == width ? run + 1 : 1;
    width = cells->count;
    if (width > 1 && run > shape.score) shape.score = run;
    shape.filled = max_size(shape.filled, csv_cells_filled(cells));
  }
  return shape;
}

static Shape best_shape(CsvCells *cells, Cursor text, bool is_last) {
  Shape best = shape_by(cells, text, is_last, CSV_DELIMITERS[0]);
  for (const char *delimiter = &CSV_DELIMITERS[1]; *delimiter; delimiter++) {
    Shape shape = shape_by(cells, text, is_last, *delimiter);
    if (shape.score > best.score) best = shape;
  }
  return best;
}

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
  char *to = packed_write_map_head(self->packed, width_of(self));
  if (!visitor->whole) visitor->record(visitor->context);
  for (size_t i = 0; i < width_of(self); i++) {
    Value key;
    Leaf leaf = leaf_at(self, i, &key);
    to = packed_write(packed_write(to, &key), &leaf.value);
    if (!visitor->whole) visitor->leaf(visitor->context, &leaf);
  }
  if (visitor->whole) visitor->whole(visitor->context, text_between(self->packed, to));
}

// Moves past the header, if there is one yet. A title fills at most half the cells that the table does.
static void find_header(CsvLeaves *self, Cursor *text, bool is_last) {
  Shape shape = best_shape(&self->cells, *text, is_last);
  for (Cursor rest = *text; next_record(&self->cells, &rest, is_last, shape.delimiter);) {
    if (2 * csv_cells_filled(&self->cells) <= shape.filled) continue;
    self->delimiter = shape.delimiter;
    self->numbers.prefers_comma = shape.delimiter == ';';
    buffer_append(&self->header_text, self->cells.record);
    csv_cut(&self->header, cursor_of(buffer_bytes(&self->header_text)), true, shape.delimiter);
    self->reader.line = 1 + text_line_ends(text_between(text->at, rest.at));
    *text = rest;
    return;
  }
}

static void read_records(CsvLeaves *self, Cursor *text, bool is_last, Decoded *out) {
  while (text->at < text->end) {
    Cut cut = csv_cut(&self->cells, *text, is_last, self->delimiter);
    if (cut == CUT_SHORT) return;
    Fault fault;
    if (!csv_cells_fit(&self->cells, cut, self->header.count, self->delimiter, &fault)) {
      reader_reject_bytes(&self->reader, self->cells.record, &fault, out);
    } else if (!csv_cells_are_blank(&self->cells, self->header.count)) {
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
