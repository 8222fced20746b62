// CSV as people save it. A message is read as a file of its own.
#include <inttypes.h>

#include "base/utf8.h"
#include "codec/read/csv_header.h"
#include "codec/read/csv_number.h"
#include "codec/read/quick_store.h"
#include "codec/read/reader.h"
#include "row/number_text.h"

enum { MOST_TITLE_ROWS = 64 };

typedef struct CsvReader {
  Reader reader;
  CsvCells cells;
  CsvHeader header;
  NumberStyle numbers;
  Bytes delimiters;     // to choose from
  const Plan *missing;  // what cells say for no value
  bool has_noted_columns;
  bool has_started, has_header;
  bool is_skipping_line;  // the rest of one that is too long
  // While there is no header: the rows passed, and the complaint about the one that came closest.
  uint64_t title_rows;
  size_t closest;
  Fault complaint;
} CsvReader;

static DecodeResult done(CsvReader *self, Input *input) {
  self->has_started = self->has_header = self->is_skipping_line = false;
  self->title_rows = 0;
  return reader_done(&self->reader, input);
}

// A file stops the run, and a message is one reject.
static DecodeResult give_up(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  if (self->reader.setup.is_file) return DECODE_FAILED;
  reader_reject_bytes(&self->reader, (Bytes){input->data, input->size}, fault, out);
  return done(self, input);
}

static bool is_over_limit(const CsvReader *self, const Input *input) {
  return input->size - input->at > self->reader.setup.message_limit;
}

static Cut cut(CsvReader *self, const Input *input, char delimiter) {
  Cursor text = input_rest(input);
  if (is_over_limit(self, input)) text.end = text.at + self->reader.setup.message_limit;
  return csv_cut(&self->cells, text, input->is_last && !is_over_limit(self, input), delimiter);
}

static DecodeResult pass_record(CsvReader *self, Input *input) {
  self->reader.line += self->cells.lines;
  input_move(input, self->cells.next);
  return DECODE_ON;
}

// Either its first line is too long, or a quote on that line is never closed.
static DecodeResult cut_short(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  if (!is_over_limit(self, input)) return DECODE_STARVED;
  Cursor rest = input_rest(input);
  fault_too_large(fault, &self->reader.setup, self->cells.lines ? "a quote is not closed, or the record" : "the line");
  reader_reject_bytes(&self->reader, text_between(rest.at, rest.end), fault, out);
  self->is_skipping_line = true;
  return DECODE_ON;
}

static void skip_line(CsvReader *self, Input *input) {
  Cursor rest = input_rest(input);
  while (rest.at < rest.end && *rest.at != '\n' && *rest.at != '\r') rest.at++;
  self->is_skipping_line = rest.at == rest.end;
  input_move(input, rest.at);  // what is left is an empty line
}

// The header
// -----------------------------------------------------------------------------------------------------------

// Cuts the next record by the delimiter that finds the most fields in it or, failing that, the most cells.
static Cut cut_by_best_delimiter(CsvReader *self, const Input *input) {
  uint64_t best = 0;
  self->header.delimiter = self->delimiters.data[0];
  for (size_t i = 0; i < self->delimiters.size; i++) {
    Cut result = cut(self, input, self->delimiters.data[i]);
    if (result == CUT_SHORT && !is_over_limit(self, input)) return result;
    if (result != CUT_RECORD) continue;
    size_t found = csv_header_match(&self->header, &self->reader.paths, &self->cells).found;
    uint64_t score = (uint64_t)found << 32 | self->cells.count;
    if (score > best) self->header.delimiter = self->delimiters.data[i];
    if (score > best) best = score;
  }
  return cut(self, input, self->header.delimiter);
}

static void accept_header(CsvReader *self) {
  const Reader *reader = &self->reader;
  self->has_header = true;
  self->numbers.prefers_comma = self->header.delimiter == ';';
  if (self->title_rows && reader->setup.is_file) {
    console_say(reader->setup.console, "%s: the header is on line %" PRIu64 "; what is above it is skipped",
                reader->setup.source_name, reader->line);
  }
}

static void note_absent_columns(CsvReader *self) {
  Reader *reader = &self->reader;
  for (size_t i = 0; !self->has_noted_columns && i < reader->paths.count; i++) {
    const Binding *binding = &reader->paths.bindings[i];
    if (!binding->node || self->header.columns[i] != NO_COLUMN) continue;
    console_say(reader->setup.console, "%s: the header has no `%s`, so that field is always missing",
                reader->setup.source_name, binding->path);
  }
  self->has_noted_columns = true;
}

