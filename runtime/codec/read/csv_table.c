#include "codec/read/csv_table.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "codec/json.h"
#include "codec/read/quick_store.h"
#include "row/number_text.h"

enum { HEADER_BYTES = 256 * 1024 };

// Cells --------------------------------------------------------------------------------------------------------------

// A short record lacks its last cells, as some exporters leave empty ones off.
static inline Bytes cell_at(const CsvTable *self, size_t column) {
  return column < self->cells.count ? self->cells.items[column] : (Bytes){0};
}

// Exporters that quote every cell write a missing value as "", so that is empty text only where a value is required.
static bool is_missing(const Plan *marks, const Field *field, Bytes cell) {
  return !cell.data || (cell.size == 0 && field->optional) ||
         value_is_listed(&(Value){VALUE_TEXT, .text = cell}, marks);
}

// Called once the file has shown its decimal mark. Warns if earlier numbers were read with the other mark.
static void review_assumption(CsvTable *self) {
  const DecoderSetup *setup = &self->reader.setup;
  NumberStyle *style = &self->numbers;
  if (style->assumed != style->decimal && setup->is_stream) {
    console_say(setup->console,
                "%s: line %" PRIu64
                " has `%c` as its decimal mark, but numbers such as 1%c234 above it were "
                "read with `%c`; say `decimal = \"%c\"` if that mark sets off thousands",
                setup->source_name, self->reader.line, style->decimal, style->assumed, style->assumed, style->decimal);
  }
  style->assumed = 0;
}

// Leaves the cell as text if it spells no number.
static bool read_number(CsvTable *self, const Field *field, Value *cell, Fault *fault) {
  if (!csv_number_read(&self->numbers, field, cell, fault)) return false;
  if (self->numbers.assumed && self->numbers.decimal) review_assumption(self);
  return true;
}

// An `any` is written as JSON. A plain word, as a person would type it, is taken as text.
static bool read_any(CsvTable *self, const Field *field, Value *cell, Fault *fault) {
  Bytes text = cell->text;
  self->packed.size = 0;
  if (json_to_packed(text, &self->packed, self->reader.setup.depth_limit, fault)) {
    *cell = (Value){VALUE_PACKED, .text = buffer_bytes(&self->packed)};
    return true;
  }
  if (text.size == 0 || (*text.data != '{' && *text.data != '[')) return true;
  if (fault->reason == REASON_RANGE)
    return fault_set(fault, REASON_RANGE, "`%s` is too long for any(%zu)", field->name, field->max_bytes);
  fault->reason = REASON_TYPE;
  return fault_prefix(fault, "`%s` is ", field->name);
}

// A map of cells -----------------------------------------------------------------------------------------------------

static Value column_name(const CsvTable *self, size_t column) {
  const Plan *listed = plan_get(self->reader.setup.plan, "columns");
  Bytes name = column < listed->count                         ? listed->items[column].text
               : !listed->count && column < self->names.count ? self->names.items[column]
                                                              : (Bytes){0};
  return name.size ? (Value){VALUE_TEXT, .text = name} : (Value){VALUE_INTEGER, .integer = (int64_t)column + 1};
}

// For a cell with no declared type: makes it a number only if nothing is lost. So 007 stays text as a code, and so does
// 1,234 where it is ambiguous.
static Value guess_value(CsvTable *self, Value text) {
  Value number = text;
  Fault unused;
  bool is_code = text.text.size > 1 && text.text.data[0] == '0' && is_digit(text.text.data[1]);
  if (is_code || !read_number(self, &(Field){"", .type = TYPE_FLOAT}, &number, &unused)) return text;
  return number.kind == VALUE_REAL && fabs(number.real) >= 0x1p53 ? text : number;
}

static bool read_as(CsvTable *self, const Field *field, const Value *name, Value *cell, Fault *fault) {
  Word flag[2];
  if (field->type == TYPE_ANY) *cell = guess_value(self, *cell);
  if (field->type == TYPE_BOOL && field_store(&(Field){"", TYPE_BOOL, .value_words = 1}, flag, cell, fault) &&
      !is_digit(*cell->text.data)) {
    *cell = (Value){VALUE_BOOL, .integer = flag->integer};
  }
  if (field->type != TYPE_INT && field->type != TYPE_FLOAT) return true;
  if (!read_number(self, field, cell, fault))
    return name->kind == VALUE_TEXT && fault_prefix(fault, "`%.*s`: ", EXCERPT(name->text));
  Value number;
  if (cell->kind == VALUE_TEXT && number_from_text(cell->text, &number)) *cell = number;
  return true;
}

