// Finds the header of a CSV file among its first lines: the line, and the delimiter, that name the source's fields.
#ifndef WEIR_CODEC_READ_CSV_HEADER_H
#define WEIR_CODEC_READ_CSV_HEADER_H

#include "codec/read/csv_cells.h"
#include "codec/read/paths.h"

#define NO_COLUMN SIZE_MAX

// So many rows directly under a header are skipped as rows of units, if no number or time can be read in them.
enum { CSV_MOST_UNIT_ROWS = 3 };

// Whether a record is the header again, as where files were joined. Each of those may start with a byte-order mark.
static inline bool csv_repeats_header(Bytes record, Bytes header) {
  Cursor text = cursor_of(record);
  cursor_take_word(&text, "\xef\xbb\xbf");
  return header.size && bytes_equal(text_between(text.at, text.end), header);
}

// How the cells of a file go to the fields.
typedef struct CsvHeader {
  char delimiter;
  size_t width;     // the cells that a record may have
  size_t *columns;  // for each binding, from 0; NO_COLUMN if the file has none
} CsvHeader;

typedef struct HeaderMatch {
  size_t found;
  const Binding *lacking;   // a field that needs a column and has none
  const Binding *repeated;  // a field that has two
} HeaderMatch;

// Takes the cells as a header, and fills in `width` and `columns`. A name matches a cell that spells it exactly or, if
// none does, one that differs in letter case, outer spaces, or a space or hyphen for an underscore.
HeaderMatch csv_header_match(CsvHeader *header, const Paths *paths, const CsvCells *cells);

static inline bool header_match_is_whole(HeaderMatch match) { return match.found && !match.lacking; }

// Says why these cells, which gave that match, are no header.
void csv_header_explain(HeaderMatch match, const CsvCells *cells, Fault *fault);

#endif