// With `columns` there is no header to find, and a first row that only repeats the names is passed over.
static DecodeResult use_columns(CsvReader *self, Input *input) {
  const Paths *paths = &self->reader.paths;
  const Plan *names = plan_get(self->reader.setup.plan, "columns");
  bool repeats_names = self->cells.count == names->count;
  for (size_t i = 0; repeats_names && i < min_size(names->count, MAX_CELLS); i++) {
    repeats_names = text_is_like(self->cells.items[i], names->items[i].text);
  }
  for (size_t i = 0; i < paths->count; i++) {
    const PathNode *node = paths->bindings[i].node;
    self->header.columns[i] = node && node->position <= MAX_CELLS ? (size_t)node->position - 1 : NO_COLUMN;
  }
  self->header.width = max_size(names->count, self->cells.count);
  accept_header(self);
  return repeats_names ? pass_record(self, input) : DECODE_ON;
}

static DecodeResult find_header(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  Cut result = cut_by_best_delimiter(self, input);
  if (result == CUT_SHORT) return cut_short(self, input, out, fault);
  if (result == CUT_RECORD && !csv_cells_filled(&self->cells)) return pass_record(self, input);
  if (plan_has(self->reader.setup.plan, "columns")) return use_columns(self, input);
  HeaderMatch match = csv_header_match(&self->header, &self->reader.paths, &self->cells);
  if (result == CUT_RECORD && header_match_is_whole(match)) {
    if (match.repeated) {
      csv_header_explain(match, &self->cells, fault);
      return give_up(self, input, out, fault);
    }
    accept_header(self);
    note_absent_columns(self);
    return pass_record(self, input);
  }
  size_t closeness = 2 * match.found + (self->cells.count > 1);
  if (self->title_rows++ == 0 || closeness > self->closest) {
    self->closest = closeness;
    csv_header_explain((HeaderMatch){match.lacking ? match.found : 0, match.lacking, NULL}, &self->cells,
                       &self->complaint);
  }
  if (self->title_rows <= MOST_TITLE_ROWS) return pass_record(self, input);
  *fault = self->complaint;
  return give_up(self, input, out, fault);
}

// Records
// --------------------------------------------------------------------------------------------------------------

// Exporters that quote every cell write a missing value as "", so that is empty text only where a value is required.
static bool is_missing(const CsvReader *self, const Field *field, Bytes cell) {
  bool is_marked = false;
  for (size_t i = 0; i < self->missing->count; i++) is_marked |= bytes_equal(cell, self->missing->items[i].text);
  return is_marked || !cell.data || (cell.size == 0 && field->optional);
}

static bool read_cell(CsvReader *self, Binding *binding, Bytes cell, Fault *fault) {
  const Field *field = &binding->field;
  Value *value = &binding->found.value;
  *value = (Value){is_missing(self, field, cell) ? VALUE_MISSING : VALUE_TEXT, .text = cell};
  if (value->kind == VALUE_MISSING) return true;
  if (field->type == TYPE_STRING) {
    return utf8_is_valid(cell) || fault_set(fault, REASON_TYPE, "`%s` is not UTF-8; " ENCODING_ADVICE, field->name);
  }
  bool is_date = binding->time_format || (field->type == TYPE_TIME && cell.size > 4 && cell.data[4] == '-');
  if (!is_date && field->type != TYPE_BOOL && !csv_number_read(&self->numbers, field, value, fault)) return false;
  return is_date || value->kind != VALUE_TEXT || !csv_may_mean_missing(cell) ||
         fault_set(fault, REASON_TYPE, "`%s` is \"%.*s\"; if that stands for no value, say `missing = \"%.*s\"`",
                   field->name, EXCERPT(cell), EXCERPT(cell));
}

// A short record lacks its last cells, as some exporters leave empty ones off.
static inline Bytes cell_of(const CsvReader *self, size_t binding) {
  size_t column = self->header.columns[binding];
  return column < self->cells.count ? self->cells.items[column] : (Bytes){0};
}

// The usual cell, which needs no second look. A file's window is padded; libcsv's cells and messages are not.
static inline bool store_plain_cell(const CsvReader *self, const Binding *binding, Bytes cell, bool is_padded,
                                    Word *row) {
  const Field *field = &binding->field;
  if (cell.size == 0 || field->type == TYPE_BOOL || binding->time_format || binding->counts_days) return false;
  if (field->type == TYPE_STRING) return is_padded && utf8_is_valid(cell) && quick_store_string(field, cell, row);
  Value number;
  const char *end = number_scan(cell.data, cell.data + cell.size, false, &number);
  return end && end == cell.data + cell.size && (number.kind == VALUE_INTEGER || self->numbers.decimal == '.') &&
         quick_store_number(field, field->type == TYPE_FLOAT, &number, row);
}