// A cell such as (3.75) may be meant as a number, so the first text cell that `unpivot` skips in each column is
// reported on the console.
static void mention_text(CsvTable *self, size_t column, const Value *name, Bytes cell) {
  enum { MOST_MENTIONS = 10 };
  uint64_t *word = &self->mentioned_columns[column / 64], bit = UINT64_C(1) << column % 64;
  if (*word & bit || self->mentions == MOST_MENTIONS || name->kind != VALUE_TEXT) return;
  *word |= bit;
  self->mentions++;
  console_say(self->reader.setup.console,
              "%s: line %" PRIu64 ": `%.*s` is \"%.*s\"; `unpivot` gives no row for cells that are no numbers",
              self->reader.selections[self->reader.serving].name, self->reader.line, EXCERPT(name->text),
              EXCERPT(cell));
}

static bool is_read_by(const Place *places, size_t count, size_t column) {
  for (size_t i = 0; i < count; i++) {
    if (places[i].column == column) return true;
  }
  return false;
}

static bool pack_cells(const Record *record, const Place *except, size_t count, const Field *field, Bytes *packed,
                       Fault *fault) {
  CsvTable *self = record->context;
  const Plan *marks = self->reader.selections[self->reader.serving].missing;
  char *start = self->packed.data + PACKED_HEAD_BYTES, *to = start;
  size_t entries = 0;
  for (size_t column = 0; column < min_size(self->width, MAX_CELLS); column++) {
    Value name = column_name(self, column), cell = {VALUE_TEXT, .text = cell_at(self, column)};
    if (is_read_by(except, count, column) || (name.kind != VALUE_TEXT && cell.text.size == 0)) continue;
    if (is_missing(marks, &as_written, cell.text)) {
      cell.kind = VALUE_MISSING;
    } else if (!read_as(self, field, &name, &cell, fault)) {
      return false;
    }
    if (cell.kind == VALUE_TEXT && (field->type == TYPE_INT || field->type == TYPE_FLOAT))
      mention_text(self, column, &name, cell.text);
    to = packed_write(packed_write(to, &name), &cell);
    entries++;
  }
  *packed = text_between(packed_write_head_before(start, TOKEN_MAP, entries), to);
  return true;
}

// Fields -------------------------------------------------------------------------------------------------------------

static bool load(const Record *record, const Place *place, const Field *field, Value *value, Fault *fault) {
  CsvTable *self = record->context;
  Bytes cell = cell_at(self, place->column);
  *value = (Value){place->node->parent ? VALUE_TEXT : VALUE_PACKED, .text = cell};
  if (value->kind == VALUE_PACKED) return pack_cells(record, NULL, 0, field, &value->text, fault);
  if (place->binding ? is_missing(place->binding->missing, field, cell) : !cell.data) value->kind = VALUE_MISSING;
  if (value->kind == VALUE_MISSING || field->type == TYPE_BOOL) return true;
  if (type_has_bytes(field->type)) {
    if (!utf8_is_valid(cell)) return fault_set(fault, REASON_TYPE, "`%s` is not UTF-8; " ENCODING_ADVICE, field->name);
    return field->type == TYPE_STRING || read_any(self, field, value, fault);
  }
  if (!place->binding) return read_number(self, field, value, fault);
  if (place->binding->time_format || (field->type == TYPE_TIME && cell.size > 4 && cell.data[4] == '-')) return true;
  if (!read_number(self, field, value, fault)) return false;
  return value->kind != VALUE_TEXT || !csv_may_mean_missing(cell) ||
         fault_set(fault, REASON_TYPE, "`%s` is \"%.*s\"; if that stands for no value, say `missing = \"%.*s\"`",
                   field->name, EXCERPT(cell), EXCERPT(cell));
}

// A fast path for a cell that needs no conversion. `is_padded` says that bytes after the cell are readable, which is
// true in a file's window, but not in a message or in libcsv's cells.
static inline bool store_plain_cell(const CsvTable *self, const Field *field, Bytes cell, bool is_padded, Word *row) {
  if (cell.size == 0 || field->type == TYPE_BOOL || field->type == TYPE_ANY) return false;
  field_set_present(field, row);
  if (field->type == TYPE_STRING) return is_padded && utf8_is_valid(cell) && quick_store_string(field, cell, row);
  Value number = {0};
  const char *end = number_scan(cell.data, cell.data + cell.size, false, &number);
  return end && end == cell.data + cell.size && (number.kind == VALUE_INTEGER || self->numbers.decimal == '.') &&
         quick_store_number(field->type, field->unit, &number, row + field->at);
}

bool csv_table_store_quickly(CsvTable *self, Word *row) {
  Reader *reader = &self->reader;
  Selection *selection = reader->selections;
  if (reader->selection_count > 1 || selection->condition_count || selection->unpivot || reader->setup.only_parses)
    return false;
  bool is_padded = reader->setup.is_stream && !self->cells.has_quotes;
  Fault unused;
  for (Binding *binding = selection->bindings, *end = binding + selection->binding_count; binding < end; binding++) {
    if (binding->is_plain &&
        store_plain_cell(self, &binding->field, cell_at(self, binding->places->column), is_padded, row))
      continue;
    if (!binding_fill(binding, &reader->record, row, &unused)) return false;
  }
  return true;
}

