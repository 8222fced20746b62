// Finds the header of a CSV file among its first lines: the line, and the delimiter, that name the source's fields.
#ifndef WEIR_CODEC_READ_CSV_HEADER_H
#define WEIR_CODEC_READ_CSV_HEADER_H

#include "codec/read/csv_cells.h"
#include "codec/read/reader.h"

// Up to this many rows directly under a header are skipped as rows of units, if they hold no number or time.
enum { CSV_MOST_UNIT_ROWS = 3 };

// Whether a record repeats the header, as in concatenated files. Each of those files may start with a byte-order mark.
static inline bool csv_repeats_header(Bytes record, Bytes header) {
  Cursor text = cursor_of(record);
  cursor_take_word(&text, BYTE_ORDER_MARK);
  return header.size && bytes_equal(text_between(text.at, text.end), header);
}

typedef struct HeaderMatch {
  size_t wanted, found;   // places that the sources read, and how many of them have a column
  size_t found_by_name;   // places found by their name rather than by their position
  const Place *lacking;   // the first required place that has no column
  const Place *repeated;  // the first place that matches several columns
} HeaderMatch;

// Looks for the places that the reader's sources read among the cells of a header. A name matches a cell that spells it
// exactly or, if none does, one that differs in letter case, outer spaces, or a space or hyphen for an underscore.
HeaderMatch csv_header_match(const Reader *reader, const CsvCells *cells);

enum { NAME_LETTERS = 128 };

// A quick test that rules out most rows of data as headers. For each first letter, it has a bit for each size of name.
typedef struct NameFilter {
  uint32_t sizes[NAME_LETTERS];
} NameFilter;

void name_filter_init(NameFilter *filter, const Reader *reader);

// False if no cell is the name of a place.
bool name_filter_passes(const NameFilter *filter, const CsvCells *cells);

// Matches names as `csv_header_match` does, and sets each place's `column`.
void csv_header_adopt(Reader *reader, const CsvCells *cells);

static inline bool header_match_is_whole(HeaderMatch match) { return (match.found || !match.wanted) && !match.lacking; }

// How many of the cells are also cells of `header`, spelt exactly alike.
size_t csv_header_shared(Bytes header, char delimiter, const CsvCells *cells);

// Whether the first column is read as a number or a time, and the first cell is exactly its name.
bool csv_header_starts_alike(const Reader *reader, const CsvCells *cells);

// Sets a fault that explains why these cells are not the header. `match` is their result from `csv_header_match`.
void csv_header_explain(HeaderMatch match, const CsvCells *cells, Fault *fault);

#endif
