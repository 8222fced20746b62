// The table is the largest block of rows of one width. Its later rows show which columns hold numbers or dates. The
// data starts at the first row with numbers or dates in those columns, and the header is one of the rows of labels
// directly above it.
#include "codec/read/csv_layout.h"

#include "codec/codec.h"
#include "codec/read/csv_header.h"
#include "codec/read/csv_number.h"
#include "row/time_text.h"

// The sample has enough rows for a long preamble and some data. More columns would not help to find the header.
enum { SAMPLED_ROWS = 200, SAMPLED_COLUMNS = 64 };

typedef enum CellKind { CELL_BLANK, CELL_TEXT, CELL_NUMBER, CELL_DATE, CELL_KINDS } CellKind;

typedef struct Line {
  const char *start, *next;
  size_t count;         // cells in the line
  size_t used;          // cells up to and including the last non-empty one
  size_t filled;        // non-empty cells
  size_t repeats;       // text cells that repeat an earlier cell of the line
  uint64_t time_names;  // a bit for each cell with a word such as "date"
  uint8_t kinds[SAMPLED_COLUMNS];
} Line;

typedef struct Sample {
  Line lines[SAMPLED_ROWS];  // without the blank ones
  size_t count;
  size_t table, table_rows, width;  // the first line of the table, and its size
  uint8_t kinds[SAMPLED_COLUMNS];   // of the table's columns
} Sample;

// Cells --------------------------------------------------------------------------------------------------------------

// True for any time that the reader takes without a `format`, and for text that starts like 31.01.2024, 1/31/24,
// 31-Jan-24 or 08:00.
static bool is_date(Bytes text) {
  Cursor cursor = cursor_of(text);
  int number = 0;
  if (time_from_text(text, NULL, NULL, &(Instant){0})) return true;
  if (!cursor_take_digits(&cursor, 1, 4, &number) || cursor_left(&cursor) < 3) return false;
  char mark = *cursor.at++;
  if (mark == ':') return is_digit(*cursor.at);
  const char *again = mark && strchr("./-", mark) ? memchr(cursor.at, mark, min_size(cursor_left(&cursor), 4)) : NULL;
  return again && again + 1 < cursor.end && is_digit(again[1]);
}

static CellKind kind_of(Bytes text) {
  if (!text.size || csv_may_mean_missing(text) || text_is_like(text, bytes_of("nan"))) return CELL_BLANK;
  Value value = {VALUE_TEXT, .text = text};
  Fault unused;
  csv_number_read(&(NumberStyle){.prefers_comma = true}, &(Field){"", .type = TYPE_FLOAT}, &value, &unused);
  return value.kind != VALUE_TEXT ? CELL_NUMBER : is_date(text) ? CELL_DATE : CELL_TEXT;
}

static bool names_a_time(Bytes text) {
  for (Cursor rest = cursor_of(text); rest.at < rest.end; rest.at++) {
    if (cursor_take_word(&rest, "time") || cursor_take_word(&rest, "dat") || cursor_take_word(&rest, "zeit"))
      return true;
  }
  return false;
}

static void describe_cells(Line *line, const CsvCells *cells) {
  for (size_t i = 0; i < min_size(cells->count, SAMPLED_COLUMNS); i++) {
    Bytes text = cells->items[i];
    line->kinds[i] = (uint8_t)kind_of(text);
    if (line->kinds[i] != CELL_TEXT) continue;
    line->time_names |= (uint64_t)names_a_time(text) << i;
    size_t first = 0;
    while (!bytes_equal(cells->items[first], text)) first++;
    line->repeats += first < i;
  }
}

// The table ----------------------------------------------------------------------------------------------------------

static void cut_lines(Sample *sample, CsvCells *cells, Cursor text, bool is_last, char delimiter) {
  for (sample->count = 0; sample->count < SAMPLED_ROWS && text.at < text.end; text.at = cells->next) {
    Cut cut = csv_cut(cells, text, is_last, delimiter);
    if (cut == CUT_SHORT) return;
    if (cut != CUT_RECORD || !csv_cells_filled(cells)) continue;
    Line *line = &sample->lines[sample->count++];
    *line = (Line){text.at,     cells->next, cells->count, min_size(cells->count, MAX_CELLS), csv_cells_filled(cells),
                   .repeats = 0};
    while (!cells->items[line->used - 1].size) line->used--;
    describe_cells(line, cells);
  }
}

// Some programs end each row of data with a delimiter, but not the header.
static bool have_one_width(const Line *a, const Line *b) { return a->count == b->count || a->used == b->used; }

