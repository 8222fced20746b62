// CSV as people save it. A message is read as a file of its own.
#include <inttypes.h>

#include "codec/read/csv_header.h"
#include "codec/read/csv_table.h"
#include "codec/read/formats.h"

enum { MOST_TITLE_ROWS = 64 };

typedef struct CsvReader {
  CsvTable table;
  Bytes delimiters;  // to choose from
  NameFilter names;
  bool needs_number;  // the first source has a required number or time, so no header can be stored as its row
  bool has_started, has_header, has_noted_columns, has_noted_units;
  uint64_t unit_rows_left;  // how many more rows of units may come under the header
  bool is_skipping_line;    // skipping the rest of a line that is too long or was rejected
  bool is_at_end;           // the last call of `decode` came to the end of its input
  bool follows_tear;        // a pipe's last line was cut off by a restart, so the next line may be the rest of it
  // Until the header is found: the rows skipped as titles, and the score and fault of the row most like a header.
  uint64_t title_rows;
  size_t closest;
  Fault complaint;
} CsvReader;

static void forget_file(CsvReader *self) {
  self->has_started = self->has_header = self->is_skipping_line = false;
  self->title_rows = self->unit_rows_left = self->table.header.size = 0;
  self->table.numbers.has_shown_comma = false;
  if (!self->table.numbers.is_named) self->table.numbers.decimal = 0;
}

static DecodeResult done(CsvReader *self, Input *input) {
  self->is_skipping_line = false;
  if (!self->table.reader.setup.is_stream) forget_file(self);
  return reader_done(&self->table.reader, input);
}

// The input has no usable header or encoding. For a file that stops the run, and for a message it is one reject. In a
// live stream only the current line is rejected, as the next line may be usable.
static DecodeResult give_up(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  if (self->table.reader.setup.is_live && self->table.reader.setup.is_stream) {
    Cursor line = input_rest(input);
    while (line.at < line.end && *line.at != '\n' && *line.at != '\r') line.at++;
    reader_reject_bytes(&self->table.reader, text_between(input->data + input->at, line.at), fault, out);
    self->has_started = self->is_skipping_line = true;
    return DECODE_ON;
  }
  if (self->table.reader.setup.is_stream) return DECODE_FAILED;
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

// Handles a record that does not end within the input: asks for more, or rejects the record if it is over the limit. In
// that case either its first line is too long, or a quote on that line is never closed.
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
  input_move(input, rest.at);  // the line end that remains is read as an empty line
}

// Records ------------------------------------------------------------------------------------------------------------

// Takes the current record's cells as the header.
static void adopt_header(CsvReader *self) {
  CsvTable *table = &self->table;
  csv_header_adopt(&table->reader, &table->cells);
  csv_table_keep_header(table, table->cells.record);
  table->width = table->cells.count;
  self->unit_rows_left = CSV_MOST_UNIT_ROWS;
}

// Whether the current record is a header with other columns, as a logger writes after it has been set up anew. To take
// a row for one would cost all the rows below. A row of data may hold a field's name by chance, and a row of units may
// repeat some, so a name alone is not enough.
static bool is_new_header(CsvReader *self, HeaderMatch match) {
  CsvTable *table = &self->table;
  if (!match.found_by_name || match.repeated) return false;
  if (!match.lacking && csv_table_has_only_words(table)) return true;
  if (csv_table_has_data(table) || (match.lacking && self->unit_rows_left) || table->cells.count < 2) return false;
  return csv_header_shared(buffer_bytes(&table->header), table->delimiter, &table->cells) > 1 ||
         csv_header_starts_alike(&table->reader, &table->cells);
}

// Under a header that lacks a required field every row is a reject, which is better than a value from the wrong column.
static bool take_new_header(CsvReader *self) {
  CsvTable *table = &self->table;
  const DecoderSetup *setup = &table->reader.setup;
  if (!name_filter_passes(&self->names, &table->cells) || plan_has(setup->plan, "columns")) return false;
  HeaderMatch match = csv_header_match(&table->reader, &table->cells);
  if (!is_new_header(self, match)) return false;
  adopt_header(self);
  if (setup->is_stream) {
    console_say(setup->console, "%s: line %" PRIu64 " is a new header, by which the lines below it are read: %.*s",
                setup->source_name, table->reader.line, EXCERPT(table->cells.record));
  }
  return true;
}

static bool repeats_columns(const CsvReader *self) {
  const CsvCells *cells = &self->table.cells;
  const Plan *names = plan_get(self->table.reader.setup.plan, "columns");
  bool is_same = cells->count == names->count;
  for (size_t i = 0; is_same && i < min_size(names->count, MAX_CELLS); i++)
    is_same = text_is_like(cells->items[i], names->items[i].text);
  return is_same;
}

