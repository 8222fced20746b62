// Cuts CSV text into records, and a record into cells.
#ifndef WEIR_CODEC_READ_CSV_CELLS_H
#define WEIR_CODEC_READ_CSV_CELLS_H

#include <csv.h>

#include "base/arena.h"
#include "base/fault.h"
#include "row/text_cursor.h"

enum { MAX_CELLS = 16384 };  // as many columns as a spreadsheet has

#define CSV_DELIMITERS ",;\t|"  // the delimiters to try if the script names none

typedef enum Cut {
  CUT_RECORD,
  CUT_SHORT,      // the text ends within the record
  CUT_BAD_QUOTE,  // the record is then taken to be only its first line
} Cut;

typedef struct CsvCells {
  Bytes *items;  // trimmed, unless quoted; no data if empty and not quoted
  size_t count;  // may exceed MAX_CELLS; only the first MAX_CELLS are kept in `items`
  Bytes record;  // without its line end
  const char *next;
  uint64_t lines;
  // For records with quotes.
  struct csv_parser parser;
  Buffer entry, unquoted;
  bool has_quotes, has_ended;
} CsvCells;

void csv_cells_init(CsvCells *cells, Arena *arena, size_t record_limit);

// Cuts the record at the start of `text`, which is not empty and no longer than the record limit. The cells last until
// the next cut. A line ends at LF, CR LF or CR.
Cut csv_cut(CsvCells *cells, Cursor text, bool is_last, char delimiter);

// Fails if the record has a bad quote, or a non-empty cell beyond the first `width`.
bool csv_cells_fit(const CsvCells *cells, Cut cut, size_t width, char delimiter, Fault *fault);

// The number of non-empty cells.
size_t csv_cells_filled(const CsvCells *cells);

// Whether the record is a blank line, which gives no row. In a table of one column, a quoted "" is not blank.
static inline bool csv_cells_are_blank(const CsvCells *cells, size_t width) {
  const Bytes *first = cells->items;
  return !first->size && !csv_cells_filled(cells) && !(width == 1 && first->data);
}

#endif