static void find_table(Sample *sample) {
  size_t best = 0;
  sample->table = sample->table_rows = sample->width = 0;
  for (size_t start = 0, end = 1; end <= sample->count; end++) {
    if (end < sample->count && have_one_width(&sample->lines[end - 1], &sample->lines[end])) continue;
    size_t width = 0;
    for (size_t i = start; i < end; i++) width = max_size(width, sample->lines[i].used);
    if ((end - start) * width >= best) {
      best = (end - start) * width;
      sample->table = start;
      sample->table_rows = end - start;
      sample->width = width;
    }
    start = end;
  }
}

// A column's kind is that of at least half of its filled cells, in the later half of the table.
static void find_column_kinds(Sample *sample) {
  for (size_t column = 0; column < SAMPLED_COLUMNS; column++) {
    size_t counts[CELL_KINDS] = {0};
    for (size_t i = sample->table_rows / 2; i < sample->table_rows; i++)
      counts[sample->lines[sample->table + i].kinds[column]]++;
    CellKind figure = counts[CELL_DATE] > counts[CELL_NUMBER] ? CELL_DATE : CELL_NUMBER;
    sample->kinds[column] = counts[figure] && counts[figure] >= counts[CELL_TEXT] ? figure
                            : counts[CELL_TEXT]                                   ? CELL_TEXT
                                                                                  : CELL_BLANK;
  }
}

// Whether the sample is a single column: a header, then one number per line, which may have a decimal comma.
static bool is_one_column(const Sample *sample) {
  bool are_numbers = sample->count > 1 && sample->lines[0].count == 1;
  for (size_t i = 1; i < sample->count; i++) {
    CellKind kind = sample->lines[i].kinds[0];
    are_numbers &= sample->lines[i].count == 1 && (kind == CELL_NUMBER || kind == CELL_BLANK);
  }
  return are_numbers;
}

// Chooses the delimiter whose table has the most rows. Commas are common within cells, so any other delimiter wins a
// tie with the comma, as it does in csv_reader.c.
static char choose_delimiter(Sample *sample, CsvCells *cells, Cursor text, bool is_last) {
  char chosen = ',';
  size_t most = 0;
  bool has_split_header = false;
  for (const char *delimiter = CSV_DELIMITERS; *delimiter; delimiter++) {
    cut_lines(sample, cells, text, is_last, *delimiter);
    find_table(sample);
    if (*delimiter == ',') has_split_header = sample->count && sample->lines[0].count > 1;
    if (*delimiter == ';' && !has_split_header && is_one_column(sample)) return ';';
    size_t rows = sample->width > 1 ? sample->table_rows : 0;
    if (rows > most || (rows && rows == most && chosen == ',')) {
      chosen = *delimiter;
      most = rows;
    }
  }
  return chosen;
}

// The header ---------------------------------------------------------------------------------------------------------

// Counts of a line's cells, by how they fit the table's columns of numbers and dates.
typedef struct Figures {
  size_t right, texts, wrong;  // `wrong` is a number for a date, or the reverse
  size_t other_cells;          // non-empty cells in the other columns
} Figures;

static Figures figures_of(const Sample *sample, const Line *line) {
  Figures figures = {0};
  for (size_t column = 0; column < SAMPLED_COLUMNS; column++) {
    CellKind kind = line->kinds[column], wanted = sample->kinds[column];
    if (kind == CELL_BLANK) continue;
    ++*(wanted < CELL_NUMBER ? &figures.other_cells
        : kind == wanted     ? &figures.right
        : kind == CELL_TEXT  ? &figures.texts
                             : &figures.wrong);
  }
  return figures;
}

static bool is_data(const Sample *sample, const Line *line) {
  Figures figures = figures_of(sample, line);
  return figures.right > figures.texts && !figures.wrong && line->used <= sample->width &&
         2 * line->count > sample->width;
}

// Whether the line is a header or a row of units. A row of only dashes counts too, if the table has a column of dates.
static bool is_labels(const Sample *sample, const Line *line) {
  Figures figures = figures_of(sample, line);
  bool is_dashes = !figures.other_cells && memchr(sample->kinds, CELL_DATE, sizeof sample->kinds);
  return (figures.texts || is_dashes) && !figures.right && !figures.wrong;
}

// Whether the line is a row of units. A single word in the number columns, with other cells filled, is more likely a
// value than a unit. Such a row is kept as data, so that no row is dropped on a guess.
static bool is_units(const Sample *sample, const Line *line) {
  Figures figures = figures_of(sample, line);
  return is_labels(sample, line) && (figures.texts > 1 || !figures.other_cells);
}

