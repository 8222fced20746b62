// Cuts CSV text into records, and a record into cells.
#ifndef WEIR_CODEC_READ_CSV_CELLS_H
#define WEIR_CODEC_READ_CSV_CELLS_H

#include <csv.h>

#include "base/arena.h"
#include "base/fault.h"
#include "row/text_cursor.h"

enum { MAX_CELLS = 16384 };  // the columns of a spreadsheet

#define CSV_DELIMITERS ",;\t|"  // that are tried where none is named

typedef enum Cut {
  CUT_RECORD,
  CUT_SHORT,      // the text ends within the record
  CUT_BAD_QUOTE,  // the record is then its first line alone
} Cut;

typedef struct CsvCells {
  Bytes *items;  // trimmed, unless quoted; no data if empty and not quoted
  size_t count;  // may pass MAX_CELLS, of which no more are kept
  Bytes record;  // without its line end
  const char *next;
  uint64_t lines;
  // For records with quotes.
  struct csv_parser parser;
  Buffer entry, unquoted;
  bool has_quotes, has_ended;
} CsvCells;

void csv_cells_init(CsvCells *cells, Arena *arena, size_t record_limit);

// Cuts the record at the start of `text`, which is not empty and at most the limit. The cells last until the next cut.
// A line ends at LF, CR LF or CR.
Cut csv_cut(CsvCells *cells, Cursor text, bool is_last, char delimiter);

// Fails on a record that was badly cut, or has something past `width` cells.
bool csv_cells_fit(const CsvCells *cells, Cut cut, size_t width, char delimiter, Fault *fault);

// The cells that have something in them.
size_t csv_cells_filled(const CsvCells *cells);

// Whether the cells are no row at all. In a table of one column, "" is a row.
static inline bool csv_cells_are_blank(const CsvCells *cells, size_t width) {
  const Bytes *first = cells->items;
  return !first->size && !csv_cells_filled(cells) && !(width == 1 && first->data);
}

#endif
