// CSV as people save it. A message is read as a file of its own.
#include <inttypes.h>

#include "codec/read/csv_table.h"

enum { MOST_TITLE_ROWS = 64 };

typedef struct CsvReader {
  CsvTable table;
  Bytes delimiters;  // to choose from
  bool has_started, has_header, has_noted_columns;
  bool is_skipping_line;  // the rest of one that is too long
  // While there is no header: the rows passed, and the complaint about the one that came closest.
  uint64_t title_rows;
  size_t closest;
  Fault complaint;
} CsvReader;

static DecodeResult done(CsvReader *self, Input *input) {
  self->is_skipping_line = false;
  if (!self->table.reader.setup.is_file) {
    self->has_started = self->has_header = false;
    self->title_rows = 0;
    if (!self->table.numbers.is_named) self->table.numbers.decimal = 0;
  }
  return reader_done(&self->table.reader, input);
}

// A file stops the run, and a message is one reject.
static DecodeResult give_up(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  if (self->table.reader.setup.is_file) return DECODE_FAILED;
  reader_reject_bytes(&self->table.reader, (Bytes){input->data, input->size}, fault, out);
  return done(self, input);
}

static bool is_over_limit(const CsvReader *self, const Input *input) {
  return input->size - input->at > self->table.reader.setup.message_limit;
}

static Cut cut(CsvReader *self, const Input *input, char delimiter) {
  Cursor text = input_rest(input);
  if (is_over_limit(self, input)) text.end = text.at + self->table.reader.setup.message_limit;
  return csv_cut(&self->table.cells, text, input->is_last && !is_over_limit(self, input), delimiter);
}

static DecodeResult pass_record(CsvReader *self, Input *input) {
  self->table.reader.line += self->table.cells.lines;
  input_move(input, self->table.cells.next);
  return DECODE_ON;
}

// Either its first line is too long, or a quote on that line is never closed.
static DecodeResult cut_short(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  if (!is_over_limit(self, input)) return DECODE_STARVED;
  Cursor rest = input_rest(input);
  fault_too_large(fault, &self->table.reader.setup,
                  self->table.cells.lines ? "a quote is not closed, or the record" : "the line");
  reader_reject_bytes(&self->table.reader, text_between(rest.at, rest.end), fault, out);
  self->is_skipping_line = true;
  return DECODE_ON;
}

static void skip_line(CsvReader *self, Input *input) {
  Cursor rest = input_rest(input);
  while (rest.at < rest.end && *rest.at != '\n' && *rest.at != '\r') rest.at++;
  self->is_skipping_line = rest.at == rest.end;
  input_move(input, rest.at);  // what is left is an empty line
}

// Records ------------------------------------------------------------------------------------------------------------

static DecodeResult read_record(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  Reader *reader = &self->table.reader;
  Cut result = cut(self, input, self->table.header.delimiter);
  if (result == CUT_SHORT) return cut_short(self, input, out, fault);
  if (result == CUT_RECORD && csv_cells_are_blank(&self->table.cells, self->table.header.width))
    return pass_record(self, input);
  reader->raw = self->table.cells.record;
  if (csv_cells_fit(&self->table.cells, result, self->table.header.width, self->table.header.delimiter, fault) &&
      csv_table_store(&self->table, input, reader_next_row(reader, out), fault)) {
    reader_accept_row(reader, out);
    reader_count(reader, 1);
  } else {
    reader_reject(reader, fault, out);
  }
  return pass_record(self, input);
}

// The header ---------------------------------------------------------------------------------------------------------

// The more fields it finds the better, and then the more cells. With `columns` nothing beats as many cells as those.
static uint64_t score_cells(CsvTable *table) {
  size_t found = csv_header_match(&table->header, &table->reader.paths, &table->cells).found;
  bool is_exact = table->cells.count == plan_get(table->reader.setup.plan, "columns")->count;
  return is_exact ? UINT64_MAX : (uint64_t)found << 32 | table->cells.count;
}

// Commas are common within cells, so where another delimiter splits a record as well, that one wins.
static Cut cut_by_best_delimiter(CsvReader *self, const Input *input) {
  char chosen = self->delimiters.data[0];
  uint64_t best = 0;
  for (size_t i = 0; i < self->delimiters.size; i++) {
    Cut result = cut(self, input, self->delimiters.data[i]);
    if (result == CUT_SHORT && !is_over_limit(self, input)) return result;
    uint64_t score = result == CUT_RECORD ? score_cells(&self->table) : 0;
    if (score > best || (score == best && score && chosen == ',' && self->table.cells.count > 1)) {
      chosen = self->delimiters.data[i];
      best = score;
    }
  }
  self->table.header.delimiter = chosen;
  return cut(self, input, chosen);
}

static void accept_header(CsvReader *self) {
  const Reader *reader = &self->table.reader;
  self->has_header = true;
  self->table.numbers.prefers_comma = self->table.header.delimiter == ';';
  if (self->title_rows && reader->setup.is_file) {
    console_say(reader->setup.console, "%s: the header is on line %" PRIu64 "; what is above it is skipped",
                reader->setup.source_name, reader->line);
  }
}