// The columns that a line would leave without a name. The first column is not counted, as it is often an unnamed index.
static size_t unnamed_columns(const Sample *sample, const Line *line) {
  size_t unnamed = 0;
  for (size_t column = 1; column < SAMPLED_COLUMNS; column++)
    unnamed += sample->kinds[column] != CELL_BLANK && line->kinds[column] == CELL_BLANK;
  return unnamed;
}

// How unlike a header a line is.
static size_t flaws_of(const Sample *sample, const Line *line) {
  size_t flaws = 2 * unnamed_columns(sample, line) + line->repeats +
                 (line->used > sample->lines[sample->table + sample->table_rows - 1].count ? 2 : 0);
  bool names_dates = false;
  for (size_t column = 0; column < SAMPLED_COLUMNS; column++)
    names_dates |= sample->kinds[column] == CELL_DATE && line->time_names >> column & 1;
  return 2 * flaws + !names_dates;
}

// The likeliest header among the rows of labels directly above the line `data`, or NULL. On a tie the topmost wins.
static const Line *header_above(const Sample *sample, size_t data) {
  const Line *best = NULL;
  for (size_t above = 1; above <= min_size(data, 1 + CSV_MOST_UNIT_ROWS); above++) {
    const Line *line = &sample->lines[data - above];
    if (!is_labels(sample, line) || (best && line->next != line[1].start)) break;
    if (!best || flaws_of(sample, line) <= flaws_of(sample, best)) best = line;
  }
  return best && 2 * unnamed_columns(sample, best) < min_size(sample->width, SAMPLED_COLUMNS) ? best : NULL;
}

// Whether `row` is a one-row table between two different headers, as weather services write to describe the station.
static bool is_table_of_its_own(const Sample *sample, size_t row) {
  if (row + 2 >= sample->count) return false;
  const Line *above = &sample->lines[row - 1], *below = &sample->lines[row + 1];
  return is_units(sample, below) &&
         !csv_repeats_header(text_between(below->start, below->next), text_between(above->start, above->next));
}

// For a table of text, or one without a header: the first line with more than half as many non-empty cells as the
// fullest line.
static const Line *first_full_line(const Sample *sample) {
  size_t most = 0;
  for (size_t i = 0; i < sample->count; i++) most = max_size(most, sample->lines[i].filled);
  const Line *line = sample->lines;
  while (2 * line->filled <= most) line++;
  return line;
}

CsvLayout csv_layout_of(CsvCells *cells, Cursor text, bool is_last) {
  Sample sample;
  CsvLayout layout = {.delimiter = choose_delimiter(&sample, cells, text, is_last)};
  cut_lines(&sample, cells, text, is_last, layout.delimiter);
  if (sample.count == 0) return layout;
  find_table(&sample);
  find_column_kinds(&sample);
  // The search stops about halfway down the table. What looks like a header below that is a repeated header, or a row
  // with text in place of its numbers.
  size_t last_start = min_size(sample.count - 1, sample.table + sample.table_rows / 2 + 1 + CSV_MOST_UNIT_ROWS);
  for (size_t data = 1; data <= last_start; data++) {
    if (!is_data(&sample, &sample.lines[data]) || is_table_of_its_own(&sample, data)) continue;
    const Line *header = header_above(&sample, data), *last = header;
    if (!header && data > sample.table && is_data(&sample, &sample.lines[data - 1])) break;
    if (!header) continue;
    while (is_units(&sample, last + 1)) last++;
    return (CsvLayout){layout.delimiter, header->start, last->next, true};
  }
  const Line *header = first_full_line(&sample);
  return (CsvLayout){layout.delimiter, header->start, header->next, !is_data(&sample, header)};
}

typedef struct Finding {
  Arena arena;
  CsvCells cells;
  Buffer text;  // a copy, with the padding that cutting reads into
} Finding;

static void build(void *context) {
  Finding *finding = context;
  csv_cells_init(&finding->cells, &finding->arena, finding->text.capacity);
  finding->text = padded_buffer(&finding->arena, finding->text.capacity);
}

bool csv_layout_find(Bytes text, bool is_last, CsvLayout *layout) {
  Finding finding = {.text.capacity = text.size + 1};
  bool has_room = arena_try(&finding.arena, build, &finding) == 0;
  if (has_room) {
    buffer_append(&finding.text, text);
    *layout = csv_layout_of(&finding.cells, cursor_of(buffer_bytes(&finding.text)), is_last);
  }
  if (has_room && layout->header) {
    layout->header = text.data + (layout->header - finding.text.data);
    layout->data = text.data + (layout->data - finding.text.data);
  }
  arena_release(&finding.arena);
  return has_room;
}