// Whether to skip the current record, which has no numbers, as the names of `columns` or a row of units. The last row
// of a message is never skipped as units.
static bool pass_words(CsvReader *self, const Input *input) {
  const DecoderSetup *setup = &self->table.reader.setup;
  if (plan_has(setup->plan, "columns") && repeats_columns(self)) {
    self->unit_rows_left = CSV_MOST_UNIT_ROWS;
    return true;
  }
  if (self->unit_rows_left == 0 || (!setup->is_stream && self->table.cells.next == input->data + input->size))
    return false;
  self->unit_rows_left--;
  if (setup->is_stream || !self->has_noted_units) {
    console_say(setup->console,
                "%s: line %" PRIu64 " has none of the numbers or times, and is skipped as a row of units: %.*s",
                setup->source_name, self->table.reader.line, EXCERPT(self->table.cells.record));
  }
  self->has_noted_units = true;
  return true;
}

static DecodeResult emit(CsvReader *self, Input *input, Decoded *out) {
  self->unit_rows_left = 0;
  return reader_emit(&self->table.reader, input, out) ? pass_record(self, input) : DECODE_FULL;
}

static DecodeResult reject_record(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  self->unit_rows_left = 0;
  reader_reject_bytes(&self->table.reader, self->table.cells.record, fault, out);
  return pass_record(self, input);
}

// Takes a record that has been cut, and is neither blank nor the header again.
static DecodeResult take_record(CsvReader *self, Cut result, Input *input, Decoded *out, Fault *fault) {
  CsvTable *table = &self->table;
  Reader *reader = &table->reader;
  bool fits = csv_cells_fit(&table->cells, result, table->width, table->delimiter, fault);
  if (self->follows_tear)
    fits = fault_set(fault, REASON_MALFORMED, "this may be the rest of the line that was cut off");
  self->follows_tear = false;
  bool is_stored = fits && csv_table_store_quickly(table, reader_next_row(reader, out));
  if (result == CUT_RECORD && !(is_stored && self->needs_number) && take_new_header(self))
    return pass_record(self, input);
  if (is_stored) {
    self->unit_rows_left = 0;
    reader_accept_row(reader, out);
    reader_count(reader, 1);
    return pass_record(self, input);
  }
  if (result == CUT_RECORD && csv_table_has_only_words(table) && pass_words(self, input))
    return pass_record(self, input);
  return fits ? emit(self, input, out) : reject_record(self, input, out, fault);
}

static DecodeResult read_record(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  CsvTable *table = &self->table;
  Reader *reader = &table->reader;
  Cursor rest = input_rest(input);
  if (__builtin_expect(*rest.at == *BYTE_ORDER_MARK, 0) && cursor_take_word(&rest, BYTE_ORDER_MARK)) {
    input_move(input, rest.at);  // each of several joined files may start with one
    return DECODE_ON;
  }
  Cut result = cut(self, input, table->delimiter);
  if (result == CUT_SHORT) return cut_short(self, input, out, fault);
  bool is_header = csv_repeats_header(table->cells.record, buffer_bytes(&table->header));
  if (is_header || (result == CUT_RECORD && csv_cells_are_blank(&table->cells, table->width))) {
    if (is_header) self->unit_rows_left = CSV_MOST_UNIT_ROWS;
    self->follows_tear = false;
    return pass_record(self, input);
  }
  reader->record.raw = table->cells.record;
  reader->record.input = input;
  reader->record.number = reader->record.index = reader->record_count;
  return take_record(self, result, input, out, fault);
}

// The header ---------------------------------------------------------------------------------------------------------

// Scores a delimiter by the fields that its cells name, and then by the number of cells. With `columns`, exactly that
// many cells gets the top score.
static uint64_t score_cells(const CsvTable *table) {
  size_t found = csv_header_match(&table->reader, &table->cells).found;
  bool is_exact = table->cells.count == plan_get(table->reader.setup.plan, "columns")->count;
  return is_exact ? UINT64_MAX : (uint64_t)found << 32 | table->cells.count;
}

// Commas are common within cells, so another delimiter wins a tie with the comma.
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
  self->table.delimiter = chosen;
  return cut(self, input, chosen);
}

static void accept_header(CsvReader *self) {
  const Reader *reader = &self->table.reader;
  self->has_header = true;
  self->table.numbers.prefers_comma = self->table.delimiter == ';';
  if (self->title_rows && reader->setup.is_stream) {
    console_say(reader->setup.console, "%s: the header is on line %" PRIu64 "; what is above it is skipped",
                reader->setup.source_name, reader->line);
  }
}

