#include "codec/read/csv_table.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "codec/read/quick_store.h"
#include "row/number_text.h"

// Exporters that quote every cell write a missing value as "", so that is empty text only where a value is required.
static bool is_missing(const CsvTable *self, const Field *field, Bytes cell) {
  bool is_marked = false;
  for (size_t i = 0; i < self->missing->count; i++) is_marked |= bytes_equal(cell, self->missing->items[i].text);
  return is_marked || !cell.data || (cell.size == 0 && field->optional);
}

// The file has now shown its decimal mark, which may not be the one that earlier numbers were read with.
static void review_assumption(CsvTable *self) {
  const DecoderSetup *setup = &self->reader.setup;
  NumberStyle *style = &self->numbers;
  if (style->assumed != style->decimal && setup->is_file) {
    console_say(setup->console,
                "%s: line %" PRIu64
                " has `%c` as its decimal mark, but numbers such as 1%c234 above it were "
                "read with `%c`; say `decimal = \"%c\"` if that mark sets off thousands",
                setup->source_name, self->reader.line, style->decimal, style->assumed, style->assumed, style->decimal);
  }
  style->assumed = 0;
}

static bool read_cell(CsvTable *self, Binding *binding, Bytes cell, Fault *fault) {
  const Field *field = &binding->field;
  Value *value = &binding->found.value;
  *value = (Value){is_missing(self, field, cell) ? VALUE_MISSING : VALUE_TEXT, .text = cell};
  if (value->kind == VALUE_MISSING) return true;
  if (type_has_bytes(field->type)) {
    return utf8_is_valid(cell) || fault_set(fault, REASON_TYPE, "`%s` is not UTF-8; " ENCODING_ADVICE, field->name);
  }
  bool is_date = binding->time_format || (field->type == TYPE_TIME && cell.size > 4 && cell.data[4] == '-');
  if (!is_date && field->type != TYPE_BOOL && !csv_number_read(&self->numbers, field, value, fault)) return false;
  if (self->numbers.assumed && self->numbers.decimal) review_assumption(self);
  return is_date || value->kind != VALUE_TEXT || !csv_may_mean_missing(cell) ||
         fault_set(fault, REASON_TYPE, "`%s` is \"%.*s\"; if that stands for no value, say `missing = \"%.*s\"`",
                   field->name, EXCERPT(cell), EXCERPT(cell));
}

// A short record lacks its last cells, as some exporters leave empty ones off.
static inline Bytes cell_of(const CsvTable *self, size_t binding) {
  size_t column = self->header.columns[binding];
  return column < self->cells.count ? self->cells.items[column] : (Bytes){0};
}

// The usual cell, which needs no second look. A file's window is padded; libcsv's cells and messages are not.
static inline bool store_plain_cell(const CsvTable *self, const Binding *binding, Bytes cell, bool is_padded,
                                    Word *row) {
  const Field *field = &binding->field;
  if (cell.size == 0 || field->type == TYPE_BOOL || field->type == TYPE_ANY || binding->time_format || binding->counts_days) return false;
  if (field->type == TYPE_STRING) return is_padded && utf8_is_valid(cell) && quick_store_string(field, cell, row);
  Value number;
  const char *end = number_scan(cell.data, cell.data + cell.size, false, &number);
  return end && end == cell.data + cell.size && (number.kind == VALUE_INTEGER || self->numbers.decimal == '.') &&
         quick_store_number(field, field->type == TYPE_FLOAT, &number, row);
}

bool csv_table_store(CsvTable *self, const Input *input, Word *row, Fault *fault) {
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
