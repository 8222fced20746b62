// CSV for `leaves_list`. With no fields to look for, the header is told by the shape of the table, all of which is at
// hand.
#include "codec/leaves.h"
#include "codec/read/csv_cells.h"
#include "codec/read/csv_number.h"
#include "codec/read/reader.h"

enum { SAMPLED_ROWS = 100 };

typedef struct CsvLeaves {
  Reader reader;
  CsvCells header, cells;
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

static void visit_record(const CsvLeaves *self, NumberStyle *numbers) {
  const LeafVisitor *visitor = self->reader.setup.leaves;
  visitor->record(visitor->context);
  for (size_t i = 0; i < min_size(self->header.count, MAX_CELLS); i++) {
    Bytes name = self->header.items[i], text = i < self->cells.count ? self->cells.items[i] : (Bytes){0};
    Value key = name.size ? (Value){VALUE_TEXT, .text = name} : (Value){VALUE_INTEGER, .integer = (int64_t)i + 1};
    Leaf leaf = {&key, 1, {text.size ? VALUE_TEXT : VALUE_MISSING, .text = text}};
    bool is_code = text.size > 1 && text.data[0] == '0' && is_digit(text.data[1]);  // such as a postcode
    if (text.size && !is_code) csv_number_read(numbers, &(Field){"", TYPE_FLOAT, .unit = 1}, &leaf.value, &(Fault){0});
    visitor->leaf(visitor->context, &leaf);
  }
}

static DecodeResult decode(Decoder *decoder, Input *input, Decoded *out, Fault *fault) {
  CsvLeaves *self = (CsvLeaves *)decoder;
  Cursor text = input_rest(input);
  if (!text_start(&text, fault)) return DECODE_FAILED;
  Shape shape = best_shape(&self->cells, text, input->is_last);
  NumberStyle numbers = {.prefers_comma = shape.delimiter == ';'};
  // A title fills at most half the cells that the table does.
  while (next_record(&self->header, &text, input->is_last, shape.delimiter)) {
    if (2 * csv_cells_filled(&self->header) > shape.filled) break;
  }
  while (next_record(&self->cells, &text, input->is_last, shape.delimiter)) visit_record(self, &numbers);
  return reader_done(&self->reader, input);
}

Decoder *csv_leaves_create(const DecoderSetup *setup, Fault *fault) {
  CsvLeaves *self = reader_create(setup, sizeof *self, fault);
  if (!self) return NULL;
  csv_cells_init(&self->header, setup->arena, setup->message_limit);
  csv_cells_init(&self->cells, setup->arena, setup->message_limit);
  self->reader.decoder.decode = decode;
  return &self->reader.decoder;
}