static void note_absent_columns(const CsvReader *self, const Selection *own) {
  for (const Place *place = own->places; place < own->places + own->field_place_count; place++) {
    if (place->column != NO_COLUMN || !place->node->parent || place->binding->topic_part) continue;
    Fault note;
    csv_header_explain((HeaderMatch){.found = 1, .lacking = place}, &self->table.cells, &note);
    console_say(self->table.reader.setup.console, "%s: `%s` is always missing, as %s", own->name,
                place->binding->field.name, note.detail);
  }
}

static void take_columns_from_plan(Reader *reader) {
  for (Selection *own = reader->selections; own < reader->selections + reader->selection_count; own++) {
    for (Place *place = own->places; place < own->places + own->place_count; place++) {
      int64_t position = place->node->position;
      place->column = position && position <= MAX_CELLS ? (size_t)position - 1 : NO_COLUMN;
    }
  }
}

// With `columns` there is no header to find, and a first row that only repeats the names is passed over.
static DecodeResult use_columns(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  CsvTable *table = &self->table;
  size_t count = plan_get(table->reader.setup.plan, "columns")->count;
  take_columns_from_plan(&table->reader);
  // A file may have more columns than are named. A message has no other rows to show that its cells are not garbled.
  table->width = table->reader.setup.is_stream ? max_size(count, table->cells.count) : count;
  accept_header(self);
  self->has_header = table->cells.count > 1 || count == 1;  // a single cell does not show the delimiter yet
  if (!repeats_columns(self)) return read_record(self, input, out, fault);
  csv_table_keep_header(table, table->cells.record);
  self->unit_rows_left = CSV_MOST_UNIT_ROWS;
  return pass_record(self, input);
}

static void pass_title(CsvReader *self, HeaderMatch match) {
  size_t closeness = 2 * match.found + (self->table.cells.count > 1);
  if (self->title_rows++ && closeness <= self->closest) return;
  self->closest = closeness;
  if (!match.lacking) match.found = 0;  // the row has every name, but has a bad quote
  csv_header_explain(match, &self->table.cells, &self->complaint);
}

static DecodeResult find_header(CsvReader *self, Input *input, Decoded *out, Fault *fault) {
  Cut result = cut_by_best_delimiter(self, input);
  if (result == CUT_SHORT) return cut_short(self, input, out, fault);
  if (result == CUT_RECORD && !csv_cells_filled(&self->table.cells)) return pass_record(self, input);
  if (plan_has(self->table.reader.setup.plan, "columns")) return use_columns(self, input, out, fault);
  HeaderMatch match = csv_header_match(&self->table.reader, &self->table.cells);
  if (result == CUT_RECORD && header_match_is_whole(match)) {
    if (match.repeated) {
      csv_header_explain(match, &self->table.cells, fault);
      return give_up(self, input, out, fault);
    }
    accept_header(self);
    adopt_header(self);
    for (size_t i = 0; !self->has_noted_columns && i < self->table.reader.selection_count; i++)
      note_absent_columns(self, &self->table.reader.selections[i]);
    self->has_noted_columns = true;
    return pass_record(self, input);
  }
  pass_title(self, match);
  // A live stream may never send a header, so its lines are rejected rather than skipped as titles.
  bool is_endless = self->table.reader.setup.is_live && self->table.reader.setup.is_stream;
  if (self->title_rows <= MOST_TITLE_ROWS && !is_endless) return pass_record(self, input);
  *fault = self->complaint;
  self->title_rows = 0;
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
  if (!decoded_room(out)) return DECODE_FULL;
  if (reader_is_midway(&self->table.reader, input->data + input->at)) return emit(self, input, out);
  return self->has_header ? read_record(self, input, out, fault) : find_header(self, input, out, fault);
}

static DecodeResult decode(Decoder *decoder, Input *input, Decoded *out, Fault *fault) {
  CsvReader *self = (CsvReader *)decoder;
  if (!self->table.reader.setup.is_stream) input->size = text_without_nuls((Bytes){input->data, input->size}).size;
  if (!reader_admits(&self->table.reader, input, out)) return done(self, input);
  DecodeResult result = self->has_started ? DECODE_ON : start(self, input, out, fault);
  while (result == DECODE_ON) result = read_on(self, input, out, fault);
  self->is_at_end = result == DECODE_DONE;
  return result;
}

// Life cycle ---------------------------------------------------------------------------------------------------------

// Columns are saved counting from 1, so that NO_COLUMN is saved as 0 whatever the word size.
static size_t persist_column(size_t column, Archive *archive) {
  return archive_count(archive, column + 1, MAX_CELLS) - 1;
}

// Format 1 has no header, but a column for each field of the one source.
static void load_format_1_columns(Selection *own, Archive *archive) {
  archive_require(archive, archive_count(archive, 0, SIZE_MAX) == own->binding_count);
  for (const Binding *binding = own->bindings; binding < own->bindings + own->binding_count; binding++) {
    size_t column = persist_column(0, archive);
    if (binding->place_count) own->places[binding->places - own->places].column = column;
  }
}

