// Finds the header of a CSV file among its first lines: the line, and the delimiter, that name the source's fields.
#ifndef WEIR_CODEC_READ_CSV_HEADER_H
#define WEIR_CODEC_READ_CSV_HEADER_H

#include "codec/read/csv_cells.h"
#include "codec/read/reader.h"

// So many rows directly under a header are skipped as rows of units, if no number or time can be read in them.
enum { CSV_MOST_UNIT_ROWS = 3 };

// Whether a record is the header again, as where files were joined. Each of those may start with a byte-order mark.
static inline bool csv_repeats_header(Bytes record, Bytes header) {
  Cursor text = cursor_of(record);
  cursor_take_word(&text, BYTE_ORDER_MARK);
  return header.size && bytes_equal(text_between(text.at, text.end), header);
}

typedef struct HeaderMatch {
  size_t wanted, found;   // places
  size_t found_by_name;   // rather than by their position
  const Place *lacking;   // one that needs a column and has none
  const Place *repeated;  // one that has two
} HeaderMatch;

// Looks for the places that the reader's sources read among the cells of a header. A name matches a cell that spells it
// exactly or, if none does, one that differs in letter case, outer spaces, or a space or hyphen for an underscore.
HeaderMatch csv_header_match(const Reader *reader, const CsvCells *cells);

// The same, and gives each place its column.
void csv_header_adopt(Reader *reader, const CsvCells *cells);

static inline bool header_match_is_whole(HeaderMatch match) { return (match.found || !match.wanted) && !match.lacking; }

// Says why these cells, which gave that match, are no header.
void csv_header_explain(HeaderMatch match, const CsvCells *cells, Fault *fault);

#endif
