#include "codec/read/csv_cells.h"

void csv_cells_init(CsvCells *cells, Arena *arena, size_t record_limit) {
  cells->items = ARENA_ARRAY(arena, Bytes, MAX_CELLS);
  cells->entry = arena_buffer(arena, (uint64_t)record_limit + 2);
  cells->unquoted = arena_buffer(arena, record_limit);
}

static inline void add_cell(CsvCells *cells, Bytes cell) {
  if (cells->count < MAX_CELLS) cells->items[cells->count] = cell;
  cells->count++;
}

static inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }

// Notes that the record's last line ends at `at`. False if the text ends too soon to tell.
static inline bool end_line(CsvCells *cells, Cursor text, const char *at, bool is_last) {
  if (!is_last && (at == text.end || (*at == '\r' && at + 1 == text.end))) return false;
  cells->record = text_between(text.at, at);
  Cursor rest = {at, text.end};
  cursor_take(&rest, '\r');
  cursor_take(&rest, '\n');
  cells->next = rest.at;
  cells->lines++;
  return true;
}

// Records with quotes, through libcsv --------------------------------------------------------------------------------

static void on_cell(void *data, size_t size, void *context) {
  CsvCells *cells = context;
  Bytes cell = {data ? cells->unquoted.data + cells->unquoted.size : NULL, size};
  if (data) buffer_append(&cells->unquoted, (Bytes){data, size});
  add_cell(cells, cell);
}

static void on_record(int terminator, void *context) { ((CsvCells *)context)->has_ended = true; }

// Gives libcsv our own buffer, which is large enough that libcsv never allocates.
static void restart_parser(CsvCells *cells, char delimiter, unsigned char options) {
  csv_init(&cells->parser, options | CSV_EMPTY_IS_NULL);
  csv_set_delim(&cells->parser, (unsigned char)delimiter);
  cells->parser.entry_buf = (unsigned char *)cells->entry.data;
  cells->parser.entry_size = cells->entry.capacity;
  cells->count = cells->unquoted.size = cells->lines = 0;
  cells->has_quotes = true;
  cells->has_ended = false;
}

static Cut parse_lines(CsvCells *cells, Cursor text, bool is_last, uint64_t most_lines) {
  for (const char *line = text.at; cells->lines < most_lines; line = cells->next) {
    const char *end = line;
    while (end < text.end && !is_line_end(*end)) end++;
    if (!end_line(cells, text, end, is_last)) return CUT_SHORT;
    size_t size = (size_t)(cells->next - line);
    if (csv_parse(&cells->parser, line, size, on_cell, on_record, cells) != size) break;
    if (cells->has_ended) return CUT_RECORD;
    if (is_last && cells->next == text.end) {
      return csv_fini(&cells->parser, on_cell, on_record, cells) == 0 ? CUT_RECORD : CUT_BAD_QUOTE;
    }
  }
  return CUT_BAD_QUOTE;
}

// A stray quote, as in `5" pipe`, is taken as text only within one line, so that it cannot swallow other records.
static Cut cut_quoted(CsvCells *cells, Cursor text, bool is_last, char delimiter) {
  restart_parser(cells, delimiter, CSV_STRICT | CSV_STRICT_FINI);
  Cut cut = parse_lines(cells, text, is_last, UINT64_MAX);
  if (cut != CUT_BAD_QUOTE) return cut;
  bool is_stray = cells->lines == 1 && !cells->parser.quoted;
  restart_parser(cells, delimiter, (is_stray ? 0 : CSV_STRICT) | CSV_STRICT_FINI);
  return parse_lines(cells, text, is_last, 1);
}

// Records without quotes, which are cut in place ---------------------------------------------------------------------

static inline void add_plain_cell(CsvCells *cells, const char *start, const char *end) {
  Bytes cell = text_trim(text_between(start, end));
  add_cell(cells, cell.size ? cell : (Bytes){0});
}

// The first byte that may be a delimiter, a quote or a line end: the delimiter, or any byte up to '"' in ASCII.
static inline const char *find_special(const char *at, const char *end, char delimiter) {
  for (; end - at >= 8; at += 8) {
    uint64_t word = load_text_word(at);
    uint64_t found = bytes_below(word, '"' + 1) | bytes_below(word ^ EACH_BYTE((unsigned char)delimiter), 1);
    if (found) return at + first_marked(found);
  }
  while (at < end && *at != delimiter && (unsigned char)*at > '"') at++;
  return at;
}

Cut csv_cut(CsvCells *cells, Cursor text, bool is_last, char delimiter) {
  cells->count = cells->lines = 0;
  cells->has_quotes = false;
  const char *start = text.at, *at = start;
  for (; (at = find_special(at, text.end, delimiter)) < text.end && !is_line_end(*at); at++) {
    if (*at == '"') return cut_quoted(cells, text, is_last, delimiter);
    if (*at != delimiter) continue;
    add_plain_cell(cells, start, at);
    start = at + 1;
  }
  add_plain_cell(cells, start, at);
  return end_line(cells, text, at, is_last) ? CUT_RECORD : CUT_SHORT;
}

size_t csv_cells_filled(const CsvCells *cells) {
  size_t filled = 0;
  for (size_t i = 0; i < min_size(cells->count, MAX_CELLS); i++) filled += cells->items[i].size > 0;
  return filled;
}

bool csv_cells_fit(const CsvCells *cells, Cut cut, size_t width, char delimiter, Fault *fault) {
  if (cut != CUT_RECORD) return fault_set(fault, REASON_MALFORMED, "a quote is not closed, or has text after it");
  for (size_t i = width; i < min_size(cells->count, MAX_CELLS); i++) {
    if (cells->items[i].size == 0) continue;
    return fault_set(fault, REASON_MALFORMED, "the row has %zu cells, not %zu; a cell with `%c` in it needs quotes%s",
                     cells->count, width, delimiter, width == 1 ? ", or say `delimiter = \";\"`" : "");
  }
  return true;
}