static void give_column(Reader *reader, Bytes text, size_t column) {
  for (Selection *own = reader->selections; own < reader->selections + reader->selection_count; own++) {
    for (Place *place = own->places; place < own->places + own->place_count; place++) {
      if (!text.data || bytes_equal(text, bytes_of(place->text))) place->column = column;
    }
  }
}

// Saves each place's column under its name. A loader needs these when the header's text is unknown, as it is in state
// that came from format 1.
static void persist_columns_by_name(Reader *reader, Archive *archive) {
  if (archive->loading) give_column(reader, (Bytes){0}, NO_COLUMN);
  for (size_t i = 0, sources = archive_count(archive, reader->selection_count, SIZE_MAX);
       i < sources && !archive->failed; i++) {
    const Selection *own = &reader->selections[archive->loading ? 0 : i];
    for (size_t j = 0, count = archive_count(archive, own->place_count, SIZE_MAX); j < count && !archive->failed; j++) {
      Bytes text = bytes_of(archive->loading ? "" : own->places[j].text);
      archive_bytes(archive, &text);
      size_t column = persist_column(archive->loading ? 0 : own->places[j].column, archive);
      if (archive->loading && text.size) give_column(reader, text, column);
    }
  }
}

// The header is saved as text, so that a field which is added to the script finds its column.
static void persist_header(CsvReader *self, Archive *archive) {
  CsvTable *table = &self->table;
  Bytes header = buffer_bytes(&table->header);
  archive_u64(archive, &self->unit_rows_left);
  if (archive_enter(archive, "doubts")) {
    archive_bool(archive, &self->follows_tear);
    archive_bool(archive, &table->numbers.has_shown_comma);
    archive_leave(archive);
  }
  persist_columns_by_name(&table->reader, archive);
  archive_bytes(archive, &header);
  if (!archive->loading) return;
  csv_table_keep_header(table, header);
  if (plan_has(table->reader.setup.plan, "columns")) {
    take_columns_from_plan(&table->reader);
  } else if (table->header.size) {
    csv_cut(&table->cells, cursor_of(buffer_bytes(&table->header)), true, table->delimiter);
    csv_header_adopt(&table->reader, &table->cells);
  }
}

static void persist(Decoder *decoder, Archive *archive) {
  CsvReader *self = (CsvReader *)decoder;
  CsvTable *table = &self->table;
  reader_persist(decoder, archive);
  archive_bool(archive, &self->has_started);
  archive_bool(archive, &self->has_header);
  archive_bool(archive, &self->is_skipping_line);
  table->delimiter = (char)archive_count(archive, (size_t)table->delimiter, INT8_MAX);
  table->width = archive_count(archive, table->width, SIZE_MAX);
  table->numbers.decimal = (char)archive_count(archive, (size_t)table->numbers.decimal, INT8_MAX);
  table->numbers.prefers_comma = table->delimiter == ';';
  if (archive->is_format_1) {
    load_format_1_columns(table->reader.selections, archive);
  } else {
    persist_header(self, archive);
  }
}

// A stream that is not live restarts before its end only if weir was stopped within a pipe's line. The pipe's writer
// may have lived on, and then sends no header again.
static void restart(Decoder *decoder) {
  CsvReader *self = (CsvReader *)decoder;
  const DecoderSetup *setup = &self->table.reader.setup;
  reader_restart(decoder);
  self->follows_tear = self->has_header && !self->is_at_end && setup->is_stream && !setup->is_live;
  if (!self->follows_tear) forget_file(self);
}

static bool needs_number(const Selection *selection) {
  for (const Binding *binding = selection->bindings; binding < selection->bindings + selection->binding_count;
       binding++) {
    const Field *field = &binding->field;
    if (binding->is_plain && !field->optional && !type_has_bytes(field->type)) return true;
  }
  return false;
}

Decoder *csv_reader_create(const DecoderSetup *setup, Fault *fault) {
  CsvReader *self = reader_create(setup, sizeof *self, fault);
  if (!self) return NULL;
  csv_table_init(&self->table);
  name_filter_init(&self->names, &self->table.reader);
  self->needs_number = needs_number(self->table.reader.selections);
  const char *delimiter = plan_text(setup->plan, "delimiter"), *decimal = plan_text(setup->plan, "decimal");
  self->delimiters = bytes_of(delimiter ? delimiter : CSV_DELIMITERS);
  if (decimal) self->table.numbers = (NumberStyle){.decimal = *decimal, .is_named = true};
  Decoder *decoder = &self->table.reader.decoder;
  decoder->decode = decode;
  decoder->persist = persist;
  decoder->restart = restart;
  return decoder;
}