// Units --------------------------------------------------------------------------------------------------------------

typedef struct Probe {
  bool has_number_field, has_number, would_fail;
  bool has_word, has_mark;  // `has_mark` is for a missing-value mark such as NA, which data rows have too
  bool has_dash;            // which may be such a mark, or stand for no unit
  bool has_text;            // in a field that is no number or time
} Probe;

// A number or a time that does not fit its field is data all the same. A unit such as m3/h or 15s has few digits.
static bool looks_like_data(Bytes cell) {
  size_t digits = 0, others = 0;
  for (size_t i = 0; i < cell.size; i++) {
    digits += is_digit(cell.data[i]);
    others += !is_digit(cell.data[i]) && !strchr("+-.,:% ", cell.data[i]);
  }
  return digits >= 4 || (digits && !others);
}

// A spreadsheet writes an error as #DIV/0! or the like.
static bool stands_for_number(Bytes cell) {
  Value number;
  return number_from_text(cell, &number) || (cell.size > 1 && *cell.data == '#');
}

static void probe_field(CsvTable *self, const Binding *binding, Probe *probe) {
  if (!binding->place_count) return;
  Value text = {VALUE_TEXT, .text = cell_at(self, binding->places->column)};
  bool is_mark = csv_may_mean_missing(text.text);
  if (type_has_bytes(binding->field.type) || binding->field.type == TYPE_BOOL) {
    probe->has_text |= text.text.size && !is_mark;
    return;
  }
  Binding trial = *binding;
  Word cell[2];
  Fault fault;
  trial.field.at = 0;
  bool is_stored = binding_fill(&trial, &self->reader.record, cell, &fault);
  probe->has_number_field = true;
  *(!is_mark ? &probe->has_word : *text.text.data == '-' ? &probe->has_dash : &probe->has_mark) |= text.text.size > 0;
  probe->would_fail |= !is_stored;
  probe->has_number |= (is_stored && !field_is_missing(&trial.field, cell)) || looks_like_data(text.text) ||
                       stands_for_number(text.text) || value_is_listed(&text, binding->missing);
}

bool csv_table_has_only_words(CsvTable *self) {
  Probe probe = {0};
  for (const Selection *own = self->reader.selections, *end = own + self->reader.selection_count; own < end; own++) {
    for (size_t i = 0; i < own->binding_count && !probe.has_number; i++) probe_field(self, &own->bindings[i], &probe);
  }
  *(probe.has_text ? &probe.has_mark : &probe.has_word) |= probe.has_dash;
  return probe.has_number_field && !probe.has_number && probe.would_fail && (probe.has_word || !probe.has_mark);
}

bool csv_table_has_data(const CsvTable *self) {
  for (size_t i = 0; i < min_size(self->cells.count, MAX_CELLS); i++) {
    if (looks_like_data(self->cells.items[i])) return true;
  }
  return false;
}

// Building -----------------------------------------------------------------------------------------------------------

// The most that a map of a record's cells takes: each name and each cell gets a head, or becomes a number.
static uint64_t map_bytes(const CsvTable *self) {
  const Plan *listed = plan_get(self->reader.setup.plan, "columns");
  uint64_t bytes =
      self->reader.setup.message_limit + self->header.capacity + (uint64_t)(MAX_CELLS + 1) * 2 * PACKED_NUMBER_BYTES;
  for (size_t i = 0; i < listed->count; i++) bytes += listed->items[i].text.size;
  return bytes;
}

void csv_table_init(CsvTable *self) {
  Reader *reader = &self->reader;
  Arena *arena = reader->setup.arena;
  csv_cells_init(&self->cells, arena, reader->setup.message_limit);
  self->header = arena_buffer(arena, min_size(reader->setup.message_limit, HEADER_BYTES));
  reader->record = (Record){load, pack_cells, self, .is_in_stream = reader->setup.is_stream};
  bool makes_maps = reader->paths.root.is_read;
  size_t largest_any = 0;
  for (const Selection *own = reader->selections; own < reader->selections + reader->selection_count; own++) {
    makes_maps |= own->unpivot != NULL;
    for (size_t f = 0; f < own->schema->count; f++) {
      const Field *field = &own->schema->fields[f];
      if (field->type == TYPE_ANY) largest_any = max_size(largest_any, field->max_bytes);
    }
  }
  if (makes_maps) csv_cells_init(&self->names, arena, self->header.capacity);
  self->packed = arena_buffer(arena, (makes_maps ? map_bytes(self) : 0) + largest_any);
}

void csv_table_keep_header(CsvTable *self, Bytes header) {
  buffer_truncate(&self->header, 0);
  buffer_append(&self->header, header);
  self->names.count = 0;
  if (self->names.items && self->header.size)
    csv_cut(&self->names, cursor_of(buffer_bytes(&self->header)), true, self->delimiter);
}