static bool store_cells(CsvReader *self, const Input *input, Word *row, Fault *fault) {
  const Paths *paths = &self->reader.paths;
  bool may_be_plain = self->missing->count == 0 && !self->reader.setup.forgoes_layouts;
  bool is_padded = self->reader.setup.is_file && !self->cells.has_quotes;
  for (size_t i = 0; i < paths->count; i++) {
    Binding *binding = &paths->bindings[i];
    Bytes cell = cell_of(self, i);
    if (may_be_plain && store_plain_cell(self, binding, cell, is_padded, row)) continue;
    if (!binding->node) binding->found.value = reader_meta(&self->reader, binding->meta, input);
    if (binding->node && !read_cell(self, binding, cell, fault)) return false;
    if (!binding_store(binding, row, &binding->found.value, fault)) return false;
  }
  return true;
}

// In a table of one column, "" is a row.
static bool is_blank(const CsvReader *self) {
  const Bytes *first = self->cells.items;
  return !first->size && !csv_cells_filled(&self->cells) && !(self->header.width == 1 && first->data);
}

static DecodeResult read_record(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  Reader *reader = &self->reader;
  Cut result = cut(self, input, self->header.delimiter);
  if (result == CUT_SHORT) return cut_short(self, input, out, fault);
  if (result == CUT_RECORD && is_blank(self)) return pass_record(self, input);
  reader->raw = self->cells.record;
  if (csv_cells_fit(&self->cells, result, self->header.width, self->header.delimiter, fault) &&
      store_cells(self, input, reader_next_row(reader, out), fault)) {
    reader_accept_row(reader, out);
    reader_count(reader, 1);
  } else {
    reader_reject(reader, fault, out);
  }
  return pass_record(self, input);
}

static DecodeResult start(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  Cursor rest = input_rest(input);
  if (!input->is_last && text_start_is_unsure(rest)) return DECODE_STARVED;
  self->reader.line = 1;
  if (!text_start(&rest, fault)) return give_up(self, input, out, fault);
  self->has_started = true;
  input_move(input, rest.at);
  return DECODE_ON;
}

static DecodeResult run_out(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  if (!input->is_last) return DECODE_STARVED;
  if (self->has_header || self->title_rows == 0) return done(self, input);
  *fault = self->complaint;
  return give_up(self, input, out, fault);
}

static DecodeResult read_on(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  if (self->is_skipping_line) skip_line(self, input);
  if (input->at == input->size) return run_out(self, input, out, fault);
  if (out->count == out->capacity) return DECODE_FULL;
  return self->has_header ? read_record(self, input, out, fault) : find_header(self, input, out, fault);
}

static DecodeResult decode(Decoder *decoder, Input *input, Decoded *out, Fault *fault) {
  CsvReader *self = (CsvReader *)decoder;
  if (!reader_admits(&self->reader, input, out)) return done(self, input);
  DecodeResult result = self->has_started ? DECODE_ON : start(self, input, out, fault);
  while (result == DECODE_ON) result = read_on(self, input, out, fault);
  return result;
}

// Life cycle
// -----------------------------------------------------------------------------------------------------------

static void persist(Decoder *decoder, Archive *archive) {
  CsvReader *self = (CsvReader *)decoder;
  CsvHeader *header = &self->header;
  reader_persist(decoder, archive);
  archive_bool(archive, &self->has_started);
  archive_bool(archive, &self->has_header);
  archive_bool(archive, &self->is_skipping_line);
  header->delimiter = (char)archive_count(archive, (size_t)header->delimiter, INT8_MAX);
  header->width = archive_count(archive, header->width, SIZE_MAX);
  self->numbers.decimal = (char)archive_count(archive, (size_t)self->numbers.decimal, INT8_MAX);
  self->numbers.prefers_comma = header->delimiter == ';';
  size_t count = self->reader.paths.count;
  archive_require(archive, archive_count(archive, count, count) == count);
  // Counted from 1, which makes NO_COLUMN 0 whatever the word size.
  for (size_t i = 0; i < count; i++) header->columns[i] = archive_count(archive, header->columns[i] + 1, MAX_CELLS) - 1;
}

Decoder *csv_reader_create(const DecoderSetup *setup, Fault *fault) {
  if (setup->leaves) return csv_leaves_create(setup, fault);
  CsvReader *self = reader_create(setup, sizeof *self, fault);
  if (!self) return NULL;
  csv_cells_init(&self->cells, setup->arena, setup->message_limit);
  self->header.columns = ARENA_ARRAY(setup->arena, size_t, self->reader.paths.count);
  const char *delimiter = plan_text(setup->plan, "delimiter"), *decimal = plan_text(setup->plan, "decimal");
  self->delimiters = bytes_of(delimiter ? delimiter : CSV_DELIMITERS);
  self->missing = plan_get(setup->plan, "missing");
  if (decimal) self->numbers = (NumberStyle){.decimal = *decimal, .is_named = true};
  self->reader.decoder.decode = decode;
  self->reader.decoder.persist = persist;
  return &self->reader.decoder;
}