static void note_absent_columns(CsvReader *self) {
  Reader *reader = &self->table.reader;
  for (size_t i = 0; !self->has_noted_columns && i < reader->paths.count; i++) {
    const Binding *binding = &reader->paths.bindings[i];
    if (!binding->node || self->table.header.columns[i] != NO_COLUMN) continue;
    Fault note;
    csv_header_explain((HeaderMatch){.found = 1, .lacking = binding}, &self->table.cells, &note);
    console_say(reader->setup.console, "%s: `%s` is always missing, as %s", reader->setup.source_name,
                binding->field.name, note.detail);
  }
  self->has_noted_columns = true;
}

// With `columns` there is no header to find, and a first row that only repeats the names is passed over.
static DecodeResult use_columns(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  const Paths *paths = &self->table.reader.paths;
  const Plan *names = plan_get(self->table.reader.setup.plan, "columns");
  bool repeats_names = self->table.cells.count == names->count;
  for (size_t i = 0; repeats_names && i < min_size(names->count, MAX_CELLS); i++) {
    repeats_names = text_is_like(self->table.cells.items[i], names->items[i].text);
  }
  for (size_t i = 0; i < paths->count; i++) {
    const PathNode *node = paths->bindings[i].node;
    self->table.header.columns[i] = node && node->position <= MAX_CELLS ? (size_t)node->position - 1 : NO_COLUMN;
  }
  self->table.header.width = max_size(names->count, self->table.cells.count);
  accept_header(self);
  self->has_header = self->table.cells.count > 1 || names->count == 1;  // one cell shows no delimiter yet
  return repeats_names ? pass_record(self, input) : read_record(self, input, out, fault);
}

static void pass_title(CsvReader *self, HeaderMatch match) {
  size_t closeness = 2 * match.found + (self->table.cells.count > 1);
  if (self->title_rows++ && closeness <= self->closest) return;
  self->closest = closeness;
  if (!match.lacking) match.found = 0;  // it has every name, but is no sound record
  csv_header_explain(match, &self->table.cells, &self->complaint);
}

static DecodeResult find_header(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  Cut result = cut_by_best_delimiter(self, input);
  if (result == CUT_SHORT) return cut_short(self, input, out, fault);
  if (result == CUT_RECORD && !csv_cells_filled(&self->table.cells)) return pass_record(self, input);
  if (plan_has(self->table.reader.setup.plan, "columns")) return use_columns(self, input, out, fault);
  HeaderMatch match = csv_header_match(&self->table.header, &self->table.reader.paths, &self->table.cells);
  if (result == CUT_RECORD && header_match_is_whole(match)) {
    if (match.repeated) {
      csv_header_explain(match, &self->table.cells, fault);
      return give_up(self, input, out, fault);
    }
    accept_header(self);
    note_absent_columns(self);
    return pass_record(self, input);
  }
  pass_title(self, match);
  if (self->title_rows <= MOST_TITLE_ROWS) return pass_record(self, input);
  *fault = self->complaint;
  return give_up(self, input, out, fault);
}

// The input as a whole -----------------------------------------------------------------------------------------------

static DecodeResult start(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  Cursor rest = input_rest(input);
  if (!input->is_last && text_start_is_unsure(rest)) return DECODE_STARVED;
  self->table.reader.line = 1;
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
  if (!reader_admits(&self->table.reader, input, out)) return done(self, input);
  DecodeResult result = self->has_started ? DECODE_ON : start(self, input, out, fault);
  while (result == DECODE_ON) result = read_on(self, input, out, fault);
  return result;
}

// Life cycle ---------------------------------------------------------------------------------------------------------

static void persist(Decoder *decoder, Archive *archive) {
  CsvReader *self = (CsvReader *)decoder;
  CsvHeader *header = &self->table.header;
  reader_persist(decoder, archive);
  archive_bool(archive, &self->has_started);
  archive_bool(archive, &self->has_header);
  archive_bool(archive, &self->is_skipping_line);
  header->delimiter = (char)archive_count(archive, (size_t)header->delimiter, INT8_MAX);
  header->width = archive_count(archive, header->width, SIZE_MAX);
  self->table.numbers.decimal = (char)archive_count(archive, (size_t)self->table.numbers.decimal, INT8_MAX);
  self->table.numbers.prefers_comma = header->delimiter == ';';
  size_t count = self->table.reader.paths.count;
  archive_require(archive, archive_count(archive, count, count) == count);
  // Counted from 1, which makes NO_COLUMN 0 whatever the word size.
  for (size_t i = 0; i < count; i++) header->columns[i] = archive_count(archive, header->columns[i] + 1, MAX_CELLS) - 1;
}

Decoder *csv_reader_create(const DecoderSetup *setup, Fault *fault) {
  if (setup->leaves) return csv_leaves_create(setup, fault);
  CsvReader *self = reader_create(setup, sizeof *self, fault);
  if (!self) return NULL;
  csv_cells_init(&self->table.cells, setup->arena, setup->message_limit);
  self->table.header.columns = ARENA_ARRAY(setup->arena, size_t, self->table.reader.paths.count);
  const char *delimiter = plan_text(setup->plan, "delimiter"), *decimal = plan_text(setup->plan, "decimal");
  self->delimiters = bytes_of(delimiter ? delimiter : CSV_DELIMITERS);
  self->table.missing = plan_get(setup->plan, "missing");
  if (decimal) self->table.numbers = (NumberStyle){.decimal = *decimal, .is_named = true};
  self->table.reader.decoder.decode = decode;
  self->table.reader.decoder.persist = persist;
  return &self->table.reader.decoder;
}
